#include "sandbox/landlock.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/slots.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Newer than the oldest headers that cordon builds with. */
enum {
    ACCESS_RESOLVE_UNIX = 1 << 16
};

static int add_rule(int ruleset, int fd, uint64_t access)
{
    struct landlock_path_beneath_attr rule = {.allowed_access = access, .parent_fd = fd};
    struct stat info;

    if (fstat(fd, &info) < 0)
        return -errno;
    if (!S_ISDIR(info.st_mode))
        rule.allowed_access &= ~LANDLOCK_ACCESS_FS_REFER;
    if (syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
        return -errno;
    return 0;
}

/* What the session does not have needs no rule. */
static int grant(const struct sandbox_spec *spec, int ruleset, const char *path, uint64_t resolve,
                 uint64_t access)
{
    cleanup_close int fd = caller_open(spec->served, AT_FDCWD, path, O_PATH, resolve);

    if (fd < 0)
        return fd == -ENOENT ? 0 : fd;
    return add_rule(ruleset, fd, access);
}

int landlock_make_slots(struct error *err)
{
    char name[SLOT_NAME_SIZE];
    cleanup_close int directory =
        mkdir(SLOTS_DIRECTORY, 0700) < 0 ? -1 : open(SLOTS_DIRECTORY, O_PATH | O_CLOEXEC);

    for (unsigned slot = 0; slot < SLOTS; slot++)
        if (directory < 0 || mknodat(directory, slot_name(slot, name), S_IFREG, 0) < 0)
            return error_errno(err, "cannot make " SLOTS_DIRECTORY);
    return 0;
}

/* The layout is the supervisor's choice, and could put other files there. */
static int grant_slots(int ruleset)
{
    char name[SLOT_NAME_SIZE];
    cleanup_close int directory = file_open(AT_FDCWD, SLOTS_DIRECTORY, O_PATH, RESOLVE_NO_XDEV);
    int rc = directory < 0 ? directory : 0;

    for (unsigned slot = 0; rc == 0 && slot < SLOTS; slot++) {
        cleanup_close int fd = file_open(directory, slot_name(slot, name), O_PATH, RESOLVE_NO_XDEV);

        rc = fd < 0 ? fd : add_rule(ruleset, fd, LANDLOCK_ACCESS_FS_EXECUTE);
    }
    return rc;
}

static int grant_programs(int ruleset, const struct sandbox_spec *spec)
{
    const struct resolution *resolution = spec->resolution;
    int rc = grant_slots(ruleset);

    for (const char *const *loader = sandbox_loaders; rc == 0 && *loader; loader++)
        rc = grant(spec, ruleset, *loader, 0, LANDLOCK_ACCESS_FS_EXECUTE);
    for (size_t i = 0; rc == 0 && i < resolution->program_count; i++)
        if (!resolution->programs[i].deny)
            rc = grant(spec, ruleset, sandbox_program_place(spec, &resolution->programs[i]),
                       RESOLVE_NO_SYMLINKS, LANDLOCK_ACCESS_FS_EXECUTE);
    return rc;
}

/* The mounts are the wall for files. This adds FIFOs, which a read-only mount lets through. */
static int grant_writing(int ruleset, const struct sandbox_spec *spec)
{
    const struct layout *layout = &spec->layout;
    const uint64_t access = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REFER;
    int rc = grant(spec, ruleset, "/dev", 0, access) ?: grant(spec, ruleset, "/proc", 0, access);

    for (size_t i = 0; rc == 0 && i < layout->count; i++)
        if (layout->entries[i].flags & LAYOUT_WRITABLE)
            rc = grant(spec, ruleset, layout->entries[i].path, 0, access);
    return rc;
}

/* The session's tmpfs, or an overlay: no socket of the host's can be reached through either. */
static bool is_own(const struct layout_entry *entry)
{
    return (entry->flags & (LAYOUT_WRITABLE | LAYOUT_THROUGH)) == LAYOUT_WRITABLE;
}

/* Lists where each is really mounted, since a link may have led it away from its entry's path. */
static int list_host_trees(const struct layout *layout, struct strings *paths)
{
    char path[PATH_MAX];
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < layout->count; i++)
        if (layout->entries[i].fd >= 0 && !is_own(&layout->entries[i]))
            rc = file_path_of(layout->entries[i].fd, path) ?: strings_add(paths, path);
    return rc;
}

static bool holds_any(int directory, const struct strings *paths)
{
    char path[PATH_MAX];

    if (file_path_of(directory, path) < 0)
        return true;
    for (size_t i = 0; i < paths->count; i++)
        if (path_is_within(paths->items[i], path))
            return true;
    return false;
}

/* Each command of a long session has a Landlock domain of its own, and needs a rule to reach the
 * socket files of another. A rule covers the mounts below its place too, so none of those may be
 * the host's. */
static int grant_own_sockets(int ruleset, const struct layout *layout)
{
    cleanup(strings_free) struct strings host_trees = {0};
    int rc = list_host_trees(layout, &host_trees);

    for (size_t i = 0; rc == 0 && i < layout->count; i++) {
        const struct layout_entry *entry = &layout->entries[i];
        if (is_own(entry) && !holds_any(entry->fd, &host_trees))
            rc = add_rule(ruleset, entry->fd, ACCESS_RESOLVE_UNIX);
    }
    return rc;
}

static int grant_sockets(int ruleset, const struct sandbox_spec *spec, struct error *err)
{
    for (size_t i = 0; i < spec->resolution->exposure_count; i++) {
        const struct exposure *socket = &spec->resolution->exposures[i];
        if (socket->kind != EXPOSURE_SOCKET)
            continue;
        if (spec->unix_wall == UNIX_WALL_NONE)
            return error_set(err, EINVAL,
                             "this kernel cannot open one unix socket and keep the others closed, "
                             "so it cannot open %s; `cordon doctor` says what it lacks",
                             socket->path);

        const int rc = spec->unix_wall != UNIX_WALL_LANDLOCK
                           ? 0
                           : grant(spec, ruleset, socket->path, 0, ACCESS_RESOLVE_UNIX);
        if (rc < 0)
            return error_code(err, rc, "cannot open %s to the session", socket->path);
    }
    return 0;
}

int landlock_prepare(const struct sandbox_spec *spec, int *ruleset, struct error *err)
{
    const struct landlock_ruleset_attr attributes = {
        .handled_access_fs = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REFER |
                             (sandbox_walls_programs(spec) ? LANDLOCK_ACCESS_FS_EXECUTE : 0) |
                             (spec->unix_wall == UNIX_WALL_LANDLOCK ? ACCESS_RESOLVE_UNIX : 0),
    };

    *ruleset = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0);
    if (*ruleset < 0)
        return error_errno(err, "cannot make a Landlock ruleset");

    int rc = grant_writing(*ruleset, spec);
    if (rc == 0 && sandbox_walls_programs(spec))
        rc = grant_programs(*ruleset, spec);
    if (rc == 0 && spec->unix_wall == UNIX_WALL_LANDLOCK && !spec->argv)
        rc = grant_own_sockets(*ruleset, &spec->layout);
    if (rc < 0)
        return error_code(err, rc, "cannot add a Landlock rule");
    return grant_sockets(*ruleset, spec, err);
}

int landlock_enforce(int ruleset)
{
    return syscall(SYS_landlock_restrict_self, ruleset, 0) < 0 ? -errno : 0;
}
