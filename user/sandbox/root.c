/* The host's root is detached before anything is mounted by path, so no link in a workspace can
 * lead a later step outside. */
#include "sandbox/root.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/mount.h"
#include "sandbox/furnish.h"
#include "sandbox/landlock.h"
#include "sandbox/noexec.h"
#include "sandbox/views.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

struct builder {
    const struct sandbox_spec *spec;
    dev_t root;
    dev_t scratch;
    bool noexec;
};

static int attach_at(int mount, const char *path)
{
    cleanup_close int target = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    return target < 0 ? -errno : mount_attach(mount, target);
}

static int open_scratch_directory(const struct builder *builder, int scratch, const char *name)
{
    const struct sandbox_user *user = &builder->spec->user;

    if (mkdirat(scratch, name, strcmp(name, "home") == 0 ? 0700 : 01777) < 0 ||
        fchownat(scratch, name, user->uid, user->gid, 0) < 0)
        return -errno;

    cleanup_close int directory = file_open(scratch, name, O_PATH | O_DIRECTORY, 0);
    return directory < 0 ? directory : mount_clone(directory, false);
}

/* A mount can be copied only while it is attached, so this comes before the pivot. */
static int divide_scratch(struct builder *builder, struct error *err)
{
    const struct sandbox_spec *spec = builder->spec;
    int rc = spec->scratch >= 0 ? attach_at(spec->scratch, spec->scratch_path) : 0;
    cleanup_close int scratch = open(spec->scratch_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat info;

    if (rc < 0 || scratch < 0 || fstat(scratch, &info) < 0)
        return error_errno(err, "cannot mount the session's tmpfs");
    builder->scratch = info.st_dev;
    for (size_t i = 0; rc >= 0 && i < spec->layout.count; i++) {
        struct layout_entry *entry = &spec->layout.entries[i];
        if (entry->kind == LAYOUT_SCRATCH)
            rc = entry->fd = open_scratch_directory(builder, scratch, entry->text);
    }
    return rc < 0 ? error_code(err, rc, "cannot make the session's home and /tmp") : 0;
}

static int pivot(struct builder *builder, struct error *err)
{
    static const char *const options[] = {"mode=755", "size=1g", NULL};
    cleanup_close int root =
        mount_new("tmpfs", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC, err);
    struct stat info;

    if (root < 0)
        return root;
    if (attach_at(root, builder->spec->stage) < 0 || fstat(root, &info) < 0 || fchdir(root) < 0 ||
        syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return error_errno(err, "cannot change to the session's root, as a chroot forbids");
    builder->root = info.st_dev;
    return 0;
}

/* Only in the session's own filesystems: a missing name in a tree of the host stays missing. */
static int create(const struct builder *builder, int parent, const char *name, mode_t type,
                  const char *link)
{
    const struct sandbox_user *user = &builder->spec->user;
    struct stat info;

    if (fstat(parent, &info) < 0)
        return -errno;
    if (info.st_dev != builder->root && info.st_dev != builder->scratch)
        return -ENOENT;

    const int rc = type == S_IFDIR   ? mkdirat(parent, name, 0755)
                   : type == S_IFLNK ? symlinkat(link, parent, name)
                                     : mknodat(parent, name, S_IFREG | 0644, 0);
    if (rc < 0 || (info.st_dev == builder->scratch &&
                   fchownat(parent, name, user->uid, user->gid, AT_SYMLINK_NOFOLLOW) < 0))
        return -errno;
    return info.st_dev == builder->root ? furnish_give_to_root(builder->spec, parent, name) : 0;
}

/* Whether init made the directory, and all may search it. Opening one name with O_PATH needs only
 * that right, so the slow switch to the caller's rights can then be skipped. */
static bool is_open_to_all(const struct builder *builder, int directory)
{
    const mode_t all = S_IXUSR | S_IXGRP | S_IXOTH;
    struct stat info;

    return fstat(directory, &info) == 0 && info.st_dev == builder->root &&
           (info.st_mode & all) == all;
}

/* Links are followed where no session can have put them. */
static int open_component(const struct builder *builder, int parent, const char *name, bool follow)
{
    const struct caller *served = builder->spec->served;
    const struct caller *searcher = served && is_open_to_all(builder, parent) ? NULL : served;
    struct statvfs mount;
    struct stat info;
    cleanup_close int fd = caller_open(searcher, parent, name, O_PATH | O_NOFOLLOW, 0);

    if (fd < 0 || fstat(fd, &info) < 0)
        return fd < 0 ? fd : -errno;
    if (!S_ISLNK(info.st_mode))
        return take_fd(&fd);
    if (!follow)
        return -ELOOP;
    if (info.st_dev == builder->root || info.st_dev == builder->scratch ||
        (fstatvfs(parent, &mount) == 0 && (mount.f_flag & ST_RDONLY)))
        return caller_open(served, parent, name, O_PATH, 0);
    return -ELOOP;
}

/* Opens `path`, and makes its missing parts, the last as `type`. For a link it opens the parent. */
static int reach(const struct builder *builder, const char *path, mode_t type, const char *link)
{
    cleanup_close int at = file_open(AT_FDCWD, "/", O_PATH | O_DIRECTORY, 0);
    char names[PATH_MAX];
    char *rest = NULL;

    if (path_format(names, "%s", path) < 0)
        return -ENAMETOOLONG;
    for (const char *name = strtok_r(names, "/", &rest); name && at >= 0;) {
        const char *following = strtok_r(NULL, "/", &rest);
        if (!following && type == S_IFLNK) {
            const int rc = create(builder, at, name, type, link);
            return rc == 0 || rc == -EEXIST || rc == -ENOENT ? take_fd(&at) : rc;
        }

        /* A caller's link could lead its home over the programs that a ceiling allows. Links in /
         * and in /etc are root's. */
        const bool follow =
            !builder->spec->under_ceiling || name == names + 1 || path_is_within(path, "/etc");
        int next = open_component(builder, at, name, follow);
        if (next == -ENOENT)
            next = create(builder, at, name, following ? S_IFDIR : type, NULL)
                       ?: open_component(builder, at, name, follow);
        close(at);
        at = next;
        name = following;
    }
    return take_fd(&at);
}

static int place_tree(const struct builder *builder, const struct layout_entry *entry)
{
    uint64_t attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
    struct stat info;

    if (!(entry->flags & LAYOUT_WRITABLE))
        attributes |= MOUNT_ATTR_RDONLY;
    if (builder->noexec && !(entry->flags & LAYOUT_LIBRARIES))
        attributes |= MOUNT_ATTR_NOEXEC;
    if (fstat(entry->fd, &info) < 0)
        return -errno;

    cleanup_close int target = reach(builder, entry->path, info.st_mode & S_IFMT, NULL);
    if (target < 0)
        return target;
    return mount_change(entry->fd, attributes, 0, true) ?: mount_attach(entry->fd, target);
}

/* No more is copied than the source's size, which leaves out the files of /proc: some of them would
 * tell root more than they tell the supervisor that opened them. */
static int write_file(int parent, const char *name, struct layout_entry *entry)
{
    cleanup_close int source = take_fd(&entry->fd);
    cleanup_close int file = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    struct stat info = {0};
    ssize_t copied = 1;

    if (file < 0 || (source >= 0 && fstat(source, &info) < 0))
        return -errno;
    for (off_t at = 0; copied > 0 && at < info.st_size;)
        copied = sendfile(file, source, &at, (size_t)(info.st_size - at));
    return copied < 0 ? -errno : file_write_all(file, entry->text, strlen(entry->text));
}

static int mount_file(const struct builder *builder, struct layout_entry *entry)
{
    static const char source[] = "/.file";
    struct layout_entry tree = *entry;
    const int rc = write_file(AT_FDCWD, source, entry);

    if (rc < 0)
        return rc;

    cleanup_close int mount = open_tree(AT_FDCWD, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    tree.fd = mount;
    return mount < 0 ? -errno : place_tree(builder, &tree) ?: unlink(source) < 0 ? -errno : 0;
}

/* A new file in the root's own filesystem needs no mount. */
static int place_file(const struct builder *builder, struct layout_entry *entry)
{
    const char *name = strrchr(entry->path, '/') + 1;
    char directory[PATH_MAX];
    struct stat info;

    path_format(directory, "%.*s", (int)(name - entry->path), entry->path);

    cleanup_close int parent = reach(builder, directory, S_IFDIR, NULL);
    if (parent < 0 || fstat(parent, &info) < 0 || info.st_dev != builder->root ||
        fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) == 0)
        return mount_file(builder, entry);
    return write_file(parent, name, entry) ?: furnish_give_to_root(builder->spec, parent, name);
}

static int place(const struct builder *builder, struct layout_entry *entry)
{
    if (entry->kind == LAYOUT_TREE || entry->kind == LAYOUT_SCRATCH)
        return place_tree(builder, entry);
    if (entry->kind == LAYOUT_FILE)
        return place_file(builder, entry);

    const mode_t type = entry->kind == LAYOUT_LINK ? S_IFLNK : S_IFDIR;
    cleanup_close int target = reach(builder, entry->path, type, entry->text);
    if (target < 0 || entry->kind == LAYOUT_LINK)
        return target < 0 ? target : 0;
    if (entry->kind == LAYOUT_HIDE)
        return furnish_cover(target);

    const uint64_t read_only = entry->kind == LAYOUT_PIN ? 0 : MOUNT_ATTR_RDONLY;
    const uint64_t noexec = entry->kind == LAYOUT_INERT ? MOUNT_ATTR_NOEXEC : 0;
    return mount_over_itself(target, read_only | noexec, 0);
}

static int place_all(const struct builder *builder, struct error *err)
{
    const struct layout *layout = &builder->spec->layout;

    for (size_t i = 0; i < layout->count; i++) {
        const int rc = place(builder, &layout->entries[i]);
        if (rc == -ELOOP && builder->spec->under_ceiling)
            return error_set(err, ELOOP,
                             "under a ceiling, %.400s cannot be put in the session through a link; "
                             "give its real path",
                             layout->entries[i].path);
        if (rc < 0)
            return error_code(err, rc, "cannot put %s in the session", layout->entries[i].path);
    }
    return 0;
}

/* After the program rules, which may make everything below a directory executable. */
static int finish(const struct sandbox_spec *spec, int processors, struct error *err)
{
    int rc = furnish_kernel_mounts(spec, err) ?: views_mount(spec, processors, err);

    if (rc < 0)
        return rc;
    if (spec->credentials >= 0 && attach_at(spec->credentials, ROOT_CREDENTIALS) < 0)
        return error_errno(err, "cannot mount " ROOT_CREDENTIALS);

    cleanup_close int root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    rc = furnish_remove_covers() ?: mount_change(root, MOUNT_ATTR_RDONLY, 0, false);
    return rc < 0 ? error_code(err, rc, "cannot make the session's root read-only") : 0;
}

int root_build(const struct sandbox_spec *spec, struct error *err)
{
    const bool landlock = spec->engine == ENGINE_LANDLOCK;
    struct builder builder = {.spec = spec, .noexec = landlock && sandbox_walls_programs(spec)};

    umask(0);
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return error_errno(err, "cannot part the session's mounts from the host's");

    cleanup_close int processors = views_take_processors(spec);
    int rc = divide_scratch(&builder, err) ?: pivot(&builder, err);
    if (rc == 0 && builder.noexec)
        rc = landlock_make_slots(err);
    if (rc == 0)
        rc = furnish_files(spec, err) ?: place_all(&builder, err);
    if (rc == 0 && landlock && !spec->audit)
        rc = noexec_apply_rules(spec, err);
    return rc < 0 ? rc : finish(spec, processors, err);
}
