#include "workspace/direct.h"

#include "base/cleanup.h"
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

static int add_guard(struct workspace *out, enum workspace_mount_kind kind, const char *root_path,
                     const char *path)
{
    char full[PATH_MAX];

    if (beneath_join(full, root_path, path) < 0)
        return -ENAMETOOLONG;

    struct workspace_mount *mount = array_push(&out->mounts, &out->mount_count, sizeof(*mount));
    if (!mount)
        return -ENOMEM;
    *mount = (struct workspace_mount){.kind = kind, .path = strdup(full), .fd = -1};
    return mount->path ? 0 : -ENOMEM;
}

static int add_guards(const char *root_path, const struct strings *hidden,
                      const struct strings *protected, struct workspace *out)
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
            rc = add_guard(out, WORKSPACE_MOUNT_HIDE, root_path, path);
            last_hidden = path;
        } else if (last_protected && path_is_within(path, last_protected)) {
            continue;
        } else if (beneath_listed(protected, path)) {
            rc = add_guard(out, WORKSPACE_MOUNT_PROTECT, root_path, path);
            last_protected = path;
        } else {
            rc = add_guard(out, WORKSPACE_MOUNT_PIN, root_path, path);
        }
    }
    return rc;
}

int direct_guard(const struct notes *notes, enum root_kind kind, int root, struct workspace *out)
{
    cleanup(held_free) struct held held = {.notes = notes, .kind = kind};
    cleanup(strings_free) struct strings hidden = {0};
    cleanup(strings_free) struct strings protected = {0};

    if (held_survey_top(&held) < 0 || add_mountable(root, &held.found, &protected) < 0 ||
        add_mountable(root, &held.targets, &protected) < 0 ||
        add_mountable(root, &notes->roots[kind].hidden, &hidden) < 0)
        return -ENOMEM;
    return add_guards(notes->roots[kind].path, &hidden, &protected, out);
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
    for (size_t i = 0; directory->tag == HELD_ZONE_PLAIN && i < directory->count; i++)
        if (strcasecmp(directory->entries[i].name, "HEAD") == 0)
            return HELD_ZONE_BARE;
    return (enum held_zone)directory->tag;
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
                        struct strings *paths)
{
    struct inspection inspection = {
        .held = {.notes = notes, .kind = kind}, .root = root, .paths = paths};
    int rc = held_survey_top(&inspection.held);

    if (rc == 0)
        rc = beneath_walk(root, "", held_top(kind), visit, &inspection);
    held_free(&inspection.held);
    return rc;
}
