#include "attach/inject_trust.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/ramfs.h"
#include "config/config.h"
#include "walls/brokering.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    BUNDLE_BYTES_MAX = 4 << 20
};

/* Root reads it and everyone gets the copy, so it must be a plain file that anyone may read. The
 * files of /proc, which can block, have no size. Anything else adds nothing to `out`. */
static int read_bundle(int point, struct buffer *out)
{
    struct stat status;

    if (fstat(point, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode) || !(status.st_mode & S_IROTH) || status.st_size == 0)
        return 0;

    cleanup_close int fd = file_reopen(point, O_RDONLY | O_NONBLOCK);
    return fd < 0 ? fd : file_read_fd(fd, BUNDLE_BYTES_MAX, out);
}

static int put(int directory, const char *name, const struct buffer *roots, const char *authority,
               struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};

    buffer_add(&text, buffer_text(roots), roots->size);
    buffer_printf(&text, "%s%s", roots->size && roots->data[roots->size - 1] != '\n' ? "\n" : "",
                  authority);

    int rc = text.failed ? -ENOMEM : file_create(directory, name, 0444, text.data, text.size);
    if (rc == 0 && fchmodat(directory, name, 0444, 0) < 0)
        rc = -errno;
    return rc < 0 ? error_code(err, rc, "cannot write " BROKERING_DIRECTORY "/%s", name) : 0;
}

/* Returns 1 if the target has a bundle of its own at `path`, which the file `name` then covers. */
static int extend(const struct injection *injection, const struct ramfs *files, const char *path,
                  const char *name, const char *authority, struct error *err)
{
    cleanup(buffer_free) struct buffer roots = {0};
    cleanup_close int point = site_open_file(injection->site, path, O_PATH);
    int rc = point < 0 ? 0 : read_bundle(point, &roots);

    if (rc < 0)
        return error_code(err, rc, "cannot read the container's %s", path);
    /* Several of the paths are often links to one file. */
    if (roots.size == 0 || strstr(roots.data, authority))
        return 0;
    rc = put(files->writable, name, &roots, authority, err);
    if (rc < 0)
        return rc;

    cleanup_close int file = file_open(files->read_only, name, O_PATH | O_NOFOLLOW, 0);
    if (file < 0)
        return error_code(err, file, "cannot open " BROKERING_DIRECTORY "/%s", name);
    return inject_file(injection, file, path, point, err) ?: 1;
}

static int inject(struct injection *injection, const char *authority, struct error *err)
{
    cleanup(ramfs_close) struct ramfs files = {-1, -1};
    cleanup(buffer_free) struct buffer roots = {0};
    char name[32] = BROKERING_BUNDLE;
    int found = 0;
    int rc = ramfs_open(&files, err)
                 ?: put(files.writable, BROKERING_ADDED, &roots, authority, err)
                 ?: inject_directory(injection, files.read_only, BROKERING_DIRECTORY, err);

    for (const char *const *path = config_system_bundles; rc >= 0 && *path; path++)
        if ((rc = extend(injection, &files, *path, name, authority, err)) > 0)
            snprintf(name, sizeof(name), "bundle-%d.pem", ++found + 1);
    if (rc < 0 || found)
        return rc < 0 ? rc : 0;
    /* The variables name the bundle, so there must be one. */
    return config_read_system_roots(&roots, err)
               ?: put(files.writable, name, &roots, authority, err);
}

int inject_trust(struct injection *injection, const struct broker *broker, struct error *err)
{
    cleanup(buffer_free) struct buffer added = {0};

    return brokering_read_added(broker, NULL, &added, err) ?: inject(injection, added.data, err);
}
