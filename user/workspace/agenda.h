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

struct agenda {
    struct changes *changes;
    struct step *steps; /* one for each change */
    int root;           /* owned */
    bool force;
};

#define AGENDA_NONE                                                                                \
    {                                                                                              \
        .root = -1                                                                                 \
    }

/* Takes over `root`. Nothing is chosen yet. */
int agenda_open(struct agenda *agenda, struct changes *changes, int root, bool force);
void agenda_free(struct agenda *agenda);
/* Chooses a change, and the new directories above it. */
void agenda_choose(struct agenda *agenda, size_t index);
/* Each adds a sentence for every path that stands in the way. The second only looks for what has
 * changed since the first. */
int agenda_check(struct agenda *agenda, struct strings *conflicts);
int agenda_recheck(const struct agenda *agenda, struct strings *conflicts);
