/* Sandboxes and snapshots as clients see them, alone and in lists. A key sees only its own. */
#pragma once

#include "api/program/exchange.h"

/* These two return a new reference, or NULL without memory. */
json_t *listing_describe(const struct server *server, const json_t *entry, bool with_tokens);
json_t *listing_describe_snapshot(const json_t *entry);
/* The snapshot with that id, or the newest with that name, for the caller to free; or NULL. */
json_t *listing_find_snapshot(const struct exchange *exchange, const char *name);
/* Replies with one page of those that the query picks. */
int listing_reply(struct exchange *exchange, const char *kind, struct error *err);
