#include "kernel/cgroup.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/sched.h>
#include <mntent.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

enum {
    EMPTY_SECONDS = 30,
    KILL_AGAIN_MS = 100
};

static int open_if_unified(const char *path)
{
    cleanup_close int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct statfs info;

    if (fd < 0 || fstatfs(fd, &info) < 0 || info.f_type != CGROUP2_SUPER_MAGIC)
        return -ENOENT;
    return take_fd(&fd);
}

static int open_hierarchy(struct error *err)
{
    int fd = open_if_unified("/sys/fs/cgroup");

    if (fd < 0)
        fd = open_if_unified("/sys/fs/cgroup/unified");
    if (fd >= 0)
        return fd;

    cleanup_fclose FILE *mounts = fopen("/proc/self/mounts", "re");
    for (const struct mntent *entry; fd < 0 && mounts && (entry = getmntent(mounts));)
        if (strcmp(entry->mnt_type, "cgroup2") == 0)
            fd = open_if_unified(entry->mnt_dir);
    if (fd >= 0)
        return fd;
    return error_set(err, ENODEV,
                     "cgroup v2 is not mounted, and the walls attach to it; boot with "
                     "systemd.unified_cgroup_hierarchy=1, or `mount -t cgroup2 none DIRECTORY`");
}

static int open_group(const char *name, bool create, struct cgroup_group *out, struct error *err)
{
    cleanup(cgroup_group_close) struct cgroup_group group = CGROUP_GROUP_NONE;
    cleanup_close int root = open_hierarchy(err);
    struct stat info;

    if (root < 0)
        return root;
    snprintf(group.name, sizeof(group.name), "%s", name);
    if (create && mkdirat(root, CGROUP_PARENT, 0755) < 0 && errno != EEXIST)
        return error_errno(err, "cannot make the cgroup " CGROUP_PARENT);
    group.parent = openat(root, CGROUP_PARENT, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (group.parent >= 0 && (!create || mkdirat(group.parent, name, 0755) == 0))
        group.fd = openat(group.parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (group.fd < 0 || fstat(group.fd, &info) < 0)
        return error_errno(err, "cannot open the cgroup " CGROUP_PARENT "/%s", name);
    group.id = info.st_ino; /* the same number on every 64-bit kernel */
    *out = group;
    group.parent = group.fd = -1;
    return 0;
}

int cgroup_group_create(const char *name, struct cgroup_group *out, struct error *err)
{
    return open_group(name, true, out, err);
}

int cgroup_group_find(const char *name, struct cgroup_group *out, struct error *err)
{
    return open_group(name, false, out, err);
}

uint32_t cgroup_group_session(const struct cgroup_group *group)
{
    return (uint32_t)group->id;
}

pid_t cgroup_group_fork(const struct cgroup_group *group, uint64_t flags, int *pidfd)
{
    struct clone_args args = {
        .flags = flags | CLONE_INTO_CGROUP | CLONE_PIDFD,
        .pidfd = (uintptr_t)pidfd,
        .cgroup = (unsigned)group->fd,
    };
    const long pid = syscall(SYS_clone3, &args, sizeof(args));

    return pid < 0 ? -errno : (pid_t)pid;
}

bool cgroup_group_has(const struct cgroup_group *group, pid_t pid)
{
    cleanup(buffer_free) struct buffer groups = {0};
    char path[32];
    char line[64];

    snprintf(path, sizeof(path), "/proc/%d/cgroup", pid);
    snprintf(line, sizeof(line), "\n0::/" CGROUP_PARENT "/%s\n", group->name);
    buffer_puts(&groups, "\n");
    return file_read(AT_FDCWD, path, 65536, &groups) == 0 && strstr(groups.data, line);
}

int cgroup_group_empty(const struct cgroup_group *group, int last, struct error *err)
{
    cleanup_close int events = openat(group->fd, "cgroup.events", O_RDONLY | O_CLOEXEC);
    const uint64_t deadline = clock_boot() + EMPTY_SECONDS * NS_PER_SECOND;

    do {
        char text[128] = "";
        if (events < 0 || pread(events, text, sizeof(text) - 1, 0) < 0)
            return error_errno(err, "cannot read the state of the cgroup %s", group->name);
        if (strstr(text, "populated 0"))
            return 0;

        /* It can miss a process, so it is repeated until the kernel says that none is left. */
        const int rc = file_set(group->fd, "cgroup.kill", "1");
        if (rc < 0)
            return error_code(err, rc, "cannot kill the cgroup %s", group->name);

        struct pollfd waits[] = {{events, POLLPRI, 0}, {last, POLLIN, 0}};
        if (poll(waits, ARRAY_SIZE(waits), KILL_AGAIN_MS) > 0 && waits[1].revents)
            last = -1;
    } while (clock_boot() < deadline);
    return error_set(err, EBUSY,
                     "a process of session %s does not die; it stays walled, and a later cordon "
                     "command will try again",
                     group->name);
}

int cgroup_group_remove(struct cgroup_group *group, struct error *err)
{
    if (unlinkat(group->parent, group->name, AT_REMOVEDIR) < 0 && errno != ENOENT)
        return error_errno(err, "cannot remove the cgroup %s", group->name);
    cgroup_group_close(group);
    return 0;
}

void cgroup_group_close(struct cgroup_group *group)
{
    closep(&group->fd);
    closep(&group->parent);
}
