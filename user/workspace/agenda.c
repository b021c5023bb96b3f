#include "workspace/agenda.h"

#include "base/cleanup.h"
#include "workspace/beneath.h"
#include "workspace/gitindex.h"

#include <fcntl.h>
#include <string.h>

int agenda_open(struct agenda *agenda, struct changes *changes, int root, bool force)
{
    *agenda = (struct agenda){
        .changes = changes,
        .steps = calloc(changes->count + 1, sizeof(*agenda->steps)),
        .root = root,
        .force = force,
    };
    return agenda->steps ? 0 : -ENOMEM;
}

void agenda_free(struct agenda *agenda)
{
    free(agenda->steps);
    closep(&agenda->root);
}

static struct step *step_of(const struct agenda *agenda, const struct change *change)
{
    return &agenda->steps[change - agenda->changes->items];
}

void agenda_choose(struct agenda *agenda, size_t index)
{
    const struct change *change = &agenda->changes->items[index];

    agenda->steps[index].chosen = true;
    while (change->after.kind != VERSION_ABSENT &&
           (change = changes_parent(agenda->changes, change)) &&
           change->before.kind != VERSION_DIRECTORY && !step_of(agenda, change)->chosen)
        step_of(agenda, change)->chosen = true;
}

static int look(const struct agenda *agenda, const char *path, struct stat *status)
{
    const int rc = beneath_stat(agenda->root, path, status);

    if (rc < 0)
        *status = (struct stat){0};
    return beneath_is_missing(rc) ? 0 : rc;
}

static bool matches(const struct agenda *agenda, const struct change *change,
                    const struct version *wanted, const struct version *now)
{
    cleanup(content_close) struct content stored = CONTENT_NONE;
    cleanup(content_close) struct content actual = CONTENT_NONE;
    const bool is_before = wanted == &change->before;

    if (now->kind != wanted->kind || now->mode != wanted->mode)
        return false;
    if (now->kind == VERSION_ABSENT || now->kind == VERSION_DIRECTORY)
        return true;
    if (!wanted->packed)
        return is_before && now->size == wanted->size && now->time == wanted->time;
    content_open_packed(&stored, agenda->changes->pack, wanted->at, wanted->size);
    if (content_open(&actual, agenda->root, change->path) < 0)
        return false;
    if (is_before && gitindex_is_at(change->path, agenda->changes->kind == ROOT_REPOSITORY))
        return gitindex_equal(&actual, &stored);
    return content_equal(&actual, &stored);
}

/* Whether the host is as the session found it, or halfway from there. */
static bool is_untouched(const struct agenda *agenda, const struct change *change,
                         const struct version *now)
{
    const bool was_directory = change->before.kind == VERSION_DIRECTORY;
    const bool is_directory = change->after.kind == VERSION_DIRECTORY;

    if (was_directory != is_directory &&
        (now->kind == VERSION_ABSENT || now->kind == VERSION_DIRECTORY))
        return true;
    return !change->stale && matches(agenda, change, &change->before, now);
}

static int visit_doomed(void *context, struct beneath_directory *directory)
{
    const struct agenda *agenda = context;
    char path[PATH_MAX];

    for (size_t i = 0; i < directory->count; i++) {
        const struct change *change = NULL;

        if (beneath_join(path, directory->path, directory->entries[i].name) == 0)
            change = changes_find(agenda->changes, path, strlen(path));
        if (!change || !step_of(agenda, change)->chosen)
            return -ENOTEMPTY;
        directory->entries[i].enter = true;
    }
    return directory->fd < 0 ? directory->fd : 0;
}

static bool is_mine(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && (status.st_uid == geteuid() || geteuid() == 0);
}

/* A directory of one's own can be made writable for a moment. */
static const char *parent_obstacle(const struct agenda *agenda, const struct change *change)
{
    const struct change *above = changes_parent(agenda->changes, change);
    const char *name;

    if (above && above->after.kind == VERSION_DIRECTORY && step_of(agenda, above)->pending &&
        !S_ISDIR(step_of(agenda, above)->found.mode))
        return NULL;

    cleanup_close int parent = beneath_open_parent(agenda->root, change->path, &name);
    if (parent < 0)
        return "its directory is gone from the host, or is a link now";
    if (!is_mine(parent) && faccessat(parent, ".", W_OK | X_OK, AT_EACCESS) < 0)
        return "its directory is not writable";
    return NULL;
}

static const char *obstacle(struct agenda *agenda, const struct change *change)
{
    struct step *step = step_of(agenda, change);
    struct stat status;
    const int rc = look(agenda, change->path, &status);
    const struct version now = version_of(&status);

    if (rc < 0)
        return rc == -EXDEV ? "it lies on another mount" : strerror(-rc);
    step->found.mode = status.st_mode;
    step->found.uid = status.st_uid;
    step->found.gid = status.st_gid;
    step->found.ctime = now.time;
    if (matches(agenda, change, &change->after, &now))
        return NULL;
    step->pending = true;
    step->forced = !is_untouched(agenda, change, &now);
    if (step->forced && !agenda->force)
        return change->stale ? "changed on the host while the session ran"
               : change->before.kind == VERSION_ABSENT
                   ? "the host has something else there"
                   : "changed on the host since the session ended";
    if (version_has_content(&change->after) && !change->after.packed)
        return "it was moved, and its original has changed on the host or cannot be read";
    if (now.kind == VERSION_DIRECTORY && version_has_content(&change->after) &&
        beneath_walk(agenda->root, change->path, 0, visit_doomed, agenda) < 0)
        return "it replaces a directory that holds files which are to stay";
    if (now.kind == VERSION_DIRECTORY && change->after.kind == VERSION_DIRECTORY)
        return status.st_uid == geteuid() || geteuid() == 0 ? NULL : "it belongs to another user";
    return parent_obstacle(agenda, change);
}

static int add_conflict(const struct agenda *agenda, const struct change *change,
                        const char *reason, struct strings *conflicts)
{
    const bool outside = agenda->changes->kind != ROOT_WORKSPACE;

    return strings_addf(conflicts, "%s%s%s: %s", outside ? agenda->changes->root : "",
                        outside ? "/" : "", change->path, reason);
}

int agenda_check(struct agenda *agenda, struct strings *conflicts)
{
    for (size_t i = 0; i < agenda->changes->count; i++) {
        const struct change *change = &agenda->changes->items[i];
        const char *reason = agenda->steps[i].chosen ? obstacle(agenda, change) : NULL;

        if (reason && add_conflict(agenda, change, reason, conflicts) < 0)
            return -ENOMEM;
    }
    return 0;
}

int agenda_recheck(const struct agenda *agenda, struct strings *conflicts)
{
    for (size_t i = 0; i < agenda->changes->count; i++) {
        const struct change *change = &agenda->changes->items[i];
        const struct step *step = &agenda->steps[i];
        struct stat status;

        if (!step->pending ||
            (look(agenda, change->path, &status) == 0 && status.st_mode == step->found.mode &&
             version_of(&status).time == step->found.ctime))
            continue;
        if (add_conflict(agenda, change, "changed on the host just now", conflicts) < 0)
            return -ENOMEM;
    }
    return 0;
}
