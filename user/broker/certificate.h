/*
 * The two X.509 certificates of a session: its CA's, and its broker's. A start needs the first, and
 * to load a TLS library for that would take longer than all the rest. So nettle makes the keys and
 * signatures, and this writes the DER around them. It never reads any.
 */
#pragma once

#include "base/buffer.h"

#include <stdint.h>
#include <time.h>

enum {
    CERTIFICATE_NUMBER_SIZE = 32 /* of the curve P-256 */
};

struct certificate_key {
    uint8_t private[CERTIFICATE_NUMBER_SIZE];
    uint8_t public[1 + 2 * CERTIFICATE_NUMBER_SIZE]; /* an uncompressed point */
};

/* What both certificates say. */
struct certificate_terms {
    const char *session;
    struct strings names; /* the CA may vouch for these alone, and the broker answers to each */
    time_t from;
    time_t until;
};

/* Each returns 0 or a negative errno. The last three append PEM to `out`. */
int certificate_make_key(struct certificate_key *out);
int certificate_write_root(const struct certificate_terms *terms,
                           const struct certificate_key *root, struct buffer *out);
int certificate_write_server(const struct certificate_terms *terms,
                             const struct certificate_key *root,
                             const struct certificate_key *server, struct buffer *out);
int certificate_write_key(const struct certificate_key *key, struct buffer *out);
