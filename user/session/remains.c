#include "session/remains.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "kernel/guard.h"
#include "session/supervisor.h"

#include <fcntl.h>
#include <sys/mount.h>

static int forget(const struct kernel *kernel, uint32_t session, struct error *err)
{
    int rc = kernel->maps[MAP_GUARDS] < 0 ? 0 : guard_forget(kernel, session);

    rc = rc ?: ring_forget(kernel, session);
    if (rc < 0)
        return error_code(err, rc, "cannot remove the session from the BPF maps");
    return network_forget(kernel, session, err);
}

int remains_clear_kernel(const struct kernel *kernel, struct cgroup_group *group, const char *id,
                         struct error *err)
{
    if (group->fd < 0)
        return 0;

    /* The v2 group goes last: its number is the only way to the rest. */
    const int rc = kernel ? forget(kernel, cgroup_group_session(group), err) : 0;
    return rc ?: quotas_remove(id, err) ?: cgroup_group_remove(group, err);
}

int remains_clear_files(const struct claim *claim, struct strings *notes, struct error *err)
{
    cleanup_close int scratch =
        openat(claim->live, LIVE_SCRATCH "/" SCRATCH_WORKSPACE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char path[PATH_MAX];

    if (scratch >= 0) {
        const int rc = workspace_finish(scratch, claim->kept, claim->id, notes, err);
        if (rc < 0)
            return error_wrap(err, rc,
                              "the changes of session %s stay in memory until the next cordon "
                              "command can store them",
                              claim->id);
    }
    if (path_format(path, "%s/" LIVE_SCRATCH, claim->live_path) == 0 &&
        umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) < 0 && errno != EINVAL && errno != ENOENT)
        return error_errno(err, "cannot unmount %s", path);
    return 0;
}
