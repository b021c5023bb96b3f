/* Which changes are to be made in a root, and whether they can be. It only looks, with the current
 * rights. A path that is as the session left it counts as done, which is what lets an interrupted
 * `apply` be run again. */
#pragma once

#include "workspace/changes.h"

struct step {
    bool chosen;
    bool pending; /* chosen, and not done yet */
    bool forced;  /* pending, over a change of the host's */
    struct {
        mode_t mode; /* 0 if nothing is there */
        uid_t uid;
        gid_t gid;
        uint64_t ctime;
    } found;
};

struct plan {
    struct changes *changes;
    struct step *steps; /* one for each change */
    int root;           /* owned */
    bool force;
};

#define PLAN_NONE                                                                                  \
    {                                                                                              \
        .root = -1                                                                                 \
    }

/* Takes over `root`. Nothing is chosen yet. */
int plan_open(struct plan *plan, struct changes *changes, int root, bool force);
void plan_free(struct plan *plan);
/* Chooses a change, and the new directories above it. */
void plan_choose(struct plan *plan, size_t index);
/* Each adds a sentence for every path that stands in the way. The second only looks for what has
 * changed since the first. */
int plan_check(struct plan *plan, struct strings *conflicts);
int plan_recheck(const struct plan *plan, struct strings *conflicts);
