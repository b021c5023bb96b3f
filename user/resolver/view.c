#include "resolver/view.h"

#include "base/apart.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/replace.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <netdb.h>
#include <resolv.h>
#include <string.h>
#include <sys/param.h>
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

/* Sends the list, and then its domains. */
static int send_search(void *text, struct buffer *out, struct error *err)
{
    cleanup_free char *copy = strdup(text);
    cleanup(search_free) struct search_list search = {0};

    if (!copy || search_parse(copy, &search) < 0)
        return error_memory(err);
    if (search.domains.count > VIEW_MAX_DOMAINS)
        return error_set(err, E2BIG,
                         "the target's %s has more than %d search domains, which is the limit",
                         _PATH_RESCONF, VIEW_MAX_DOMAINS);
    buffer_add(out, &search, sizeof(search));
    for (size_t i = 0; i < search.domains.count; i++)
        buffer_add(out, search.domains.items[i], strlen(search.domains.items[i]) + 1);
    return 0;
}

/* The target wrote the text, so root does not parse it. */
static int parse_search(const struct buffer *text, struct search_list *out, struct error *err)
{
    cleanup(buffer_free) struct buffer answer = {0};

    if (text->size == 0)
        return search_parse(NULL, out);

    const int rc = apart_run(NULL, send_search, text->data, &answer, err);
    if (rc != 0 || answer.size < sizeof(*out))
        return rc < 0 ? rc : error_set(err, EPROTO, "cannot read the target's " _PATH_RESCONF);
    memcpy(out, answer.data, sizeof(*out));
    out->domains = (struct strings){0};
    out->server_count = MIN(out->server_count, SEARCH_MAX_SERVERS);
    for (size_t at = sizeof(*out); at < answer.size; at += strlen(answer.data + at) + 1)
        if (out->domains.count < VIEW_MAX_DOMAINS &&
            strings_add(&out->domains, answer.data + at) < 0)
            return error_memory(err);
    return 0;
}

int view_capture(const struct site *site, int live, struct view *out, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};

    *out = (struct view){.site = site};
    const int rc = capture(site, live, _PATH_RESCONF, &text, err)
                       ?: capture(site, live, _PATH_HOSTS, &out->hosts, err);
    return rc ?: parse_search(&text, &out->search, err);
}

int view_change(struct view *view, int live, const char *path, const struct buffer *text)
{
    const bool is_hosts = strcmp(path, _PATH_HOSTS) == 0;
    cleanup(view_free) struct view next = {0};

    if (is_hosts)
        buffer_add(&next.hosts, buffer_text(text), text->size);

    int rc = next.hosts.failed ? -ENOMEM : 0;
    if (!is_hosts)
        rc = parse_search(text, &next.search, &(struct error){0});
    rc = rc ?: replace_bytes(live, basename(path), 0600, buffer_text(text), text->size);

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

static int send_host(void *out, const char *name, const struct address *address)
{
    buffer_add(out, address, sizeof(*address));
    buffer_add(out, name, strlen(name) + 1);
    return 0;
}

static int send_hosts(void *view, struct buffer *out, struct error *err)
{
    cleanup_fclose FILE *file = view_open_hosts(view);

    (void)err;
    return hosts_each(file, send_host, out);
}

int view_each_host(const struct view *view, hosts_visitor *visit, void *context, struct error *err)
{
    cleanup(buffer_free) struct buffer list = {0};
    struct address address;
    int rc = !view->site        ? send_hosts((void *)view, &list, err)
             : view->hosts.size ? apart_run(NULL, send_hosts, (void *)view, &list, err)
                                : 0;

    for (size_t at = 0; rc >= 0 && at + sizeof(address) < list.size;) {
        const char *name = list.data + at + sizeof(address);

        memcpy(&address, list.data + at, sizeof(address));
        at += sizeof(address) + strlen(name) + 1;
        rc = strlen(name) < NS_MAXCDNAME ? visit(context, name, &address) : 0;
    }
    return rc < 0 ? rc : 0;
}

void view_free(struct view *view)
{
    search_free(&view->search);
    buffer_free(&view->hosts);
}
