/* OCSF events in a file. It is opened anew for each batch, so logrotate need not signal anyone. */
#include "sink/sink.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* Root writes here, and a log directory often belongs to another user: hence no links. */
static int open_file(struct sink *sink, struct error *err)
{
    const char *path = sink->spec->path;
    char directory[PATH_MAX];
    struct stat status;
    char last = '\n';

    if (path_format(directory, "%.*s", (int)(strrchr(path, '/') - path), path) == 0)
        file_make_directories(AT_FDCWD, directory, 0750);
    sink->fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (sink->fd < 0 || fstat(sink->fd, &status) < 0)
        return error_errno(err, "cannot open %s", path);
    if (!S_ISREG(status.st_mode) || status.st_nlink > 1)
        return error_set(err, EINVAL, "%s is not a regular file with one name", path);
    /* A full disk or a kill may have left half a line. */
    if (status.st_size > 0 && pread(sink->fd, &last, 1, status.st_size - 1) == 1 && last != '\n')
        buffer_puts(&sink->pending, "\n");
    return 0;
}

static void render(const struct sink_line *line, struct buffer *out)
{
    sink_add_ocsf(out, line);
    buffer_puts(out, "\n");
}

static int add(struct sink *sink, const char *entry, size_t size, struct error *err)
{
    (void)err;
    buffer_add(&sink->pending, entry, size);
    return 0;
}

static int flush(struct sink *sink, struct error *err)
{
    const int rc = file_write_all(sink->fd, sink->pending.data, sink->pending.size);

    return rc < 0 ? error_code(err, rc, "cannot write %s", sink->spec->path) : 0;
}

/* A file that was rotated during the batch may have been compressed without it. */
static int commit(struct sink *sink, struct error *err)
{
    struct stat written;
    struct stat named;

    if (fdatasync(sink->fd) < 0 || fstat(sink->fd, &written) < 0)
        return error_errno(err, "cannot write %s", sink->spec->path);
    if (stat(sink->spec->path, &named) < 0 || named.st_ino != written.st_ino)
        return error_set(err, ESTALE, "%s was moved while it was written", sink->spec->path);
    return 0;
}

const struct sink_kind sink_file = {render, open_file, add, flush, commit, false};
