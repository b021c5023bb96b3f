/* Java's file of trusted roots, in the format JKS, which every Java reads. */
#pragma once

#include "base/buffer.h"

/* Where distributions and the usual images keep it, up to a NULL. */
extern const char *const keystore_places[];

/*
 * Fills `out` with the certificates of the keystore `old`, and then those of the PEM in `pem` that
 * it lacks. An `old` of another format adds nothing, and no key is ever copied. Returns 0 or
 * -ENOMEM.
 */
int keystore_merge(const struct buffer *old, const char *pem, struct buffer *out);
