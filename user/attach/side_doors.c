#include "attach/side_doors.h"

#include "attach/exec_gate.h"
#include "attach/memfd.h"
#include "kernel/frames.h"

int side_doors_close(const struct policy *policy, const struct target *target,
                     const struct site *site, const struct cgroup_group *group, struct error *err)
{
    int rc = 0;

    if (policy->audit)
        return 0;
    if (policy_limits_programs(policy) && memfd_can_be_sealed())
        rc = memfd_seal_namespace(target->pid, true, err);
    if (rc == 0 && target->packet_sockets)
        rc = frames_close(site, cgroup_group_session(group), err);
    return rc;
}

void side_doors_reopen(const struct site *site, const struct cgroup_group *group, pid_t pid)
{
    struct error ignored;

    frames_reopen(site, cgroup_group_session(group));
    if (memfd_can_be_sealed() && cgroup_group_has(group, pid))
        memfd_seal_namespace(pid, false, &ignored);
}
