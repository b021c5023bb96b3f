/* Java's file of trusted roots, in the format JKS, which every Java reads. */
#pragma once

#include "base/buffer.h"

/* Where distributions and the usual images keep it, up to a NULL. */
extern const char *const keystore_places[];

/* Whether the bytes start as a keystore of this format. */
bool keystore_is_known(const struct buffer *store);
/*
 * Adds to the keystore in `out` those certificates of the PEM in `pem` that it lacks. It first
 * drops a store of another format, and all from the first entry that is not a certificate's, so
 * that no key is ever kept. Returns 0 or -ENOMEM.
 */
int keystore_extend(struct buffer *out, const char *pem);
