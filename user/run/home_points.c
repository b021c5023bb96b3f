/* Earlier sessions chose what lies in a kept home, so it is walked a name at a time and no link is
 * followed. The sandbox later reaches its mounts by path. The pins keep a session that is running
 * meanwhile from renaming a directory on the way, and offering another in its place. */
#include "run/home_points.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "protocol/ask.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

/* For a path that is listed with no final slash: a file, unless it is a directory already. */
enum {
    FILE_OR_DIRECTORY = 0
};

int home_points_list(struct layout *layout, struct error *err)
{
    cleanup(strings_free) struct strings texts = {0};
    cleanup(buffer_free) struct buffer kinds = {0};
    int rc =
        monitor_ask(OP_LIST_ENTRIES, &(struct ask){.answers = &kinds, .answer_texts = &texts}, err);

    for (size_t i = 0; rc == 0 && i < texts.count / 2; i++)
        rc = layout_add(layout, ((const uint32_t *)kinds.data)[i], texts.items[2 * i],
                        texts.items[2 * i + 1], -1, 0, err);
    layout_sort(layout);
    return rc;
}

static size_t find_home(const struct layout *layout)
{
    size_t index = 0;

    while (index < layout->count && (layout->entries[index].kind != LAYOUT_SCRATCH ||
                                     strcmp(layout->entries[index].text, "home") != 0))
        index++;
    return index;
}

/* Of the first `count` entries, the last that holds the path, which is the one on top. */
static const struct layout_entry *find_holder(const struct layout *layout, size_t count,
                                              const char *path)
{
    while (count-- > 0)
        if (path_is_within(path, layout->entries[count].path))
            return &layout->entries[count];
    return NULL;
}

/* The entry's text is the path as it was listed. The workspace, a declared path or another kept
 * one may hold it already, and then it needs no mount. */
static int plan_path(struct layout *layout, size_t home, const char *listed, struct error *err)
{
    const size_t size = strlen(listed);
    char path[PATH_MAX];

    path_format(path, "%.*s", (int)size - (listed[size - 1] == '/'), listed);
    if (!*path || find_holder(layout, layout->count, path) != &layout->entries[home])
        return 0;
    return layout_add(layout, LAYOUT_TREE, path, listed, -1, LAYOUT_KEPT, err);
}

int home_points_plan(struct layout *layout, const struct strings *paths, const char **home,
                     struct error *err)
{
    const size_t index = find_home(layout);
    int rc = 0;

    if (index == layout->count)
        return error_set(err, ENOENT, "the session has no home to keep");
    *home = layout->entries[index].path;
    if (!paths) {
        layout->entries[index].kind = LAYOUT_TREE;
        layout->entries[index].flags = LAYOUT_KEPT;
    }
    for (size_t i = 0; rc == 0 && paths && i < paths->count; i++)
        rc = plan_path(layout, index, paths->items[i], err);
    layout_sort(layout);
    return rc;
}

static const char *below_home(const char *home, const char *path)
{
    path += strlen(home);
    return path + strspn(path, "/");
}

/* The entry's path relative to the home, or NULL unless it is mounted directly on a kept part. */
static const char *point_of(const struct layout *layout, const char *home, size_t index)
{
    const struct layout_entry *entry = &layout->entries[index];
    const struct layout_entry *holder = find_holder(layout, index, entry->path);

    if (!holder || !(holder->flags & LAYOUT_KEPT) || (entry->flags & LAYOUT_KEPT) ||
        strcmp(holder->path, entry->path) == 0)
        return NULL;
    return below_home(home, entry->path);
}

void home_points_name(const struct layout *layout, const char *home, struct buffer *out)
{
    for (size_t i = 0; i < layout->count; i++) {
        const char *point = point_of(layout, home, i);
        if (point && layout->entries[i].kind != LAYOUT_LINK)
            buffer_add(out, point, strlen(point) + 1);
    }
}

static int move_aside(int parent, const char *name)
{
    char aside[NAME_MAX + 1];
    uint32_t tag;

    if (getrandom(&tag, sizeof(tag), 0) < 0)
        return -errno;
    snprintf(aside, sizeof(aside), "%.200s.displaced-%08" PRIx32, name, tag);
    return renameat2(parent, name, parent, aside, RENAME_NOREPLACE) < 0 ? -errno : 0;
}

static bool is_link_to(int parent, const char *name, const char *link)
{
    char target[PATH_MAX] = "";

    return readlinkat(parent, name, target, sizeof(target) - 1) > 0 && strcmp(target, link) == 0;
}

static int make(int parent, const char *name, mode_t type, const char *link,
                const struct sandbox_user *user)
{
    struct stat info;
    const bool exists = fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) == 0;

    if (type == FILE_OR_DIRECTORY)
        type = exists && S_ISDIR(info.st_mode) ? S_IFDIR : S_IFREG;
    if (exists) {
        const bool alike = (info.st_mode & S_IFMT) == type;
        const bool right = alike && (type != S_IFLNK || is_link_to(parent, name, link));

        /* An entry that still belongs to root was being made when root's process was killed. */
        if (right && (info.st_uid == user->uid ||
                      fchownat(parent, name, user->uid, user->gid, AT_SYMLINK_NOFOLLOW) == 0))
            return 0;
        if (alike && !right ? unlinkat(parent, name, 0) < 0 : move_aside(parent, name) < 0)
            return -errno;
    }

    const int rc = type == S_IFDIR   ? mkdirat(parent, name, 0700)
                   : type == S_IFLNK ? symlinkat(link, parent, name)
                                     : mknodat(parent, name, S_IFREG | 0600, 0);
    return rc < 0 || fchownat(parent, name, user->uid, user->gid, AT_SYMLINK_NOFOLLOW) < 0 ? -errno
                                                                                           : 0;
}

/* Returns the descriptor. It restores the owner's rights, which a session may have removed. */
static int enter(int parent, const char *name)
{
    cleanup_close int fd = file_open(parent, name, O_PATH | O_DIRECTORY,
                                     RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    char link[PATH_MAX];
    struct stat info;

    if (fd < 0)
        return fd;
    path_format(link, "/proc/self/fd/%d", fd);
    if (fstat(fd, &info) < 0 ||
        ((info.st_mode & S_IRWXU) != S_IRWXU && chmod(link, (info.st_mode & 0777) | S_IRWXU) < 0))
        return -errno;
    return take_fd(&fd);
}

static mode_t type_of(const struct layout_entry *entry)
{
    return entry->kind == LAYOUT_LINK ? S_IFLNK : entry->kind == LAYOUT_FILE ? S_IFREG : S_IFDIR;
}

/* `point` is the end of the entry's path. `pins` may be NULL. */
static int make_point(const struct layout_entry *entry, const char *point, mode_t type, int files,
                      const struct sandbox_user *user, struct strings *pins)
{
    cleanup_close int at = enter(files, ".");
    char path[PATH_MAX];
    char *name = path + (point - entry->path);

    if (path_format(path, "%s", entry->path) < 0)
        return -ENAMETOOLONG;
    for (char *slash; at >= 0 && (slash = strchr(name, '/')); name = slash + 1) {
        *slash = '\0';
        if (pins && type != S_IFLNK && !strings_contain(pins, path) && strings_add(pins, path) < 0)
            return -ENOMEM;

        const int next = make(at, name, S_IFDIR, NULL, user) ?: enter(at, name);
        close(at);
        at = next;
        *slash = '/';
    }
    return at < 0 ? at : make(at, name, type, entry->text, user);
}

static int mount_kept(const struct layout_entry *entry, const char *point, int files,
                      const struct sandbox_user *user, struct error *err)
{
    const bool marked = entry->text[strlen(entry->text) - 1] == '/';
    const int rc =
        *point ? make_point(entry, point, marked ? S_IFDIR : FILE_OR_DIRECTORY, files, user, NULL)
               : 0;

    if (rc < 0)
        return error_code(err, rc, "cannot mount %s from the kept home", entry->path);
    return monitor_ask(OP_MOUNT_HOME, &(struct ask){ASK_TEXTS(entry->path, point)}, err);
}

int home_points_mount(const struct layout *layout, const char *home, int files,
                      const struct sandbox_user *user, struct error *err)
{
    cleanup(strings_free) struct strings pins = {0};
    int rc = 0;

    for (size_t i = 0; i < layout->count; i++) {
        const struct layout_entry *entry = &layout->entries[i];
        const char *point = point_of(layout, home, i);

        if ((entry->flags & LAYOUT_KEPT) &&
            (rc = mount_kept(entry, below_home(home, entry->path), files, user, err)) < 0)
            return rc;
        if (point && (rc = make_point(entry, point, type_of(entry), files, user, &pins)) < 0)
            return error_code(err, rc, "cannot make room for %s in the kept home", entry->path);
    }
    for (size_t i = 0; rc == 0 && i < pins.count; i++)
        rc = place_ask_entry(LAYOUT_PIN, pins.items[i], NULL, err);
    return rc;
}
