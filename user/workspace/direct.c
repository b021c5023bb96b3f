#include "workspace/direct.h"

#include "base/cleanup.h"
#include "protocol/place.h"
#include "workspace/beneath.h"
#include "workspace/held.h"

#include <fcntl.h>
#include <string.h>

/* Only what is there, and is no link, can be mounted on. */
static int add_mountable(int root, const struct strings *paths, struct strings *out)
{
    struct stat status;

    for (size_t i = 0; i < paths->count; i++) {
        const int rc = beneath_stat(root, paths->items[i], &status);
        if (beneath_is_missing(rc) || (rc == 0 && S_ISLNK(status.st_mode)))
            continue;
        if (strings_add(out, paths->items[i]) < 0)
            return -ENOMEM;
    }
    beneath_sort(out);
    return 0;
}

/* A guarded path could be moved aside with any directory above it, so those are pinned. */
static int add_with_parents(const struct strings *paths, struct strings *out)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        for (const char *end = path; *end;) {
            end = strchrnul(end + 1, '/');
            if (strings_addf(out, "%.*s", (int)(end - path), path) < 0)
                return -ENOMEM;
        }
    }
    beneath_sort(out);
    return 0;
}

struct guards {
    const char *root;
    const char *top;         /* the workspace */
    struct buffer read_only; /* their names, for the user */
    struct error *err;
};

static int add_guard(struct guards *guards, enum layout_kind kind, const char *path)
{
    char full[PATH_MAX];

    if (beneath_join(full, guards->root, path) < 0)
        return -ENAMETOOLONG;
    if (kind == LAYOUT_PROTECT)
        buffer_printf(&guards->read_only, "%s%s", guards->read_only.size > 0 ? ", " : "",
                      beneath_relative(full, guards->top) ?: full);
    return place_ask_entry(kind, full, NULL, guards->err);
}

static int add_guards(struct guards *guards, const struct strings *hidden,
                      const struct strings *protected)
{
    cleanup(strings_free) struct strings all = {0};
    const char *last_hidden = NULL;
    const char *last_protected = NULL;
    int rc = add_with_parents(hidden, &all);

    if (rc == 0)
        rc = add_with_parents(protected, &all);
    for (size_t i = 0; rc == 0 && i < all.count; i++) {
        const char *path = all.items[i];

        if (last_hidden && path_is_within(path, last_hidden))
            continue;
        if (beneath_listed(hidden, path)) {
            rc = add_guard(guards, LAYOUT_HIDE, path);
            last_hidden = path;
        } else if (last_protected && path_is_within(path, last_protected)) {
            continue;
        } else if (beneath_listed(protected, path)) {
            rc = add_guard(guards, LAYOUT_PROTECT, path);
            last_protected = path;
        } else {
            rc = add_guard(guards, LAYOUT_PIN, path);
        }
    }
    return rc;
}

/* It is said beforehand too, since `git switch` or `git push -u` carry on after a refused write,
 * and exit with 0. */
static int tell_protected(const struct buffer *list, struct strings *messages)
{
    if (list->size == 0)
        return list->failed ? -ENOMEM : 0;
    return strings_addf(messages,
                        "read-only in this session, even for git, since the host may run them: %s",
                        list->data);
}

/* Of the words in git's commands, only a file can be a script. */
static int add_scripts(int root, const struct strings *paths, struct strings *out)
{
    struct stat status;

    for (size_t i = 0; i < paths->count; i++)
        if (beneath_stat(root, paths->items[i], &status) == 0 && S_ISREG(status.st_mode) &&
            strings_add(out, paths->items[i]) < 0)
            return -ENOMEM;
    return 0;
}

int direct_guard(const struct notes *notes, enum root_kind kind, int root, struct strings *messages,
                 struct error *err)
{
    cleanup(held_free) struct held held = {.notes = notes, .kind = kind, .root = root};
    cleanup(strings_free) struct strings hidden = {0};
    cleanup(strings_free) struct strings protected = {0};
    struct guards guards = {notes->roots[kind].path, notes->roots[ROOT_WORKSPACE].path, {0}, err};
    int rc = held_survey_top(&held, err);

    if (rc < 0)
        return rc;
    rc = add_scripts(root, &held.scripts, &protected);
    rc = rc ?: add_mountable(root, &held.found, &protected);
    rc = rc ?: add_mountable(root, &held.targets, &protected);
    rc = rc ?: add_mountable(root, &notes->roots[kind].hidden, &hidden);
    rc = rc ?: add_guards(&guards, &hidden, &protected);
    rc = rc ?: tell_protected(&guards.read_only, messages);
    buffer_free(&guards.read_only);
    return rc < 0 ? error_code(err, rc, "cannot guard the files of %s", notes->roots[kind].path)
                  : 0;
}

struct inspection {
    struct held held;
    int root;
    struct strings *paths;
};

static bool is_recent(const struct inspection *inspection, int directory, const char *name)
{
    struct stat status;

    return fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0 &&
           beneath_time(status.st_ctim) >= inspection->held.notes->started;
}

static int report(struct inspection *inspection, const char *path)
{
    const struct held *held = &inspection->held;

    return strings_addf(inspection->paths, "%s/%s", held->notes->roots[held->kind].path, path);
}

static enum held_zone zone_of(const struct beneath_directory *directory)
{
    enum held_zone zone = (enum held_zone)directory->tag;

    for (size_t i = 0; i < directory->count; i++)
        if (strcasecmp(directory->entries[i].name, "HEAD") == 0)
            zone = held_with_head(zone);
        else if (zone == HELD_ZONE_PACKAGES && strcmp(directory->entries[i].name, ".git") == 0)
            zone = HELD_ZONE_PLAIN;
    return zone;
}

static int visit(void *context, struct beneath_directory *directory)
{
    struct inspection *inspection = context;
    const enum held_zone zone = zone_of(directory);
    char path[PATH_MAX];
    int rc = 0;

    /* git needs no right to list a directory in order to run what is in it. */
    if (directory->fd < 0 && is_recent(inspection, inspection->root, directory->path))
        return report(inspection, directory->path);
    for (size_t i = 0; rc == 0 && i < directory->count; i++) {
        struct beneath_entry *entry = &directory->entries[i];

        rc = beneath_join(path, directory->path, entry->name);
        entry->enter = true;
        entry->tag = rc == 0 && held_by_target(&inspection->held, path, entry->type == DT_DIR)
                         ? HELD_ZONE_HELD
                         : held_step(zone, entry->name, entry->type, true);
        if (rc == 0 && entry->tag == HELD_ZONE_HELD &&
            is_recent(inspection, directory->fd, entry->name)) {
            entry->enter = false;
            rc = report(inspection, path);
        }
    }
    return rc;
}

int direct_find_changed(const struct notes *notes, enum root_kind kind, int root,
                        struct strings *paths, struct error *err)
{
    struct inspection inspection = {
        .held = {.notes = notes, .kind = kind, .root = root}, .root = root, .paths = paths};
    /* Settings that the session has spoilt must not keep the rest from being found. */
    const int surveyed = held_survey_top(&inspection.held, err);
    const int rc = beneath_walk(root, "", held_top(kind), visit, &inspection);

    held_free(&inspection.held);
    return rc < 0 ? error_code(err, rc, "%s", notes->roots[kind].path) : surveyed;
}
