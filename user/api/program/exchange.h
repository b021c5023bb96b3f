/* One request and its reply. A handler returns 0 once it has replied, or a negative errno, which
 * exchange_fail() then puts in the words of the protocol. */
#pragma once

#include "api/program/client.h"
#include "api/program/server.h"
#include "broker/wire.h"
#include "store/store.h"

#include <jansson.h>

enum dialect {
    DIALECT_REST,
    DIALECT_RPC,
    DIALECT_RPC_STREAM,
};

typedef int body_reader(void *context, const char *bytes, size_t size, struct error *err);

struct exchange {
    const struct server *server;
    struct client *client;
    struct wire wire;
    char *path;
    json_t *query;
    enum dialect dialect;
    size_t key;      /* whose request it is, among the server's */
    json_t *body;    /* once exchange_read_json() has succeeded */
    json_t *sandbox; /* that it is about (api/program/registry.h), or NULL */
    const char *id;  /* of that sandbox's session */
    bool replied;    /* the reply has begun */
    bool closing;    /* no request follows on this connection */

    /* The rest is private. */
    body_reader *reader;
    void *context;
    int refusal; /* the reader's */
    struct error *err;
    bool continued;
};

/* Reads the head. Call exchange_close() after a failure too. */
int exchange_open(struct exchange *exchange, const struct server *server, struct client *client,
                  struct error *err);
void exchange_close(struct exchange *exchange);
/* "" if there is none. */
const char *exchange_header(const struct exchange *exchange, const char *name);

/* Passes one piece of the body to `reader`, and waits `milliseconds` for it. */
int exchange_read_some(struct exchange *exchange, body_reader *reader, void *context,
                       int milliseconds, struct error *err);
int exchange_read_body(struct exchange *exchange, body_reader *reader, void *context,
                       struct error *err);
int exchange_read_json(struct exchange *exchange, struct error *err);

/* Sends a head. `headers` is whole lines. A negative `length` makes the body chunked. */
void exchange_begin(struct exchange *exchange, unsigned status, const char *headers,
                    int64_t length);
/* These take `value`, and fail only if it is NULL. */
int exchange_reply(struct exchange *exchange, unsigned status, const char *headers, json_t *value,
                   struct error *err);
int exchange_stream(struct exchange *exchange, json_t *value, struct error *err);
/* The same for a message that is text already. */
void exchange_stream_text(struct exchange *exchange, const char *text, size_t size);
void exchange_end_stream(struct exchange *exchange);
void exchange_fail(struct exchange *exchange, int rc, const struct error *err);
