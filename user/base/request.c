#include "base/request.h"

#include "base/file.h"
#include "base/process.h"

#include <fcntl.h>
#include <grp.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <unistd.h>

static bool acts_for_another(const struct caller *caller)
{
    return getuid() == 0 && caller->uid != 0;
}

bool caller_is_supervised(void)
{
    return getuid() >= SUPERVISOR_ID_FIRST && getuid() != geteuid();
}

/* The kernel never refuses ids that the process has already. */
static void use_files_as(uid_t uid, gid_t gid)
{
    setfsgid(gid);
    setfsuid(uid);
}

static unsigned pins;

bool caller_pin(void)
{
    const bool supervised = caller_is_supervised();

    if (supervised && pins++ == 0)
        use_files_as(geteuid(), getegid());
    return supervised;
}

void caller_unpin(const bool *pinned)
{
    if (*pinned && --pins == 0)
        use_files_as(getuid(), getgid());
}

int caller_enter(const struct caller *caller, struct error *err)
{
    if (caller_is_supervised())
        use_files_as(geteuid(), getegid());
    if (!acts_for_another(caller))
        return 0;
    /* setfsuid() would keep CAP_SYS_PTRACE, and with it the way through /proc/PID/root. */
    if (setgroups(caller->group_count, caller->groups) < 0 || setegid(caller->gid) < 0 ||
        seteuid(caller->uid) < 0) {
        const int rc = error_errno(err, "cannot take on the rights of %s", caller->name);
        caller_leave(caller);
        return rc;
    }
    return 0;
}

void caller_leave(const struct caller *caller)
{
    const int saved = errno;

    if (pins == 0 && caller_is_supervised())
        use_files_as(getuid(), getgid());
    /* The kernel never refuses a return to the real ids; nothing sound could follow if it did. */
    if (acts_for_another(caller) &&
        (seteuid(0) < 0 || setegid(getgid()) < 0 || setgroups(0, NULL) < 0))
        abort();
    errno = saved;
}

int caller_become(const struct caller *caller)
{
    /* A process without root has the caller's groups already. */
    if ((geteuid() == 0 && setgroups(caller->group_count, caller->groups) < 0) ||
        setresgid(caller->gid, caller->gid, caller->gid) < 0 ||
        setresuid(caller->uid, caller->uid, caller->uid) < 0)
        return -errno;
    return 0;
}

static int settle(uid_t id, uid_t uid, gid_t gid)
{
    if (setresgid(id, gid, id) < 0 || setresuid(id, uid, id) < 0)
        return -errno;
    use_files_as(id, id);
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ? -errno : 0;
}

int caller_supervise(const struct caller *caller, uid_t id, struct error *err)
{
    /* So that the processes that handle a secret can keep it out of swap. */
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});

    const int rc = setgroups(caller->group_count, caller->groups) < 0
                       ? -errno
                       : settle(id, caller->uid, caller->gid);

    return rc < 0 ? error_code(err, rc, "cannot give up root for the user %u", caller->uid) : 0;
}

int caller_settle_supervisor(struct error *err)
{
    const int rc = caller_is_supervised()
                       ? settle(getuid(), geteuid(), getegid()) ?: process_limit_capabilities(0)
                       : 0;

    return rc < 0 ? error_code(err, rc, "cannot keep a supervisor's ids") : 0;
}

int caller_open(const struct caller *caller, int dirfd, const char *path, int flags,
                uint64_t resolve)
{
    struct error ignored;

    if (!caller)
        return file_open(dirfd, path, flags, resolve);

    const int fd = caller_enter(caller, &ignored) ?: file_open(dirfd, path, flags, resolve);
    caller_leave(caller);
    return fd;
}
