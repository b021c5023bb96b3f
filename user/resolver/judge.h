/*
 * The supervisor's side of a claim. The child may have been taken over, so a claim can open no more
 * than an upstream server could: the declared ports of a declared name, on an address that passes
 * the rebinding guard.
 */
#pragma once

#include "resolver/addresses.h"
#include "resolver/claim.h"
#include "resolver/guesses.h"
#include "resolver/logbook.h"
#include "resolver/twins.h"
#include "resolver/view.h"

#include <cordon/decision.h>

struct judge {
    const struct policy *policy;
    const struct resolver_hooks *hooks;
    struct view view;
    struct address_table *addresses;
    struct guesses *guesses;
    struct logbook logbook;
    struct twins twins;
    struct address broker;
    bool silent; /* the lookups are cordon's own, and are not reported */
};

/* The supervisor's judgement of a claim. A later change to the policy does not alter it. */
struct finding {
    struct claim claim;
    struct decision asker; /* its pid is 0 if that is not known */
    struct net_rule rule;  /* a copy; its text is NULL if no rule matched */
    bool allowed;
    bool audit;
    bool held;
    size_t judged; /* how many of the addresses have an outcome */
    enum lookup_outcome outcomes[ANSWER_MAX_RECORDS];
};

/* Whether the `size` bytes that were received are a claim that an honest child could make. */
bool judge_accepts(const struct claim *claim, size_t size);
/* Opens the addresses of the finding's accepted claim, fills in the rest, and reports the lookup.
 */
int judge_rule(struct judge *judge, struct finding *finding, struct ruling *out, struct error *err);
/* Reports `count` lookups with this finding. Opens nothing. */
int judge_report(const struct judge *judge, const struct finding *finding, unsigned count,
                 struct error *err);
/* Opens a target's addresses that need no lookup: those of its logbook and of its hosts file. */
int judge_recall(struct judge *judge, struct error *err);

/* judge_proxy.c: if the claim's name goes through a proxy, puts its stand-in in the place of the
 * claim's addresses, and says so in `out`. `name` is what the policy knows the claim's name by. */
int judge_consider_proxy(struct judge *judge, struct claim *claim, const char *name,
                         struct ruling *out, struct error *err);
