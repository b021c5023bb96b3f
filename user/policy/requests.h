/* Rules on HTTP requests, such as "GET /v1/models": those of a brokered credential, and those of a
 * network rule. The broker matches requests against their texts. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* In place of a method: the GET that opens a WebSocket. */
#define REQUESTS_WEBSOCKET "WEBSOCKET"

struct request_rule {
    char *text;   /* "METHOD PATH" or "METHOD PATH?QUERY": the rule's name */
    char *method; /* in upper case, or "*" for any */
    /* Printable ASCII from a slash on, with no "%", empty segment, "." or "..". A "*" stands for
     * any bytes within one segment; "**" is only ever the whole last segment, for any depth. */
    char *path;
    char *query; /* the whole query must be this, byte for byte; NULL admits any */
};

/* Starts zeroed. */
struct requests {
    struct request_rule *items;
    size_t count;
};

/* Parses a rule and appends it. A failure's sentence quotes the text. */
int requests_add(struct requests *list, const char *text, struct error *err);
bool requests_have(const struct requests *list, const char *text);
/* Whether one rule of the list admits all that `inner` does. `keyed` says that they are a
 * credential's, where GET does not admit a WebSocket. */
bool requests_cover(const struct requests *list, const struct request_rule *inner, bool keyed);
void requests_free(struct requests *list);
