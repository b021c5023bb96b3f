/* P-256 keys as JWKs (RFC 7518) and ES256 signatures. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* A new private key; NULL on failure. */
json_t *jose_generate(void);
/* The public half, with its RFC 7638 thumbprint as `kid`; NULL unless `key` is sound, and private
 * if it is said to be. */
json_t *jose_public(const json_t *key, bool private);
/* Appends `claims` as a compact JWS. */
int jose_sign(const json_t *key, const json_t *claims, struct buffer *out);
/* The claims of a compact JWS that one of the public `keys` has signed; else NULL. */
json_t *jose_verify(const json_t *keys, const char *token);
/* The two halves of a compact JWS, for a signature that is made elsewhere. */
void jose_add_signed_part(struct buffer *out, const json_t *header, const json_t *claims);
void jose_add_signature(struct buffer *out, const void *signature, size_t size);
/* 128 random bits as a string; NULL on failure. */
json_t *jose_unique_id(void);
