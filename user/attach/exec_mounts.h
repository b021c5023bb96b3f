/* Has every mount of a target that can hold a program marked for the exec gate, and then each that
 * comes later. The marks are on the target's own mounts, so no exec of the host's meets them. */
#pragma once

#include "base/site.h"
#include "walls/walls.h"

struct exec_mounts {
    struct walls *walls;
    int gate;
    struct watch list; /* the target's mountinfo */
    struct timer pause;
    bool failing;
    bool told;        /* the record says that it is failing */
    bool covered;     /* a mount lay on the target's root when they were last listed */
    unsigned excused; /* failures in a row that were put down to a runtime's change of root */
};

#define EXEC_MOUNTS_NONE ((struct exec_mounts){.gate = -1, .list.fd = -1})

/* Whether the site's mounts are its own, and neither the host's nor this process's. */
bool exec_mounts_are_own(const struct site *site);
/* For root. `gate` is borrowed. */
int exec_mounts_open(struct exec_mounts *mounts, struct walls *walls, int gate, struct error *err);
void exec_mounts_close(struct exec_mounts *mounts);
