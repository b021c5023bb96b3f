#include "kernel/cgroup.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/tree.h"

#include <cordon/session.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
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
    KILL_AGAIN_MS = 100,
    GROUPS_BYTES_MAX = 65536,
    PROCESSES_BYTES_MAX = 64 << 20,
    DEPTH_MAX = 256,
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
    snprintf(group.path, sizeof(group.path), "/" CGROUP_PARENT "/%s", name);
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

int cgroup_group_make_path(const char *name, struct error *err)
{
    cleanup_close int root = open_hierarchy(err);
    char path[PATH_MAX];

    if (root < 0)
        return root;

    const int rc =
        path_format(path, CGROUP_PARENT "/%s", name) ?: file_make_directories(root, path, 0755);
    return rc < 0 ? error_code(err, rc, "cannot make the cgroup " CGROUP_PARENT "/%s", name) : 0;
}

const char *cgroup_group_name(const struct cgroup_group *group)
{
    return group->path + strlen("/" CGROUP_PARENT "/");
}

int cgroup_group_create_below(const struct cgroup_group *group, const char *name,
                              struct cgroup_group *out)
{
    if (mkdirat(group->fd, name, 0755) < 0)
        return -errno;
    out->fd = openat(group->fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return out->fd < 0 ? -errno : path_format(out->path, "%s/%s", group->path, name);
}

int cgroup_group_find(const char *name, struct cgroup_group *out, struct error *err)
{
    return open_group(name, false, out, err);
}

static unsigned level_of(const char *path)
{
    unsigned level = 0;

    for (; *path; path++)
        level += *path == '/';
    return level;
}

int cgroup_group_open(const char *path, struct cgroup_group *out, struct error *err)
{
    cleanup(cgroup_group_close) struct cgroup_group group = CGROUP_GROUP_NONE;
    cleanup_close int root = open_hierarchy(err);
    struct stat info;

    if (root < 0)
        return root;
    if (path[0] != '/' || path_format(group.path, "%s", path) < 0)
        return error_set(err, EINVAL, "%.200s is not a cgroup's path", path);
    if (level_of(path) > SESSION_LEVEL_MAX)
        return error_set(err, E2BIG, "the cgroup %s lies more than %d levels deep", path,
                         SESSION_LEVEL_MAX);
    group.fd = file_open(root, path, O_RDONLY | O_DIRECTORY, RESOLVE_IN_ROOT | RESOLVE_NO_XDEV);
    if (group.fd < 0 || fstat(group.fd, &info) < 0)
        return error_errno(err, "cannot open the cgroup %s", path);
    group.id = info.st_ino;
    *out = group;
    group.fd = -1;
    return 0;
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

int cgroup_path_of(pid_t pid, char out[PATH_MAX])
{
    static const char unified[] = "\n0::";
    cleanup(buffer_free) struct buffer groups = {0};
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/cgroup", pid);
    buffer_puts(&groups, "\n");

    const int rc = file_read(AT_FDCWD, path, GROUPS_BYTES_MAX, &groups);
    const char *line = rc < 0 ? NULL : strstr(groups.data, unified);
    if (!line)
        return rc ?: -ENOENT;
    line += strlen(unified);
    return path_format(out, "%.*s", (int)strcspn(line, "\n"), line);
}

bool cgroup_group_has(const struct cgroup_group *group, pid_t pid)
{
    char path[PATH_MAX];

    return cgroup_path_of(pid, path) == 0 && path_is_within(path, group->path);
}

static bool is_directory(void *unused, const struct dirent *entry)
{
    (void)unused;
    return entry->d_type == DT_DIR;
}

/* A group that is removed during the walk is passed over. */
static int walk(int directory, int (*visit)(int directory, struct buffer *out), struct buffer *out,
                unsigned depth)
{
    cleanup(strings_free) struct strings names = {0};
    int rc = tree_list_some(directory, ".", is_directory, NULL, &names);

    if (rc == -ENOENT)
        return 0;
    rc = rc ?: depth > DEPTH_MAX ? -ELOOP : visit(directory, out);
    for (size_t i = 0; rc == 0 && i < names.count; i++) {
        cleanup_close int child = openat(directory, names.items[i], O_PATH | O_CLOEXEC);

        rc = child >= 0 ? walk(child, visit, out, depth + 1) : errno == ENOENT ? 0 : -errno;
    }
    return rc ?: out->failed ? -ENOMEM : 0;
}

static int add_processes(int directory, struct buffer *pids)
{
    cleanup(buffer_free) struct buffer text = {0};
    const int rc = file_read(directory, "cgroup.procs", PROCESSES_BYTES_MAX, &text);
    char *end = NULL;

    /* The processes of a threaded group are listed by the domain above it. */
    if (rc < 0)
        return rc == -ENOENT || rc == -ENODEV || rc == -EOPNOTSUPP ? 0 : rc;
    for (const char *at = buffer_text(&text); *at; at = end + 1) {
        const pid_t pid = (pid_t)strtol(at, &end, 10);
        if (*end != '\n')
            return -EPROTO;
        buffer_add(pids, &pid, sizeof(pid));
    }
    return 0;
}

int cgroup_group_processes(const struct cgroup_group *group, struct buffer *pids)
{
    return walk(group->fd, add_processes, pids, 0);
}

static int add_id(int directory, struct buffer *ids)
{
    struct stat info;

    if (fstat(directory, &info) < 0)
        return -errno;
    buffer_add(ids, &(uint64_t){info.st_ino}, sizeof(uint64_t));
    return 0;
}

int cgroup_group_ids(const struct cgroup_group *group, struct buffer *ids)
{
    return walk(group->fd, add_id, ids, 0);
}

int cgroup_group_watch(const struct cgroup_group *group)
{
    const int fd = openat(group->fd, "cgroup.events", O_RDONLY | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

bool cgroup_is_populated(int watch)
{
    char text[128] = "";

    if (pread(watch, text, sizeof(text) - 1, 0) < 0)
        return errno != ENODEV;
    return !strstr(text, "populated 0");
}

static const char *name_of(const struct cgroup_group *group)
{
    return strrchr(group->path, '/') + 1;
}

int cgroup_group_empty(const struct cgroup_group *group, int last, struct error *err)
{
    cleanup_close int events = openat(group->fd, "cgroup.events", O_RDONLY | O_CLOEXEC);
    const uint64_t deadline = clock_boot() + EMPTY_SECONDS * NS_PER_SECOND;

    do {
        char text[128] = "";
        if (events < 0 || pread(events, text, sizeof(text) - 1, 0) < 0)
            return error_errno(err, "cannot read the state of the cgroup %s", name_of(group));
        if (strstr(text, "populated 0"))
            return 0;

        /* cgroup.kill can miss a process, so it is repeated until none is left. */
        const int rc = file_set(group->fd, "cgroup.kill", "1");
        if (rc < 0)
            return error_code(err, rc, "cannot kill the cgroup %s", name_of(group));

        struct pollfd waits[] = {{events, POLLPRI, 0}, {last, POLLIN, 0}};
        if (poll(waits, ARRAY_SIZE(waits), KILL_AGAIN_MS) > 0 && waits[1].revents)
            last = -1;
    } while (clock_boot() < deadline);
    return error_set(err, EBUSY,
                     "a process of session %s does not die; it stays walled, and a later cordon "
                     "command will try again",
                     name_of(group));
}

/* Jobs' groups, which have none of their own. */
static void remove_children(const struct cgroup_group *group)
{
    cleanup(strings_free) struct strings names = {0};

    tree_list_some(group->fd, ".", is_directory, NULL, &names);
    for (size_t i = 0; i < names.count; i++)
        unlinkat(group->fd, names.items[i], AT_REMOVEDIR);
}

int cgroup_group_remove(struct cgroup_group *group, struct error *err)
{
    remove_children(group);
    if (unlinkat(group->parent, cgroup_group_name(group), AT_REMOVEDIR) < 0 && errno != ENOENT)
        return error_errno(err, "cannot remove the cgroup %s", name_of(group));
    cgroup_group_close(group);
    return 0;
}

void cgroup_group_close(struct cgroup_group *group)
{
    closep(&group->fd);
    closep(&group->parent);
}
