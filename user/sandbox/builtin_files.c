#include "sandbox/builtin_files.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/replace.h"
#include "base/tree.h"
#include "base/tree_stream.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/param.h>

enum {
    PIECE_BYTES = 256 << 10
};

static int explain(int rc, const char *verb, const char *path, struct error *err)
{
    if (rc == -ENODEV)
        return error_set(err, EINVAL, "cannot %s %.800s: it is not a regular file", verb, path);
    return rc < 0 ? error_code(err, rc, "cannot %s %.800s", verb, path) : 0;
}

int builtin_make_absolute(const char *given, char *out)
{
    char here[PATH_MAX] = "";

    while (strncmp(given, "./", 2) == 0)
        given += 2;
    if (given[0] != '/' && !getcwd(here, sizeof(here)))
        return -errno;

    const int rc = path_format(out, "%s%s%s", here, given[0] == '/' ? "" : "/",
                               strcmp(given, ".") == 0 ? "" : given);
    for (size_t size = rc < 0 ? 0 : strlen(out); size > 1 && out[size - 1] == '/'; size--)
        out[size - 1] = '\0';
    return rc;
}

static int print(const char *path, const struct stat *status, uint32_t event, size_t name_start)
{
    cleanup(buffer_free) struct buffer out = {0};
    char target[PATH_MAX];
    const ssize_t size = S_ISLNK(status->st_mode) ? readlink(path, target, sizeof(target)) : 0;
    struct stat behind;
    const bool leads = size > 0 && stat(path, &behind) == 0;
    const struct file_entry entry = {
        .size = (uint64_t)status->st_size,
        .modified = status->st_mtime,
        .mode = leads ? behind.st_mode : status->st_mode,
        .uid = status->st_uid,
        .gid = status->st_gid,
        .event = event,
        .path_size = (uint16_t)strlen(path),
        .target_size = (uint16_t)MAX(size, 0),
        .name_start = (uint32_t)name_start,
    };

    buffer_add(&out, &entry, sizeof(entry));
    buffer_puts(&out, path);
    buffer_add(&out, target, entry.target_size);
    return out.failed ? -ENOMEM : file_write_all(STDOUT_FILENO, out.data, out.size);
}

int builtin_print_entry(const char *path, uint32_t event, size_t name_start)
{
    struct stat status;

    if (lstat(path, &status) < 0)
        status = (struct stat){0};
    return print(path, &status, event, name_start);
}

static int describe(const char *given)
{
    char path[PATH_MAX];
    struct stat status;
    const int rc = builtin_make_absolute(given, path);

    return rc ?: lstat(path, &status) < 0 ? -errno : print(path, &status, 0, 0);
}

/* Copies exactly `size` bytes; -ENODATA if there are fewer. */
static int copy(int from, int to, uint64_t size)
{
    static char piece[PIECE_BYTES];
    int rc = 0;

    while (rc == 0 && size > 0) {
        const ssize_t got = read(from, piece, MIN(size, sizeof(piece)));

        if (got <= 0)
            return got < 0 ? -errno : -ENODATA;
        rc = file_write_all(to, piece, (size_t)got);
        size -= (uint64_t)got;
    }
    return rc;
}

int builtin_get(char *const *words, struct error *err)
{
    cleanup_close int fd = tree_stream_open_regular(AT_FDCWD, words[0], 0);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return explain(fd < 0 ? fd : -errno, "read", words[0], err);
    return explain(print("", &status, 0, 0) ?: copy(fd, STDOUT_FILENO, (uint64_t)status.st_size),
                   "read", words[0], err);
}

static int make_parents(const char *path)
{
    char above[PATH_MAX];
    const int rc =
        path_format(above, "%s", path) ?: file_make_directories(AT_FDCWD, dirname(above), 0777);

    return rc == -EEXIST ? -ENOTDIR : rc;
}

static int receive(int fd)
{
    for (;;) {
        uint32_t size;

        /* The size was written at once, and a pipe does not split so little. */
        if (read(STDIN_FILENO, &size, sizeof(size)) != sizeof(size))
            return -ENODATA;

        const int rc = copy(STDIN_FILENO, fd, size);
        if (rc < 0 || size == 0)
            return rc;
    }
}

/* A rename cannot serve a file with other names, or one that is a mount. */
static int copy_over(int draft, int old)
{
    cleanup_close int from = file_reopen(draft, O_RDONLY);
    cleanup_close int to = file_reopen(old, O_WRONLY);
    struct stat status;

    if (from < 0 || to < 0 || fstat(from, &status) < 0)
        return from < 0 ? from : to < 0 ? to : -errno;
    return copy(from, to, (uint64_t)status.st_size)
               ?: ftruncate(to, status.st_size) < 0 ? -errno
                                                    : 0;
}

static int put(const char *given)
{
    cleanup(replace_close) struct replacement file = REPLACEMENT_NONE;
    cleanup_close int old = tree_stream_open_regular(AT_FDCWD, given, 0);
    const mode_t mask = umask(0);
    struct stat status = {.st_mode = 0666 & ~mask, .st_nlink = 1};
    char path[PATH_MAX];

    umask(mask);
    if (old >= 0 && (fstat(old, &status) < 0 || access(given, W_OK) < 0))
        return -errno;

    int rc = old >= 0         ? file_path_of(old, path)
             : old == -ENOENT ? builtin_make_absolute(given, path) ?: make_parents(path)
                              : old;
    rc = rc ?: replace_open(&file, path);
    rc = rc ?: describe(file.draft);
    rc = rc ?: receive(file.fd);
    if (rc < 0)
        return rc;

    cleanup_close int draft = fcntl(file.fd, F_DUPFD_CLOEXEC, 0);
    rc = status.st_nlink > 1 ? -EBUSY : replace_commit(&file, status.st_mode & ACCESSPERMS);
    return rc == -EBUSY && old >= 0 ? copy_over(draft, old) : rc;
}

int builtin_put(char *const *words, struct error *err)
{
    return explain(put(words[0]) ?: describe(words[0]), "write", words[0], err);
}

int builtin_stat(char *const *words, struct error *err)
{
    return explain(describe(words[0]), "find", words[0], err);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int list(int directory, const char *prefix, unsigned long levels, size_t *count)
{
    cleanup(strings_free) struct strings names = {0};
    int rc = tree_list(directory, ".", &names);

    if (names.count > 0)
        qsort(names.items, names.count, sizeof(*names.items), compare_names);
    for (size_t i = 0; rc == 0 && i < names.count; i++) {
        cleanup_free char *path = malloc(PATH_MAX);
        cleanup_close int below =
            levels > 1 ? tree_stream_open_directory(directory, names.items[i], O_NOFOLLOW) : -1;

        if (!path || ++*count > FILE_ENTRIES_MAX)
            return path ? -E2BIG : -ENOMEM;
        rc = path_format(path, "%s/%s", prefix, names.items[i]) ?: builtin_print_entry(path, 0, 0);
        if (rc == 0 && below >= 0)
            rc = list(below, path, levels - 1, count);
        /* A directory that cannot be read is shown without its entries. */
        rc = rc == -EACCES || rc == -ENOENT ? 0 : rc;
    }
    return rc;
}

int builtin_entries(char *const *words, struct error *err)
{
    cleanup_close int fd = tree_stream_open_directory(AT_FDCWD, words[0], 0);
    char path[PATH_MAX];
    size_t count = 0;
    int rc = fd < 0 ? fd : builtin_make_absolute(words[0], path);

    rc = rc ?: list(fd, strcmp(path, "/") == 0 ? "" : path, strtoul(words[1], NULL, 10), &count);
    if (rc == -E2BIG)
        return error_set(err, E2BIG, "%.800s has more than %d entries; give a smaller depth",
                         words[0], FILE_ENTRIES_MAX);
    return explain(rc, "list", words[0], err);
}

int builtin_mkdir(char *const *words, struct error *err)
{
    struct stat status;
    int rc = make_parents(words[0]) ?: mkdir(words[0], 0777) < 0 ? -errno : describe(words[0]);

    if (rc == -EEXIST && (stat(words[0], &status) < 0 || !S_ISDIR(status.st_mode)))
        rc = -ENOTDIR;
    return explain(rc, "make the directory", words[0], err);
}

int builtin_move(char *const *words, struct error *err)
{
    struct stat status;
    int rc = lstat(words[0], &status) < 0 ? -errno : make_parents(words[1]);

    rc = rc ?: rename(words[0], words[1]) < 0 ? -errno : describe(words[1]);
    if (rc == -EXDEV)
        return error_set(err, EXDEV, "%.400s and %.400s lie on two filesystems; run `mv` instead",
                         words[0], words[1]);
    return explain(rc, "move", words[0], err);
}

int builtin_remove(char *const *words, struct error *err)
{
    char path[PATH_MAX];
    const int rc = builtin_make_absolute(words[0], path);
    const char *name = rc < 0 ? "" : strrchr(path, '/') + 1;

    /* The kernel would refuse that too, but only once the directory had been emptied. */
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return error_set(err, EINVAL, "cannot remove %.800s: give the directory's own name",
                         words[0]);
    return explain(rc ?: tree_remove(AT_FDCWD, path), "remove", words[0], err);
}
