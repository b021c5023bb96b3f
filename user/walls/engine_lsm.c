/* The part of engine.h that a container's keeper asks before it has a session. */
#include "walls/engine.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <inttypes.h>

int engine_has_lsm(struct kernel *kernel, struct error *err)
{
    cleanup(cgroup_group_close) struct cgroup_group canary = CGROUP_GROUP_NONE;
    struct error ignored;
    char name[64];

    if (kernel_find_guard(kernel, GUARD_KIND_LSM) == 0)
        return 1;
    if (kernel_guard_was_refused(GUARD_KIND_LSM))
        return 0;
    snprintf(name, sizeof(name), "canary-%d-%" PRIu64, getpid(), clock_boot());

    int rc = cgroup_group_create(name, &canary, err);
    if (rc < 0)
        return rc;
    rc = kernel_open_guard(kernel, GUARD_KIND_LSM, &canary, false, err);
    cgroup_group_remove(&canary, &ignored);
    return rc == -EOPNOTSUPP ? 0 : rc ?: 1;
}
