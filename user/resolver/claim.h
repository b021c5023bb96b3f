/*
 * The two messages between the child (cordon-resolver) and the supervisor, on a SOCK_SEQPACKET
 * pair. The child claims that a name was looked up, and the supervisor decides from the policy what
 * follows. The child decides nothing.
 */
#pragma once

#include "resolver/answer.h"
#include "resolver/name.h"

enum claim_flag {
    CLAIM_FAILED = 1 << 0,    /* no upstream answered */
    CLAIM_NO_RULING = 1 << 1, /* a repeat, which the child answers without waiting */
    CLAIM_EARLY = 1 << 2,     /* with CLAIM_FAILED: upstream is slow, and may still answer */
    CLAIM_AGAIN = 1 << 3,     /* an earlier child held it, so its denial is on the record */
    CLAIM_BY_TCP = 1 << 4,
};

enum {
    CLAIM_MAX_UNREAD = 32, /* after this many, the child waits for a ruling anyway */
    ECHO_SLOTS = 16,
};

/* Sent without the addresses that are not in use. */
struct claim {
    uint16_t flags;
    uint16_t slot; /* where its echoes are counted, from 1; or 0. See echo.h */
    uint16_t type;
    uint16_t client_port; /* in network byte order */
    uint16_t address_count;
    char name[NAME_TEXT_SIZE];
    struct address addresses[ANSWER_MAX_RECORDS];
};

struct ruling {
    uint64_t evictions;  /* while this stays the same, whatever was opened is still open */
    uint64_t hold_until; /* on clock_boot(): the refusal waits for an approval; or 0 */
    bool premature;      /* for CLAIM_EARLY: nothing was decided, so wait for upstream */
    bool proxied;        /* the name has one address, `stand_in`, whatever upstream says */
    struct address stand_in;
    bool keep[ANSWER_MAX_RECORDS];
};

static inline size_t claim_size(const struct claim *claim)
{
    return offsetof(struct claim, addresses) + claim->address_count * sizeof(struct address);
}
