/* The supervisor's side of grant.h: it judges a change, records it, enforces it and ends it. */
#pragma once

#include "walls/grant_alarm.h"
#include "walls/ports.h"
#include "walls/timed_rules.h"
#include "walls/walls.h"

struct grants {
    struct walls *walls;
    bool ask;           /* the session was started with --ask */
    struct ports ports; /* unused in a keeper */
    /* Only a keeper has this: it stores the policy's rules for its successor. */
    int (*remember_rules)(void *context, struct error *err);
    void *context;

    /* The rest is this module's own. */
    struct timed_rules timed;
    struct timer next;
    struct grant_alarm alarm;
};

/* What the client is told: a result as control_grant() returns it, and its sentence. */
struct grant_answer {
    int rc;
    struct error text;
};

/*
 * A refused order goes into `answer`. The call itself fails only if an accepted change cannot be
 * enforced or undone, and that ends the supervisor.
 */
int grants_serve(struct grants *grants, const struct grant_order *order, const char *user,
                 struct grant_answer *answer, struct error *err);
/*
 * For a keeper that replaces a dead one. Recall the timed rules before opening the resolver. Resume
 * them once the network wall is raised, which ends those that are due.
 */
int grants_recall(struct grants *grants, struct error *err);
int grants_resume(struct grants *grants, struct error *err);
void grants_free(struct grants *grants);
