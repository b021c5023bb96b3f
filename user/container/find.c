#include "container/find.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "container/process.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

void found_free(struct found *found)
{
    cgroup_group_close(&found->group);
    closep(&found->pidfd);
    free(found->id);
    free(found->name);
    free(found->image);
    free(found->pod);
    free(found->namespace);
}

int found_check(const struct found *found, struct error *err)
{
    if (poll(&(struct pollfd){found->pidfd, POLLIN, 0}, 1, 0) == 0)
        return 0;
    return error_set(err, ESRCH, "process %d has ended", found->pid);
}

int found_hold(struct found *found, pid_t pid, char cgroup[PATH_MAX], struct error *err)
{
    found->pid = pid;
    found->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (found->pidfd < 0 && (errno == ESRCH || errno == EINVAL || errno == ENOENT))
        return error_set(err, ESRCH, "there is no process %d", pid);
    if (found->pidfd < 0)
        return error_errno(err, "cannot open process %d", pid);

    const int rc = cgroup_path_of(pid, cgroup);
    if (rc < 0)
        return found_check(found, err)
                   ?: error_code(err, rc, "cannot find process %d in the cgroup v2 hierarchy", pid);
    return found_check(found, err);
}

/* The kernel spells a cgroup from the root of the reader's cgroup namespace. */
static int path_from_inside(const struct found *found, char out[PATH_MAX])
{
    cleanup_close int home = open("/proc/self/ns/cgroup", O_RDONLY | O_CLOEXEC);
    struct stat before;
    struct stat after;

    if (home < 0 || fstat(home, &before) < 0 || setns(found->pidfd, CLONE_NEWCGROUP) < 0)
        return -errno;

    int rc = stat("/proc/self/ns/cgroup", &after) < 0 ? -errno : 0;
    if (rc == 0)
        rc =
            before.st_ino == after.st_ino ? path_format(out, "/") : cgroup_path_of(found->pid, out);
    return setns(home, CLONE_NEWCGROUP) < 0 ? -errno : rc;
}

int find_process(pid_t pid, struct found *out, struct error *err)
{
    char path[PATH_MAX];
    char nested[PATH_MAX];
    int rc = found_hold(out, pid, path, err);

    if (rc < 0)
        return rc;
    rc = path_from_inside(out, nested);
    if (rc < 0)
        return error_code(err, rc, "cannot enter the cgroup namespace of process %d", pid);

    const size_t whole = strlen(path);
    const size_t tail = strlen(nested);
    if (tail < whole && strcmp(path + whole - tail, nested) == 0)
        path[whole - tail] = '\0';
    return cgroup_group_open(path, &out->group, err);
}

static int hold_oldest(struct found *found, struct error *err)
{
    cleanup(buffer_free) struct buffer pids = {0};
    int rc = cgroup_group_processes(&found->group, &pids);
    const pid_t *all = (const void *)pids.data;
    uint64_t earliest = UINT64_MAX;
    char path[PATH_MAX];
    pid_t oldest = 0;

    if (rc < 0)
        return error_code(err, rc, "cannot list the cgroup %s", found->group.path);
    for (size_t i = 0; i < pids.size / sizeof(*all); i++) {
        const uint64_t start = process_start_time(all[i]);
        if (start < earliest || (start == earliest && all[i] < oldest)) {
            earliest = start;
            oldest = all[i];
        }
    }
    if (!oldest)
        return error_set(err, ESRCH, "the cgroup %s has no process; start one first",
                         found->group.path);
    rc = found_hold(found, oldest, path, err);
    if (rc == 0 && !path_is_within(path, found->group.path))
        return error_set(err, EAGAIN, "process %d has just left the cgroup; try again", oldest);
    return rc;
}

static bool is_unified(const char *path)
{
    struct statfs info;

    return statfs(path, &info) == 0 && info.f_type == CGROUP2_SUPER_MAGIC;
}

/* What follows the hierarchy's mount point in `real`, a path without links. */
static const char *below_mount(char *real)
{
    for (char *slash = real; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        const bool mounted = is_unified(real);
        *slash = '/';
        if (mounted)
            return slash;
    }
    return "/";
}

/* inspect_scope() matches on the path, so each cgroup must have one spelling. */
static int respell(struct cgroup_group *group, struct error *err)
{
    char real[PATH_MAX];
    const int rc =
        file_path_of(group->fd, real) ?: path_format(group->path, "%s", below_mount(real));

    return rc < 0 ? error_code(err, rc, "cannot name the cgroup") : 0;
}

int find_cgroup(const char *path, struct found *out, struct error *err)
{
    cleanup_free char *real = path[0] == '/' && is_unified(path) ? realpath(path, NULL) : NULL;
    char rooted[PATH_MAX];

    if (!path[0] ||
        path_format(rooted, "%s%s", path[0] == '/' ? "" : "/", real ? below_mount(real) : path) < 0)
        return error_set(err, EINVAL, "--cgroup: \"%.200s\" is not a cgroup's path", path);

    const int rc = cgroup_group_open(rooted, &out->group, err);
    if (rc == -ENOENT || rc == -ENOTDIR)
        return error_set(err, ENOENT,
                         "there is no cgroup %s in the v2 hierarchy; give what follows \"0::\" in "
                         "/proc/PID/cgroup",
                         path);
    return rc ?: respell(&out->group, err) ?: hold_oldest(out, err);
}
