#include "base/mount.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

static int configure(int context, const char *option)
{
    const char *equals = strchr(option, '=');
    char key[64];

    if (!equals)
        return fsconfig(context, FSCONFIG_SET_FLAG, option, NULL, 0);
    snprintf(key, sizeof(key), "%.*s", (int)(equals - option), option);
    return fsconfig(context, FSCONFIG_SET_STRING, key, equals + 1, 0);
}

int mount_new(const char *type, const char *const *options, unsigned attributes, struct error *err)
{
    cleanup_close int context = fsopen(type, FSOPEN_CLOEXEC);

    if (context < 0)
        return error_errno(err, "cannot use the %s filesystem", type);
    for (; options && *options; options++)
        if (configure(context, *options) < 0)
            return error_errno(err, "%s does not take the option %s", type, *options);
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return error_errno(err, "cannot make %s %s filesystem", strchr("aeiou", *type) ? "an" : "a",
                           type);

    const int mount = fsmount(context, FSMOUNT_CLOEXEC, attributes);
    return mount < 0 ? error_errno(err, "cannot mount %s", type) : mount;
}

static int set_attributes(int mount, struct mount_attr *attributes, bool recursive)
{
    const unsigned flags = AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0);

    return mount_setattr(mount, "", flags, attributes, sizeof(*attributes)) < 0 ? -errno : 0;
}

int mount_clone(int fd, bool recursive)
{
    const unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH;
    cleanup_close int mount = open_tree(fd, "", flags | (recursive ? AT_RECURSIVE : 0));

    if (mount < 0)
        return -errno;
    /* A copy of a shared mount stays its peer: what is mounted on it would show on the host. */
    const int rc = set_attributes(mount, &(struct mount_attr){.propagation = MS_PRIVATE}, true);
    return rc < 0 ? rc : take_fd(&mount);
}

int mount_clone_inert(int fd)
{
    const uint64_t inert =
        MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_NOSYMFOLLOW;
    cleanup_close int mount = mount_clone(fd, false);

    return mount < 0 ? mount : mount_change(mount, inert, 0, false) ?: take_fd(&mount);
}

int mount_change(int mount, uint64_t set, uint64_t clear, bool recursive)
{
    return set_attributes(mount, &(struct mount_attr){.attr_set = set, .attr_clr = clear},
                          recursive);
}

uint64_t mount_id_of(int fd)
{
    struct statx status;

    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status) == 0 &&
                   (status.stx_mask & STATX_MNT_ID)
               ? status.stx_mnt_id
               : 0;
}

int mount_attach(int mount, int target)
{
    const unsigned flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;

    return move_mount(mount, "", target, "", flags) < 0 ? -errno : 0;
}

/* An id map that exchanges `a` and `b` and keeps every other id. */
static void map_swap(struct buffer *map, uint32_t a, uint32_t b)
{
    const uint32_t low = a < b ? a : b;
    const uint32_t high = a < b ? b : a;

    if (low > 0)
        buffer_printf(map, "0 0 %u\n", low);
    buffer_printf(map, "%u %u 1\n", low, high);
    if (high > low)
        buffer_printf(map, "%u %u 1\n", high, low);
    if (high - low > 1)
        buffer_printf(map, "%u %u %u\n", low + 1, low + 1, high - low - 1);
    if (high < UINT32_MAX - 1)
        buffer_printf(map, "%u %u %u\n", high + 1, high + 1, UINT32_MAX - 1 - high);
}

static int write_map(pid_t pid, const char *file, const struct buffer *map)
{
    char path[48];

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
    return map->failed ? -ENOMEM : file_set(AT_FDCWD, path, map->data);
}

__attribute__((no_sanitize("address"))) static int exit_at_once(void *unused)
{
    (void)unused;
    return 0;
}

/* A user namespace needs a process. This one exits at once; its /proc entry lasts until reaped. */
static int open_mapping_namespace(const struct buffer *uids, const struct buffer *gids)
{
    _Alignas(16) char stack[16384];
    char path[48];
    const pid_t pid = clone(exit_at_once, stack + sizeof(stack),
                            CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | CLONE_FILES, NULL);

    if (pid < 0)
        return -errno;
    int rc = write_map(pid, "uid_map", uids);
    if (rc == 0)
        rc = write_map(pid, "gid_map", gids);
    snprintf(path, sizeof(path), "/proc/%d/ns/user", pid);
    if (rc == 0)
        rc = file_open(AT_FDCWD, path, O_RDONLY, 0);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, __WALL));
    return rc;
}

static int map_ids(int mount, const struct buffer *uids, const struct buffer *gids)
{
    cleanup_close int userns = open_mapping_namespace(uids, gids);
    struct mount_attr idmap = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)userns};

    return userns < 0 ? userns : set_attributes(mount, &idmap, false);
}

int mount_swap_owner(int mount, uid_t owner, gid_t group, uid_t uid, gid_t gid)
{
    cleanup(buffer_free) struct buffer uids = {0};
    cleanup(buffer_free) struct buffer gids = {0};

    map_swap(&uids, owner, uid);
    map_swap(&gids, group, gid);
    return map_ids(mount, &uids, &gids);
}

int mount_keep_owner(int mount, uid_t owner)
{
    cleanup(buffer_free) struct buffer uids = {0};
    cleanup(buffer_free) struct buffer gids = {0};

    buffer_printf(&uids, "%u %u 1\n", owner, owner);
    buffer_printf(&gids, "0 0 %u\n", UINT32_MAX);
    return map_ids(mount, &uids, &gids);
}
