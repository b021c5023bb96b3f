/* The host's signing keys, in LIB/keys/jwt.json; docs/credentials.md has the format. The first
 * call makes them. These functions leave the private key in the process's memory, so a process
 * that lives on calls them in a child: see errand.h. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

#include <jansson.h>

/* The public keys as a JWK Set (RFC 7517). */
int key_public_set(const struct places *places, json_t **out, struct error *err);
/* Appends `claims` as a compact JWS (RFC 7515), signed with ES256 by the newest key. */
int key_sign(const struct places *places, const json_t *claims, struct buffer *out,
             struct error *err);
/* Makes a new key the one that signs. Unless they are dropped, the public halves of the old ones
 * stay in the set for as long as a token can last. */
int key_rotate(const struct places *places, bool drop, struct error *err);
