/* P-256 keys as JWKs (RFC 7518) and ES256 signatures. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* A new private key; NULL on failure. */
json_t *jose_generate(void);
/* The public half, with its RFC 7638 thumbprint as `kid`; NULL unless `key` is a sound private key.
 */
json_t *jose_public(const json_t *key);
/* Appends `claims` as a compact JWS. */
int jose_sign(const json_t *key, const json_t *claims, struct buffer *out);
/* 128 random bits as a string; NULL on failure. */
json_t *jose_unique_id(void);
