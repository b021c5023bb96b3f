/*
 * Under --ask, a lookup or a TCP connection that an approval could allow is held: the resolver
 * delays its reply, and the kernel its first packet. This says until when. All attempts at one
 * destination share a question, and its deadline, so once that is over they fail at once.
 */
#pragma once

#include "policy/hostname.h"
#include "policy/policy.h"

#define HOLD_USUAL "50s"

enum {
    HOLD_SECONDS_MAX = 60, /* see HOLD_TRIES in bpf/connect.bpf.c */
    HOLD_QUESTIONS_MAX = 1024,
};

struct hold_question {
    char name[HOSTNAME_SIZE]; /* or "" */
    struct address address;
    uint16_t port; /* 0 for a lookup */
    uint64_t deadline;
};

/* It starts zeroed, and then holds nothing. */
struct holds {
    uint64_t patience;               /* in ns */
    struct hold_question *questions; /* oldest first */
    size_t count;
};

/*
 * The deadline, on clock_boot(), of the question for a lookup of `name`; or 0 if there is none.
 * With `begin`, a missing one is begun, unless too many are open.
 */
uint64_t holds_lookup(struct holds *holds, const char *name, bool begin);
/* Whether a connection is still to wait. `name` is that of the address, or NULL. */
bool holds_connection(struct holds *holds, const char *name, const struct address *address,
                      uint16_t port);
/* Ends the questions that `rule` would have answered. */
int holds_decline(struct holds *holds, const char *rule, struct error *err);
/* Forgets the questions that the policy now allows, so that they are asked anew when it stops. */
void holds_review(struct holds *holds, const struct policy *policy);
void holds_free(struct holds *holds);
