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

int authority_make(const struct plan *plan, struct authority *out, struct error *err);
