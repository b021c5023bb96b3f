#include "api/program/registry.h"

#include "api/message.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/tree.h"
#include "store/store.h"

#include <fcntl.h>
#include <string.h>

int registry_open(struct server *server, struct error *err)
{
    static const char *const parts[] = {REGISTRY_SANDBOXES, REGISTRY_SNAPSHOTS, REGISTRY_COMMANDS,
                                        REGISTRY_WORKSPACES};
    int rc = file_make_directories(AT_FDCWD, server->state_path, 0700);
    char *real = rc < 0 ? NULL : realpath(server->state_path, NULL);
    struct stat status;

    server->state = real ? file_open(AT_FDCWD, real, O_RDONLY | O_DIRECTORY, 0) : rc ?: -errno;
    server->state_path = real ?: server->state_path;
    if (server->state < 0)
        return error_code(err, server->state, "cannot make %s", server->state_path);
    if (fstat(server->state, &status) < 0 || status.st_uid != getuid() || (status.st_mode & 022))
        return error_set(err, EPERM, "%s must be yours, and closed to others' writes", real);
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(parts); i++)
        rc = file_make_directories(server->state, parts[i], 0700);

    /* It stays open, and no child inherits this kind of lock. */
    const int lock = openat(server->state, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (rc < 0 || lock < 0)
        return error_code(err, rc ?: -errno, "cannot write in %s", real);
    return lock_as_process(lock, false) < 0
               ? error_set(err, EBUSY, "another server uses %s; give this one its own --state",
                           real)
               : 0;
}

static bool is_id(void *context, const struct dirent *entry)
{
    (void)context;
    return store_is_id(entry->d_name);
}

int registry_list(const struct server *server, const char *kind, struct strings *ids)
{
    return tree_list_some(server->state, kind, is_id, NULL, ids);
}

static const char *path_of(const char *kind, const char *id, char out[PATH_MAX])
{
    path_format(out, "%s/%s", kind, id);
    return out;
}

json_t *registry_load(const struct server *server, const char *kind, const char *id)
{
    cleanup(buffer_free) struct buffer text = {0};
    char path[PATH_MAX];
    struct stat status;
    cleanup_close int fd =
        store_is_id(id) ? file_open_regular(server->state, path_of(kind, id, path)) : -1;

    if (fd < 0 || fstat(fd, &status) < 0 || file_read_fd(fd, INT_MAX, &text) < 0)
        return NULL;

    cleanup(json_decrefp) json_t *entry = json_loadb(buffer_text(&text), text.size, 0, NULL);
    if (json_integer_value(json_object_get(entry, "v")) != REGISTRY_VERSION ||
        json_object_set_new(entry, "end", json_integer(status.st_mtime)) < 0)
        return NULL;
    return json_incref(entry);
}

json_t *registry_find(const struct server *server, const char *kind, const char *public_id)
{
    char id[SESSION_ID_SIZE];

    snprintf(id, sizeof(id), "%s", public_id);

    cleanup(json_decrefp) json_t *entry = registry_load(server, kind, id);
    return server_secrets_match(public_id, api_text(entry, "id")) ? json_incref(entry) : NULL;
}

static int set_time(const struct server *server, const char *path, time_t end)
{
    return utimensat(server->state, path, (struct timespec[]){{0, UTIME_OMIT}, {end, 0}}, 0) < 0
               ? -errno
               : 0;
}

int registry_store(const struct server *server, const char *kind, const json_t *entry,
                   struct error *err)
{
    cleanup(json_decrefp) json_t *stored = json_copy((json_t *)entry);
    char path[PATH_MAX];
    char draft[PATH_MAX];

    json_object_del(stored, "end");
    path_of(kind, api_text(entry, "session"), path);
    path_format(draft, "%s.%d", path, getpid());
    unlinkat(server->state, draft, 0);

    cleanup_free char *text = json_dumps(stored, JSON_COMPACT);
    int rc = text ? file_create(server->state, draft, 0600, text, strlen(text)) : -ENOMEM;
    rc = rc ?: set_time(server, draft, json_integer_value(json_object_get(entry, "end")));
    if (rc == 0 && renameat(server->state, draft, server->state, path) == 0)
        return 0;
    error_code(err, rc ?: -errno, "cannot write %s/%s", server->state_path, path);
    unlinkat(server->state, draft, 0);
    return -EIO;
}

int registry_set_end(const struct server *server, const char *id, time_t end, struct error *err)
{
    char path[PATH_MAX];
    const int rc = set_time(server, path_of(REGISTRY_SANDBOXES, id, path), end);

    return rc < 0 ? error_code(err, rc, "cannot set the sandbox's end") : 0;
}

bool registry_remove(const struct server *server, const char *kind, const char *id)
{
    char path[PATH_MAX];

    tree_remove(server->state, path_of(REGISTRY_COMMANDS, id, path));
    return unlinkat(server->state, path_of(kind, id, path), 0) == 0;
}
