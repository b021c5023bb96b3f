/* The walk that removes holds one descriptor and no path, so neither RLIMIT_NOFILE nor PATH_MAX
 * bounds it. */
#include "base/tree.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/param.h>

enum {
    FILE_BYTES_LEAST = 4096, /* or empty files would be free */
    MEASURE_DEPTH_MAX = 3000,
};

struct level {
    dev_t device;
    ino_t inode;
    struct strings directories;
    size_t removed; /* of `directories` */
};

struct walk {
    int fd; /* of the last level */
    struct level *levels;
    size_t depth;
};

static void walk_free(struct walk *walk)
{
    while (walk->depth > 0)
        strings_free(&walk->levels[--walk->depth].directories);
    free(walk->levels);
    closep(&walk->fd);
}

static int unlink_if_there(int dirfd, const char *name, int flags)
{
    return unlinkat(dirfd, name, flags) < 0 && errno != ENOENT ? -errno : 0;
}

/* Removes all but the directories, and lists those. */
static int remove_files(int fd, struct strings *directories)
{
    cleanup(strings_free) struct strings names = {0};
    int rc = tree_list(fd, ".", &names);

    for (size_t i = 0; rc == 0 && i < names.count; i++) {
        rc = unlink_if_there(fd, names.items[i], 0);
        if (rc == -EISDIR)
            rc = strings_add(directories, names.items[i]);
    }
    return rc;
}

static int descend(struct walk *walk, int parent, const char *name)
{
    const int fd =
        file_open(parent, name, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    struct stat status;

    if (fd < 0)
        return fd;
    closep(&walk->fd);
    walk->fd = fd;
    if (fstat(fd, &status) < 0)
        return -errno;

    struct level *level = array_push(&walk->levels, &walk->depth, sizeof(*level));
    if (!level)
        return -ENOMEM;
    level->device = status.st_dev;
    level->inode = status.st_ino;
    return remove_files(fd, &level->directories);
}

static int ascend(struct walk *walk)
{
    const int fd = openat(walk->fd, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat status;

    closep(&walk->fd);
    walk->fd = fd;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    strings_free(&walk->levels[--walk->depth].directories);

    struct level *level = &walk->levels[walk->depth - 1];
    /* Had the directory been moved meanwhile, ".." could lie outside the tree. */
    if (status.st_dev != level->device || status.st_ino != level->inode)
        return -ESTALE;
    return unlink_if_there(fd, level->directories.items[level->removed++], AT_REMOVEDIR);
}

static int remove_entry(int dirfd, const char *name)
{
    cleanup(walk_free) struct walk walk = {.fd = -1};
    int rc = unlink_if_there(dirfd, name, 0);

    if (rc != -EISDIR)
        return rc;
    rc = descend(&walk, dirfd, name);
    while (rc == 0 && walk.levels) {
        const struct level *level = &walk.levels[walk.depth - 1];
        if (level->removed < level->directories.count)
            rc = descend(&walk, walk.fd, level->directories.items[level->removed]);
        else if (walk.depth > 1)
            rc = ascend(&walk);
        else
            return unlink_if_there(dirfd, name, AT_REMOVEDIR);
    }
    return rc;
}

int tree_remove(int dirfd, const char *path)
{
    const char *slash = strrchr(path, '/');
    char parent[PATH_MAX];

    if (!slash)
        return remove_entry(dirfd, path);

    cleanup_close int fd = path_format(parent, "%.*s", (int)(slash - path) + 1, path)
                               ?: file_open(dirfd, parent, O_PATH | O_DIRECTORY, 0);
    return fd < 0 ? (fd == -ENOENT ? 0 : fd) : remove_entry(fd, slash + 1);
}

int tree_list_some(int dirfd, const char *path,
                   bool (*wanted)(void *context, const struct dirent *entry), void *context,
                   struct strings *out)
{
    cleanup_close int fd = openat(dirfd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    cleanup_closedir DIR *directory = fd < 0 ? NULL : fdopendir(fd);

    if (!directory)
        return -errno;
    take_fd(&fd);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            return -errno;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            (!wanted || wanted(context, entry)) && strings_add(out, entry->d_name) < 0)
            return -ENOMEM;
    }
}

int tree_list(int dirfd, const char *path, struct strings *out)
{
    return tree_list_some(dirfd, path, NULL, NULL, out);
}

void tree_measure_file(const struct stat *status, struct tree_measure *measure)
{
    const uint64_t bytes = MAX((uint64_t)status->st_blocks * S_BLKSIZE, FILE_BYTES_LEAST);
    const uint64_t names = S_ISDIR(status->st_mode) ? 1 : MAX(status->st_nlink, 1);

    if ((uint64_t)status->st_ctim.tv_sec * NS_PER_SECOND + (uint64_t)status->st_ctim.tv_nsec >=
        measure->since)
        measure->sum += (bytes + names - 1) / names;
}

static void measure_entry(int parent, const char *name, unsigned depth,
                          struct tree_measure *measure)
{
    cleanup(strings_free) struct strings names = {0};
    struct stat status;
    int rc = fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;

    if (rc == 0)
        tree_measure_file(&status, measure);
    if (rc == 0 && !S_ISDIR(status.st_mode))
        return;

    cleanup_close int fd = rc ?: file_open(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);
    rc = fd < 0 ? fd : depth > MEASURE_DEPTH_MAX ? -ENAMETOOLONG : tree_list(fd, ".", &names);
    if (rc < 0 && rc != -ENOENT && rc != -ENOTDIR)
        measure->sum += measure->limit + 1;
    for (size_t i = 0; i < names.count && measure->sum <= measure->limit; i++)
        measure_entry(fd, names.items[i], depth + 1, measure);
}

void tree_measure(int dirfd, const char *path, struct tree_measure *measure)
{
    measure_entry(dirfd, path, 0, measure);
}
