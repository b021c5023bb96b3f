/* The session's CA. It signs one certificate, for all the brokered names, and its key is then
 * destroyed. */
#pragma once

#include "broker/plan.h"

/* All PEM. */
struct authority {
    struct buffer root;
    struct buffer certificate;
    struct buffer key; /* of `certificate` */
};

/* Reads it from the file `kept`, or if that is empty makes it and writes it there; then closes
 * `kept`, which may be -1. */
int authority_open(const struct plan *plan, int kept, struct authority *out, struct error *err);
