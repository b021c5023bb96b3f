/* The host's sealing key, LIB/keys/seal.key: Ed25519, made on first use. A public key is always in
 * OpenSSH's one-line form, without a comment. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define SEAL_KEY_FILE "keys/seal.key"

enum {
    SEAL_KEY_LENGTH = 80,
    SEAL_SIGNATURE_LENGTH = 88, /* in base64 */
    SEAL_STATEMENT_SIZE = 80,
};

struct seal {
    char key[SEAL_KEY_LENGTH + 1];
    char signature[SEAL_SIGNATURE_LENGTH + 1];
};

/* Makes the key if there is none, and fails if it is unfit. For a start, which should not find that
 * out at its first seal. The secret is not left in memory, by this or any other function here. */
int seal_prepare(const char *lib, struct error *err);
int seal_sign(const char *lib, const char *statement, struct seal *out, struct error *err);
bool seal_check(const struct seal *seal, const char *statement);

/* Appends the host's public keys: the present one, then those that it had before. */
int seal_host_keys(const char *lib, struct strings *keys, struct error *err);
/* Appends the public keys in `text`, one a line, which came from `place`. */
int seal_parse_keys(const char *place, const struct buffer *text, struct strings *keys,
                    struct error *err);
