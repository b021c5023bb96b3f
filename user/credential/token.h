/* This host's tokens, as those who check them see them. */
#pragma once

#include "base/request.h"

#include <jansson.h>

/* Checks the signature, the times and, unless it is NULL, the audience. Returns 1 with the claims,
 * or 0 with the reason in `err`; a failure means that it could not be checked. */
int token_check(const struct places *places, const char *token, const char *audience,
                json_t **claims, struct error *err);
/* Writes the OpenID Connect discovery document and the keys under DIRECTORY/.well-known, with the
 * caller's rights. */
int token_publish(const struct request *request, const char *directory, struct error *err);
