/* Who may ask. Each check sets `exchange->key`, and those that find a sandbox set `sandbox` and
 * `id`. -EKEYREJECTED is a wrong secret. */
#pragma once

#include "api/program/exchange.h"

/* Refuses what a web page makes a browser send: to another site, or to its own name once that leads
 * here. */
int access_refuse_pages(const struct exchange *exchange, struct error *err);
int access_check_key(struct exchange *exchange, struct error *err);
/* After access_check_key(): -ENOENT unless the sandbox is that key's. */
int access_find_own(struct exchange *exchange, const char *public_id, struct error *err);
/* By the sandbox's token, or a signed URL. -ESRCH if it has ended. */
int access_check_token(struct exchange *exchange, struct error *err);
/* The port of a sandbox that the request is for, or 0 if it is for the API. */
uint16_t access_port_of(const struct exchange *exchange);
/* For such a request the sandbox's id is the secret, unless it was made private. */
int access_check_traffic(struct exchange *exchange, struct error *err);
/* Refuses a request to act as root, or as anyone but the session's user. */
int access_check_user(const struct exchange *exchange, struct error *err);
