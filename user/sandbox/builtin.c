#include "sandbox/builtin.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/tree_stream.h"
#include "sandbox/builtin_files.h"
#include "sandbox/builtin_streams.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

static int explain(int rc, const char *verb, const char *path, struct error *err)
{
    if (rc == -ENODEV)
        return error_set(err, ENODEV, "cannot %s %.800s: it is not a regular file", verb, path);
    if (rc == -EFBIG)
        return error_set(err, EFBIG, "cannot %s %.800s: it is larger than %d MiB", verb, path,
                         BUILTIN_FILE_MAX >> 20);
    return rc < 0 ? error_code(err, rc, "cannot %s %.800s", verb, path) : 0;
}

static int run_read(char *const *words, struct error *err)
{
    cleanup(buffer_free) struct buffer content = {0};
    cleanup_close int fd = tree_stream_open_regular(AT_FDCWD, words[0], 0);
    const int rc = fd < 0 ? fd : file_read_fd(fd, BUILTIN_FILE_MAX, &content);

    return explain(rc ?: file_write_all(STDOUT_FILENO, content.data, content.size), "read",
                   words[0], err);
}

static int write_new(const char *path, const struct buffer *content)
{
    char above[PATH_MAX];
    int rc =
        path_format(above, "%s", path) ?: file_make_directories(AT_FDCWD, dirname(above), 0777);

    if (rc < 0)
        return rc;
    rc = file_create(AT_FDCWD, path, 0666, content->data, content->size);
    /* What exists although it could not be opened is a link that leads nowhere. */
    if (rc == -EEXIST)
        return -ENOENT;
    if (rc < 0)
        unlink(path);
    return rc;
}

static int write_beside(int old, const struct stat *info, const struct buffer *content)
{
    char path[PATH_MAX], above[PATH_MAX], draft[PATH_MAX];
    int rc = file_path_of(old, path) ?: path_format(above, "%s", path) ?: path_format(draft, "%s/.cordon-%d-%" PRIx64, dirname(above), getpid(), clock_boot());

    if (rc < 0)
        return rc;

    cleanup_close int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    rc = file_write_all(fd, content->data, content->size);
    if (rc == 0 && (fchown(fd, info->st_uid, info->st_gid) < 0 ||
                    fchmod(fd, info->st_mode & ALLPERMS) < 0 || rename(draft, path) < 0))
        rc = -errno;
    if (rc < 0)
        unlink(draft);
    return rc;
}

/* The space is allocated first, so that a full disk leaves the old content whole. */
static int write_in_place(int fd, const struct stat *info, const struct buffer *content)
{
    const int rc = content->size ? -posix_fallocate(fd, 0, (off_t)content->size) : 0;

    if (rc < 0)
        return ftruncate(fd, info->st_size) < 0 ? -errno : rc;
    return file_write_all(fd, content->data, content->size)
               ?: (ftruncate(fd, (off_t)content->size) < 0 ? -errno : 0);
}

static int write_over(int found, const struct buffer *content)
{
    cleanup_close int fd = file_reopen(found, O_RDWR | O_NONBLOCK);
    struct stat info;

    if (fd < 0 || fstat(fd, &info) < 0)
        return fd < 0 ? fd : -errno;
    /* A rename cannot serve a file with other names or another owner, or one that is a mount. */
    if (info.st_nlink == 1 && write_beside(fd, &info, content) == 0)
        return 0;
    return write_in_place(fd, &info, content);
}

static int run_write(char *const *words, struct error *err)
{
    cleanup(buffer_free) struct buffer content = {0};
    const int rc = file_read_fd(STDIN_FILENO, BUILTIN_FILE_MAX, &content);

    if (rc < 0 || content.size != strtoull(words[1], NULL, 10))
        return explain(rc ?: -ENODATA, "write", words[0], err);

    cleanup_close int fd = tree_stream_open_regular(AT_FDCWD, words[0], 0);
    if (fd == -ENOENT)
        return explain(write_new(words[0], &content), "write", words[0], err);
    return explain(fd < 0 ? fd : write_over(fd, &content), "write", words[0], err);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int list(int directory, const char *prefix, unsigned levels, struct strings *lines)
{
    cleanup(strings_free) struct strings names = {0};
    int rc = tree_list(directory, ".", &names);

    if (names.count > 0)
        qsort(names.items, names.count, sizeof(*names.items), compare_names);
    for (size_t i = 0; rc == 0 && i < names.count && lines->count <= BUILTIN_LIST_MAX; i++) {
        const char *name = names.items[i];

        if (name[0] == '.' || strcmp(name, "node_modules") == 0)
            continue;

        cleanup_close int below = tree_stream_open_directory(directory, name, O_NOFOLLOW);
        rc = strings_addf(lines, "%s%s%s", prefix, name, below >= 0 ? "/" : "");
        /* A directory that cannot be read is shown without its entries. */
        if (rc == 0 && below >= 0 && levels > 1 &&
            list(below, lines->items[lines->count - 1], levels - 1, lines) == -ENOMEM)
            rc = -ENOMEM;
    }
    return rc;
}

static int run_list(char *const *words, struct error *err)
{
    cleanup(strings_free) struct strings lines = {0};
    cleanup(buffer_free) struct buffer text = {0};
    cleanup_close int fd = tree_stream_open_directory(AT_FDCWD, words[0], 0);
    int rc = fd < 0 ? fd : list(fd, "", 2, &lines);

    for (size_t i = 0; i < lines.count; i++) {
        text_add_printable(&text, lines.items[i]);
        buffer_puts(&text, "\n");
    }
    if (rc == 0)
        rc = text.failed ? -ENOMEM : file_write_all(STDOUT_FILENO, text.data, text.size);
    return explain(rc, "list", words[0], err);
}

static int run_unlink(char *const *words, struct error *err)
{
    return explain(unlink(words[0]) < 0 ? -errno : 0, "remove", words[0], err);
}

static int run_pack(char *const *words, struct error *err)
{
    size_t left_out = 0;
    const int rc = tree_stream_pack(STDOUT_FILENO, words[0], words[1] != NULL, &left_out, err);

    if (rc == 0 && left_out > 0)
        dprintf(STDERR_FILENO, TREE_STREAM_LEFT_OUT, left_out);
    return rc;
}

static int run_unpack(char *const *words, struct error *err)
{
    return tree_stream_unpack(STDIN_FILENO, words[0], words[1], 0, err);
}

static int dispatch(char *const *argv, struct error *err)
{
    static const struct {
        const char *name;
        size_t words; /* at least */
        int (*run)(char *const *words, struct error *err);
    } builtins[] = {
        {"read", 1, run_read},           {"write", 2, run_write},
        {"list", 1, run_list},           {"pack", 1, run_pack},
        {"unpack", 2, run_unpack},       {"get", 1, builtin_get},
        {"put", 1, builtin_put},         {"stat", 1, builtin_stat},
        {"entries", 2, builtin_entries}, {"mkdir", 1, builtin_mkdir},
        {"move", 2, builtin_move},       {"remove", 1, builtin_remove},
        {"watch", 1, builtin_watch},     {"connect", 1, builtin_connect},
        {"unlink", 1, run_unlink},
    };
    size_t count = 0;

    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || close_range(3, ~0U, 0) < 0)
        return error_errno(err, "cannot hide from the session");
    while (argv[count])
        count++;
    for (size_t i = 0; i < ARRAY_SIZE(builtins); i++)
        if (count > builtins[i].words && strcmp(argv[0], builtins[i].name) == 0)
            return builtins[i].run(argv + 1, err);
    return error_set(err, EINVAL, "no built-in takes these words");
}

int builtin_run(char *const *argv)
{
    struct error err;
    const int rc = dispatch(argv, &err);

    if (rc < 0)
        file_write_all(STDERR_FILENO, err.text, strlen(err.text));
    return -rc;
}
