/*
 * Reads one HTTP/1 message, a request or a response, from bytes that come in any pieces. The
 * library http-parser does the work. It does no I/O, so a request and its response can be read at
 * the same time.
 */
#pragma once

#include "base/buffer.h"

#include <http_parser.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    WIRE_HEADERS_MAX = 128,
    WIRE_LINE_MAX = 64 * 1024,
    WIRE_UNKNOWN = -1, /* as a length: the body is chunked, or ends with the connection */
};

struct header {
    const char *name;
    const char *value;
};

/* The texts belong to the wire. */
struct head {
    const char *server_name; /* from the TLS hello, or ""; the wire does not set it */
    const char *method;      /* of a request; set as soon as its first line is read */
    const char *target;      /* likewise */
    struct header headers[WIRE_HEADERS_MAX];
    size_t header_count;
};

enum wire_kind {
    WIRE_REQUEST,
    WIRE_RESPONSE,
    WIRE_RESPONSE_TO_HEAD, /* has no body, whatever its headers say */
};

enum wire_stage {
    WIRE_LINE,
    WIRE_HEADERS,
    WIRE_BODY, /* from here on the head is whole */
    WIRE_DONE,
};

struct wire {
    enum wire_stage stage;
    const char *fault; /* static; why wire_feed() failed */
    struct head head;
    unsigned status;
    const char *reason; /* the words after a response's status */
    bool old_version;   /* HTTP/1.0 */
    bool keep_alive;
    bool has_body;  /* perhaps an empty one */
    int64_t length; /* that the head gives, or WIRE_UNKNOWN */

    /* The rest is private. */
    enum wire_kind kind;
    void (*on_body)(void *context, const char *data, size_t size);
    void *context;
    http_parser parser;
    struct buffer line;
    struct buffer text;                  /* names and values in turn, each after a NUL */
    size_t starts[2 * WIRE_HEADERS_MAX]; /* of those */
    size_t start_count;
};

/* `on_body` gets each piece of the body, without the chunks' framing. The wire must not move. */
void wire_init(struct wire *wire, enum wire_kind kind,
               void (*on_body)(void *context, const char *data, size_t size), void *context);
/*
 * Returns how many of the bytes it took, or -EPROTO. It stops at each change of stage. A message
 * without a body needs one more call after its head, with the bytes that were left.
 */
ssize_t wire_feed(struct wire *wire, const char *data, size_t size);
/* Says that the connection has ended. Returns whether the message is then whole. */
bool wire_end(struct wire *wire);
/* The value of the first header of that name, or NULL. */
const char *wire_find(const struct head *head, const char *name);
/* Whether every header of that name, if there is any, has this value in some letter case. */
bool wire_has_only(const struct head *head, const char *name, const char *value);
void wire_free(struct wire *wire);
