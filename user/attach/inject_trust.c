#include "attach/inject_trust.h"

#include "base/apart.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/ramfs.h"
#include "config/config.h"
#include "config/keystore.h"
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

static int put_bytes(int directory, const char *name, const struct buffer *bytes, struct error *err)
{
    int rc = bytes->failed ? -ENOMEM : file_create(directory, name, 0444, bytes->data, bytes->size);

    if (rc == 0 && fchmodat(directory, name, 0444, 0) < 0)
        rc = -errno;
    return rc < 0 ? error_code(err, rc, "cannot write " BROKERING_DIRECTORY "/%s", name) : 0;
}

static int put(int directory, const char *name, const struct buffer *roots, const char *authority,
               struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};

    buffer_add(&text, buffer_text(roots), roots->size);
    buffer_printf(&text, "%s%s", roots->size && roots->data[roots->size - 1] != '\n' ? "\n" : "",
                  authority);
    return put_bytes(directory, name, &text, err);
}

/* Covers the target's `path`, which is open as `point`, with the file `name`. */
static int cover(const struct injection *injection, const struct ramfs *files, const char *name,
                 const char *path, int point, struct error *err)
{
    cleanup_close int file = file_open(files->read_only, name, O_PATH | O_NOFOLLOW, 0);

    if (file < 0)
        return error_code(err, file, "cannot open " BROKERING_DIRECTORY "/%s", name);
    return inject_file(injection, file, path, point, err);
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
    return rc ?: cover(injection, files, name, path, point, err) ?: 1;
}

/* A target's keystore, and the bundle that it is to hold too. */
struct merge {
    struct buffer old;
    struct buffer bundle;
};

static void merge_free(struct merge *merge)
{
    buffer_free(&merge->old);
    buffer_free(&merge->bundle);
}

static int run_merge(void *context, struct buffer *out, struct error *err)
{
    const struct merge *merge = context;

    buffer_add(out, merge->old.data, merge->old.size);
    return keystore_extend(out, buffer_text(&merge->bundle)) < 0 ? error_memory(err) : 0;
}

static int extend_java(const struct injection *injection, const struct ramfs *files, size_t index,
                       struct error *err)
{
    const char *path = keystore_places[index];
    cleanup(merge_free) struct merge merge = {0};
    cleanup(buffer_free) struct buffer merged = {0};
    cleanup_close int point = site_open_file(injection->site, path, O_PATH);
    char name[32];
    int rc = point < 0 ? 0 : read_bundle(point, &merge.old);

    if (rc == 0 && merge.old.size > 0)
        rc = file_read(files->read_only, BROKERING_BUNDLE, SIZE_MAX / 2, &merge.bundle);
    if (rc < 0)
        return error_code(err, rc, "cannot read the container's %s", path);
    if (merge.old.size == 0 || (rc = apart_run(NULL, run_merge, &merge, &merged, err)) < 0)
        return rc;
    /* It is a link to a store that is covered already. */
    if (merged.size == merge.old.size && memcmp(merged.data, merge.old.data, merged.size) == 0)
        return 0;
    snprintf(name, sizeof(name), "java-%zu.jks", index + 1);
    rc = put_bytes(files->writable, name, &merged, err);
    return rc ?: cover(injection, files, name, path, point, err);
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
    /* The variables name the bundle, so there must be one. */
    if (rc >= 0 && !found)
        rc = config_read_system_roots(&roots, err)
                 ?: put(files.writable, name, &roots, authority, err);
    for (size_t i = 0; rc >= 0 && keystore_places[i]; i++)
        rc = extend_java(injection, &files, i, err);
    return rc < 0 ? rc : 0;
}

int inject_trust(struct injection *injection, const struct broker *broker, struct error *err)
{
    cleanup(buffer_free) struct buffer added = {0};

    return brokering_read_added(broker, NULL, &added, err) ?: inject(injection, added.data, err);
}
