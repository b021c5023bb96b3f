/* The roots that this host's own TLS clients trust. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <limits.h>

enum {
    ROOTS_BYTES_MAX = 4 << 20
};

/* Where systems keep them in one file of PEM, up to a NULL. The first is where this system's TLS
 * library was built to look. */
extern const char *const config_system_bundles[];

/*
 * Returns a descriptor of their PEM, and puts where they were found in `*place`, which is static.
 * That is the first bundle that is not empty, or else a directory of single certificates. Without
 * any, the file is empty and `*place` is NULL.
 */
int config_open_system_roots(const char **place, struct error *err);
/* Appends them. A host without any adds nothing. */
int config_read_system_roots(struct buffer *out, struct error *err);
