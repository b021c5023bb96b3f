#include "workspace/changes.h"

#include "base/cleanup.h"
#include "workspace/beneath.h"
#include "workspace/index.h"
#include "workspace/workspace.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

struct file_name {
    char text[32];
};

static struct file_name name_of(const struct changes *changes, const char *ending)
{
    struct file_name name;

    snprintf(name.text, sizeof(name.text), "%s.%s", root_name(changes->kind), ending);
    return name;
}

static FILE *open_stream(int directory, const char *name, int flags)
{
    cleanup_close int fd = openat(directory, name, flags | O_CLOEXEC, 0600);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, flags == O_RDONLY ? "r" : "w");

    if (stream)
        take_fd(&fd);
    return stream;
}

int changes_open_pack(int directory, struct changes *changes)
{
    closep(&changes->pack);
    changes->pack = openat(directory, name_of(changes, "pack").text,
                           O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    return changes->pack < 0 ? -errno : 0;
}

static int read_applied(int directory, struct changes *changes)
{
    cleanup(buffer_free) struct buffer marks = {0};
    const int rc = file_read(directory, name_of(changes, "applied").text, changes->count, &marks);

    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    for (size_t i = 0; i < marks.size; i++)
        changes->items[i].applied = marks.data[i] == '1';
    return marks.size == changes->count ? 0 : -EBADMSG;
}

static int read_root(int directory, struct changes *changes, struct error *err)
{
    const struct file_name name = name_of(changes, "index");
    cleanup_fclose FILE *index = open_stream(directory, name.text, O_RDONLY);

    if (!index && errno == ENOENT)
        return changes->kind == ROOT_WORKSPACE ? error_set(err, EBADMSG, "no %s", name.text) : 0;
    if (!index)
        return error_errno(err, "%s", name.text);

    int rc = index_read(index, changes, err);
    if (rc < 0)
        return error_wrap(err, rc, "%s", name.text);
    changes->pack = openat(directory, name_of(changes, "pack").text, O_RDONLY | O_CLOEXEC);
    if (changes->pack < 0)
        return error_errno(err, "%s", name_of(changes, "pack").text);
    rc = read_applied(directory, changes);
    return rc < 0 ? error_code(err, rc, "%s", name_of(changes, "applied").text) : 0;
}

int changes_open(int kept, bool writing, struct change_set *set, struct error *err)
{
    set->directory = openat(kept, CHANGES_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (set->directory < 0 && errno == ENOENT)
        return error_set(err, ENOENT, "that session left no changes");
    if (set->directory < 0 || (writing && flock(set->directory, LOCK_EX) < 0))
        return error_errno(err, "cannot open the session's changes");
    for (size_t i = 0; i < ROOT_COUNT; i++)
        if (read_root(set->directory, &set->roots[i], err) < 0)
            return error_wrap(err, -EBADMSG, "cannot read the session's changes");
    return 0;
}

void changes_close(struct change_set *set)
{
    for (struct changes *changes = set->roots; changes < set->roots + ROOT_COUNT; changes++) {
        for (size_t i = 0; i < changes->count; i++) {
            free(changes->items[i].path);
            free(changes->items[i].source);
        }
        free(changes->items);
        free(changes->root);
        closep(&changes->pack);
    }
    closep(&set->directory);
}

int workspace_path_of(int kept, char **path, struct error *err)
{
    cleanup(changes_close) struct change_set set = CHANGE_SET_NONE;
    const int rc = changes_open(kept, false, &set, err);

    *path = rc < 0 ? NULL : take_pointer(&set.roots[ROOT_WORKSPACE].root);
    return rc;
}

static int replace(int directory, const struct changes *changes, const char *ending,
                   int (*fill)(FILE *, const struct changes *))
{
    const struct file_name draft = name_of(changes, "new");
    cleanup_fclose FILE *stream = open_stream(directory, draft.text, O_WRONLY | O_CREAT | O_TRUNC);
    const int rc = stream ? fill(stream, changes) : -errno;

    if (rc < 0)
        return rc;
    if (fflush(stream) != 0 || fsync(fileno(stream)) < 0 ||
        renameat(directory, draft.text, directory, name_of(changes, ending).text) < 0 ||
        fsync(directory) < 0)
        return -errno;
    return 0;
}

int changes_write_index(int directory, const struct changes *changes)
{
    return replace(directory, changes, "index", index_write);
}

static int write_marks(FILE *stream, const struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        if (fputc(changes->items[i].applied ? '1' : '0', stream) == EOF)
            return -errno;
    return 0;
}

int changes_write_applied(int directory, const struct changes *changes)
{
    return replace(directory, changes, "applied", write_marks);
}

struct version version_of(const struct stat *status)
{
    const uint16_t mode = status->st_mode & ACCESSPERMS;
    const uint64_t size = (uint64_t)status->st_size;
    const uint64_t time = beneath_time(status->st_ctim);

    switch (status->st_mode & S_IFMT) {
    case 0:
        return (struct version){.kind = VERSION_ABSENT};
    case S_IFREG:
        return (struct version){.kind = VERSION_FILE, .mode = mode, .size = size, .time = time};
    case S_IFLNK:
        return (struct version){.kind = VERSION_LINK, .size = size, .time = time};
    case S_IFDIR:
        return (struct version){.kind = VERSION_DIRECTORY, .mode = mode};
    default:
        return (struct version){.kind = VERSION_SPECIAL, .time = time};
    }
}

bool version_has_content(const struct version *version)
{
    return version->kind == VERSION_FILE || version->kind == VERSION_LINK;
}

int changes_open_content(const struct changes *changes, const struct change *change,
                         const struct version *version, int root, struct content *out)
{
    const char *path = version == &change->before ? change->path : change->source;

    if (version->packed) {
        content_open_packed(out, changes->pack, version->at, version->size);
        return 0;
    }

    const int rc = path && root >= 0 ? content_open(out, root, path) : -ESTALE;
    if (rc < 0)
        return beneath_is_missing(rc) ? -ESTALE : rc;

    const struct version now = version_of(&out->status);
    const bool same =
        now.kind == version->kind && now.size == version->size && now.time == version->time;
    return same ? 0 : -ESTALE;
}

size_t changes_seek(const struct changes *changes, const char *path)
{
    size_t low = 0;
    size_t high = changes->count;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (beneath_compare(changes->items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct change *changes_find(const struct changes *changes, const char *path, size_t size)
{
    char start[PATH_MAX];

    if (path_format(start, "%.*s", (int)size, path) < 0)
        return NULL;

    const size_t at = changes_seek(changes, start);
    const bool found = at < changes->count && strcmp(changes->items[at].path, start) == 0;
    return found ? &changes->items[at] : NULL;
}

struct change *changes_parent(const struct changes *changes, const struct change *change)
{
    const char *slash = strrchr(change->path, '/');

    return slash ? changes_find(changes, change->path, (size_t)(slash - change->path)) : NULL;
}

size_t changes_git_prefix(const char *path)
{
    const size_t size = strlen(".git");

    for (const char *name = path; (name = strcasestr(name, ".git")); name += size)
        if ((name == path || name[-1] == '/') && (name[size] == '\0' || name[size] == '/'))
            return (size_t)(name - path) + size;
    return 0;
}
