#include "workspace/commit.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/tree.h"
#include "workspace/beneath.h"

#include <fcntl.h>
#include <string.h>

/* A directory to add to or remove from. If it is read-only and ours, it is writable meanwhile. */
struct parent {
    int fd;
    const char *name; /* of the entry in it */
    mode_t restore;   /* or 0 */
};

/* fchmod() takes no O_PATH descriptor, and a directory without rights gives no other. */
static int change_mode(int fd, mode_t mode)
{
    char link[32];

    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    return chmod(link, mode & ALLPERMS) < 0 ? -errno : 0;
}

static struct parent parent_open(int root, const char *path)
{
    const mode_t needed = S_IWUSR | S_IXUSR;
    struct parent parent = {0};
    struct stat status;

    parent.fd = beneath_open_parent(root, path, &parent.name);
    if (parent.fd >= 0 && fstat(parent.fd, &status) == 0 && (status.st_mode & needed) != needed &&
        change_mode(parent.fd, status.st_mode | needed) == 0)
        parent.restore = status.st_mode;
    return parent;
}

static void parent_close(struct parent *parent)
{
    if (parent->restore)
        change_mode(parent->fd, parent->restore);
    closep(&parent->fd);
}

struct staged_name {
    char text[24];
};

static struct staged_name staged_name(size_t index)
{
    struct staged_name name;

    snprintf(name.text, sizeof(name.text), "%zu", index);
    return name;
}

int commit_clear(const struct agenda *agenda)
{
    struct stat status;

    if (beneath_stat(agenda->root, CHANGES_STAGE, &status) == -ENOENT)
        return 0;

    cleanup(parent_close) struct parent top = parent_open(agenda->root, CHANGES_STAGE);
    return top.fd < 0 ? top.fd : tree_remove(top.fd, top.name);
}

static int make_stage(const struct agenda *agenda)
{
    cleanup(parent_close) struct parent top = parent_open(agenda->root, CHANGES_STAGE);

    if (top.fd < 0 || mkdirat(top.fd, top.name, 0700) < 0)
        return top.fd < 0 ? top.fd : -errno;
    return beneath_open(top.fd, top.name, O_RDONLY | O_DIRECTORY);
}

static int stage_link(struct content *content, int stage, const char *name)
{
    cleanup(buffer_free) struct buffer target = {0};
    const int rc = content_load(content, PATH_MAX, &target);

    return rc == 0 && symlinkat(buffer_text(&target), stage, name) < 0 ? -errno : rc;
}

static int stage_file(struct content *content, int stage, const char *name, mode_t mode,
                      const struct step *step)
{
    cleanup_close int fd = openat(stage, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const int rc = fd < 0 ? -errno : content_write(content, fd);

    if (rc < 0)
        return rc;
    /* A replaced file keeps its owner and group, where our rights go that far. */
    if (S_ISREG(step->found.mode) && fchown(fd, step->found.uid, step->found.gid) < 0 &&
        fchown(fd, (uid_t)-1, step->found.gid) < 0 && errno != EPERM && errno != EINVAL)
        return -errno;
    return fchmod(fd, mode) < 0 ? -errno : 0;
}

static int stage_one(const struct agenda *agenda, int stage, size_t index, uint64_t time)
{
    const struct version *after = &agenda->changes->items[index].after;
    const struct timespec stamp = {(time_t)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND)};
    const struct staged_name name = staged_name(index);
    struct content content = CONTENT_NONE;

    content_open_packed(&content, agenda->changes->pack, after->at, after->size);

    const int rc = after->kind == VERSION_LINK
                       ? stage_link(&content, stage, name.text)
                       : stage_file(&content, stage, name.text, after->mode, &agenda->steps[index]);
    if (rc == 0 &&
        utimensat(stage, name.text, (struct timespec[]){stamp, stamp}, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    return rc;
}

/* By time, and hard links next to each other. */
static int compare_staged(const void *first, const void *second, void *items)
{
    const struct version *a = &((struct change *)items)[*(const size_t *)first].after;
    const struct version *b = &((struct change *)items)[*(const size_t *)second].after;

    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->at > b->at) - (a->at < b->at);
}

static int stage_all(const struct agenda *agenda, int stage, const size_t *order, size_t count,
                     enum commit_times times, struct error *err)
{
    const struct change *items = agenda->changes->items;
    uint64_t now = clock_wall();

    for (size_t i = 0; i < count; i++) {
        const struct version *after = &items[order[i]].after;
        const struct version *previous = i > 0 ? &items[order[i - 1]].after : NULL;

        if (previous && previous->at == after->at &&
            linkat(stage, staged_name(order[i - 1]).text, stage, staged_name(order[i]).text, 0) ==
                0)
            continue;
        now += previous && previous->time != after->time;

        const int rc =
            stage_one(agenda, stage, order[i], times == COMMIT_TIMES_KEPT ? after->time : now);
        if (rc < 0)
            return error_code(err, rc, "cannot write %.512s", items[order[i]].path);
    }
    return syncfs(stage) < 0 ? error_errno(err, "cannot write to %s", agenda->changes->root) : 0;
}

int commit_stage(const struct agenda *agenda, enum commit_times times, struct error *err)
{
    cleanup_free size_t *order = calloc(agenda->changes->count + 1, sizeof(*order));
    size_t count = 0;

    if (!order)
        return error_memory(err);
    for (size_t i = 0; i < agenda->changes->count; i++)
        if (agenda->steps[i].pending && version_has_content(&agenda->changes->items[i].after))
            order[count++] = i;
    if (count == 0)
        return 0;
    qsort_r(order, count, sizeof(*order), compare_staged, agenda->changes->items);

    const int rc = commit_clear(agenda);
    cleanup_close int stage = rc < 0 ? rc : make_stage(agenda);
    if (stage < 0)
        return error_code(err, stage, "cannot make %s/" CHANGES_STAGE, agenda->changes->root);
    return stage_all(agenda, stage, order, count, times, err);
}

/* Removes what a rename cannot replace. */
static int clear_way(const struct agenda *agenda, int stage, size_t index)
{
    const struct change *change = &agenda->changes->items[index];
    const mode_t found = agenda->steps[index].found.mode;
    const bool deleted = change->after.kind == VERSION_ABSENT;

    (void)stage;
    if (found == 0 || (!deleted && S_ISDIR(found) == (change->after.kind == VERSION_DIRECTORY)))
        return 0;

    cleanup(parent_close) struct parent parent = parent_open(agenda->root, change->path);
    if (parent.fd < 0)
        return parent.fd;
    if (unlinkat(parent.fd, parent.name, S_ISDIR(found) ? AT_REMOVEDIR : 0) == 0)
        return 0;
    /* A directory stays for the sake of files that are hidden, held back or new on the host. */
    return deleted && (errno == ENOTEMPTY || errno == EEXIST) ? 0 : -errno;
}

static int put_in_place(const struct agenda *agenda, int stage, size_t index)
{
    const struct change *change = &agenda->changes->items[index];
    const bool is_directory = change->after.kind == VERSION_DIRECTORY;

    if (change->after.kind == VERSION_ABSENT ||
        (is_directory && S_ISDIR(agenda->steps[index].found.mode)))
        return 0;

    cleanup(parent_close) struct parent parent = parent_open(agenda->root, change->path);
    if (parent.fd < 0)
        return parent.fd;
    if (is_directory)
        return mkdirat(parent.fd, parent.name, 0700) < 0 ? -errno : 0;
    return renameat(stage, staged_name(index).text, parent.fd, parent.name) < 0 ? -errno : 0;
}

static int set_directory_mode(const struct agenda *agenda, int stage, size_t index)
{
    const struct change *change = &agenda->changes->items[index];
    struct stat status;

    (void)stage;
    if (change->after.kind != VERSION_DIRECTORY)
        return 0;

    cleanup_close int fd = beneath_open(agenda->root, change->path, O_PATH | O_DIRECTORY);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : -errno;
    return change_mode(fd, (status.st_mode & (S_ISGID | S_ISVTX)) | change->after.mode);
}

int commit_place(const struct agenda *agenda, struct error *err)
{
    static const struct {
        int (*run)(const struct agenda *agenda, int stage, size_t index);
        bool deepest_first;
    } passes[] = {{clear_way, true}, {put_in_place, false}, {set_directory_mode, true}};
    cleanup_close int stage = beneath_open(agenda->root, CHANGES_STAGE, O_PATH | O_DIRECTORY);
    const size_t count = agenda->changes->count;

    for (size_t pass = 0; pass < ARRAY_SIZE(passes); pass++) {
        for (size_t i = 0; i < count; i++) {
            const size_t index = passes[pass].deepest_first ? count - 1 - i : i;
            const int rc =
                agenda->steps[index].pending ? passes[pass].run(agenda, stage, index) : 0;
            if (rc < 0)
                return error_code(err, rc, "cannot change %.512s",
                                  agenda->changes->items[index].path);
        }
    }

    int rc = commit_clear(agenda);
    if (rc == 0 && syncfs(agenda->root) < 0)
        rc = -errno;
    return rc < 0 ? error_code(err, rc, "cannot finish writing to %s", agenda->changes->root) : 0;
}
