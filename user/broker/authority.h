/* The session's CA. It signs one certificate, for all the brokered names, and its key is then
 * destroyed. */
#pragma once

#include "base/error.h"
#include "broker/certificate.h"

/* Starts zeroed, but for `terms.session` and `terms.names`. The buffers hold PEM. */
struct authority {
    struct certificate_terms terms;
    struct certificate_key root_key; /* until authority_issue() */
    struct buffer root;
    struct buffer certificate;
    struct buffer key; /* of `certificate` */
};

/*
 * Makes `root`, to last an hour longer than `seconds`; 0 is a session without a limit. If `kept` is
 * not -1, it is a file for all three buffers: an empty one is filled, and a full one is read
 * instead.
 */
int authority_open(struct authority *authority, uint64_t seconds, int kept, struct error *err);
/* Makes `certificate` and `key`, unless they are there. */
int authority_issue(struct authority *authority, struct error *err);
void authority_free(struct authority *authority);
