#include "resolver/view.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/replace.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <netdb.h>
#include <resolv.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/*
 * The target chooses where the path leads, and the keeper is still root. So refuse devices and
 * files of /proc: merely opening or reading one can have effects, or block for ever.
 */
int view_open_original(const struct site *site, const char *path, struct error *err)
{
    cleanup_close int place = site_open_file(site, path, O_PATH);
    struct statfs system;
    struct stat status;

    if (place == -ENOENT || place == -ENOTDIR)
        return -ENOENT;
    if (place < 0)
        return error_code(err, place, "cannot open the target's %s", path);
    if (fstat(place, &status) < 0 || fstatfs(place, &system) < 0)
        return error_errno(err, "cannot examine the target's %s", path);
    if (S_ISCHR(status.st_mode)) /* masked with /dev/null */
        return -ENOENT;
    if (!S_ISREG(status.st_mode) || system.f_type == PROC_SUPER_MAGIC)
        return error_set(err, EINVAL, "the target's %s is not an ordinary file; make it one", path);

    const int fd = file_reopen(place, O_RDONLY | O_NONBLOCK);
    return fd < 0 ? error_code(err, fd, "cannot read the target's %s", path) : fd;
}

static int read_original(const struct site *site, const char *path, struct buffer *out,
                         struct error *err)
{
    cleanup_close int fd = view_open_original(site, path, err);

    if (fd < 0)
        return fd == -ENOENT ? 0 : fd;

    const int rc = file_read_fd(fd, VIEW_MAX_FILE_SIZE, out);
    if (rc == -EFBIG)
        return error_set(err, EFBIG, "the target's %s is larger than 1 MiB, which is the limit",
                         path);
    return rc < 0 ? error_code(err, rc, "cannot read the target's %s", path) : 0;
}

static int read_copy(int live, const char *path, struct buffer *out)
{
    cleanup_close int kept = file_open_regular(live, basename(path));

    return kept < 0 ? kept : file_read_fd(kept, VIEW_MAX_FILE_SIZE, out);
}

bool view_has_copy(int live, const char *path, const struct buffer *text)
{
    cleanup(buffer_free) struct buffer copy = {0};

    return read_copy(live, path, &copy) == 0 && copy.size == text->size &&
           memcmp(buffer_text(&copy), buffer_text(text), copy.size) == 0;
}

static int capture(const struct site *site, int live, const char *path, struct buffer *out,
                   struct error *err)
{
    int rc = read_copy(live, path, out);

    if (rc == -ENOENT) {
        rc = read_original(site, path, out, err);
        if (rc < 0)
            return rc;
        rc = file_create(live, basename(path), 0600, out->data, out->size);
    }
    return rc < 0 ? error_code(err, rc, "cannot keep a copy of the target's %s", path) : 0;
}

int view_capture(const struct site *site, int live, struct view *out, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};

    *out = (struct view){.site = site};
    const int rc = capture(site, live, _PATH_RESCONF, &text, err)
                       ?: capture(site, live, _PATH_HOSTS, &out->hosts, err);
    if (rc < 0)
        return rc;
    if (search_parse(text.data, &out->search) < 0)
        return error_memory(err);
    if (out->search.domains.count > VIEW_MAX_DOMAINS)
        return error_set(err, E2BIG,
                         "the target's %s has more than %d search domains, which is the limit",
                         _PATH_RESCONF, VIEW_MAX_DOMAINS);
    return 0;
}

int view_change(struct view *view, int live, const char *path, const struct buffer *text)
{
    const bool is_hosts = strcmp(path, _PATH_HOSTS) == 0;
    cleanup(view_free) struct view next = {0};

    /* Parsing cuts up the text that it is given. */
    buffer_add(&next.hosts, buffer_text(text), text->size);
    if (next.hosts.failed || (!is_hosts && search_parse(next.hosts.data, &next.search) < 0))
        return -ENOMEM;
    if (next.search.domains.count > VIEW_MAX_DOMAINS)
        return -E2BIG;

    const int rc = replace_bytes(live, basename(path), 0600, buffer_text(text), text->size);
    const struct view before = *view;
    if (rc == 0 && is_hosts) {
        view->hosts = next.hosts;
        next.hosts = before.hosts;
    } else if (rc == 0) {
        view->search = next.search;
        next.search = before.search;
    }
    return rc;
}

FILE *view_open_hosts(const struct view *view)
{
    if (!view->site)
        return fopen(_PATH_HOSTS, "re");
    return view->hosts.size > 0 ? fmemopen(view->hosts.data, view->hosts.size, "r") : NULL;
}

void view_free(struct view *view)
{
    search_free(&view->search);
    buffer_free(&view->hosts);
}
