/* Host names in the one form that rules are compared in: lower-case ASCII, with no final dot. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    HOSTNAME_SIZE = 254 /* the longest name, and a NUL */
};

/* Takes any letter case, a final dot and international names. The sentence of a failure gives the
 * cause but not the text. */
int hostname_parse(const char *text, char out[HOSTNAME_SIZE], struct error *err);
/* Whether `name`, of `size` bytes, lies at any depth below `domain`. A domain is not below itself.
 */
bool hostname_is_below(const char *name, size_t size, const char *domain);
