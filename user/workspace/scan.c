#include "workspace/scan.h"

#include "base/cleanup.h"
#include "workspace/beneath.h"
#include "workspace/gitindex.h"
#include "workspace/held.h"
#include "workspace/holdback.h"

#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>

enum {
    CHANGE_COST = 256 /* about what one takes in the index, without its paths */
};

/* A path that is a directory in the session, on the host, or both. */
struct place {
    char *path;
    char *source; /* the host's directory that shows through it, or NULL */
    bool in_upper;
    bool on_host;
    enum held_zone zone;
    uint16_t held;
};

struct scan {
    const struct scan_request *request;
    const struct notes_root *notes;
    struct changes *changes;
    struct held held;
    uint64_t room;
    struct place *places; /* still to visit */
    size_t place_count;
};

/* One name of a place. A zeroed status means that nothing is there. */
struct sighting {
    const char *name;
    char path[PATH_MAX];
    char source[PATH_MAX]; /* "" if nothing of the host shows through */
    struct stat before;
    struct stat after;
    bool in_upper;
};

static void place_free(struct place *place)
{
    free(place->path);
    free(place->source);
}

static void scan_free(struct scan *scan)
{
    for (size_t i = 0; i < scan->place_count; i++)
        place_free(&scan->places[i]);
    free(scan->places);
    held_free(&scan->held);
}

static bool enter_caller(const struct scan *scan)
{
    struct error ignored;

    return caller_enter(&scan->request->notes->caller, &ignored) == 0;
}

static void leave_caller(const struct scan *scan)
{
    caller_leave(&scan->request->notes->caller);
}

/* What the session could see of the host at `path`. */
static struct stat host_status(const struct scan *scan, const char *path)
{
    struct stat status = {0};

    if (scan->request->host < 0 || beneath_covered(&scan->notes->hidden, path, 0) ||
        !enter_caller(scan))
        return status;
    if (beneath_stat(scan->request->host, path, &status) < 0)
        status = (struct stat){0};
    leave_caller(scan);
    return status;
}

static int host_list(struct scan *scan, const char *path, struct strings *names)
{
    if (!enter_caller(scan))
        return -EPERM;
    const int rc = beneath_list(scan->request->host, path, names);
    leave_caller(scan);
    scan->changes->lost += rc < 0;
    return rc == -ENOMEM ? rc : 0;
}

/* Returns the attribute's length, or a negative number if it has none. */
static ssize_t attribute(const struct scan *scan, const char *path, const char *name,
                         char value[PATH_MAX])
{
    cleanup_close int fd = beneath_open(scan->request->upper, path, O_RDONLY | O_NONBLOCK);
    const ssize_t size = fd < 0 ? -1 : fgetxattr(fd, name, value, PATH_MAX - 1);

    value[size < 0 ? 0 : size] = '\0';
    return size;
}

/* Finds what shows through a directory of the top layer. A renamed one names its origin: from the
 * root, or from what shows through its parent. */
static void follow_redirect(const struct scan *scan, const struct place *parent,
                            struct sighting *seen)
{
    char value[PATH_MAX];

    if (attribute(scan, seen->path, "trusted.overlay.opaque", value) > 0 && value[0] == 'y') {
        seen->source[0] = '\0';
    } else if (attribute(scan, seen->path, "trusted.overlay.redirect", value) > 0) {
        const char *base = value[0] == '/' ? "" : parent->source;
        if (!base || beneath_join(seen->source, base, value + (value[0] == '/')) < 0)
            seen->source[0] = '\0';
    }
    if (seen->source[0] && !S_ISDIR(host_status(scan, seen->source).st_mode))
        seen->source[0] = '\0';
}

static int look(const struct scan *scan, const struct place *place, int upper,
                struct sighting *seen)
{
    if (beneath_join(seen->path, place->path, seen->name) < 0 ||
        (place->source && beneath_join(seen->source, place->source, seen->name) < 0))
        return -ENAMETOOLONG;
    if (place->on_host)
        seen->before = host_status(scan, seen->path);
    seen->in_upper =
        upper >= 0 && fstatat(upper, seen->name, &seen->after, AT_SYMLINK_NOFOLLOW) == 0;
    if (!seen->in_upper) {
        if (place->source)
            seen->after = host_status(scan, seen->source);
    } else if (S_ISDIR(seen->after.st_mode)) {
        follow_redirect(scan, place, seen);
    } else {
        seen->source[0] = '\0';
        if (S_ISCHR(seen->after.st_mode)) /* a whiteout: a session can make no device */
            seen->after = (struct stat){0};
    }
    return 0;
}

static bool same_content(const struct scan *scan, const struct sighting *seen)
{
    cleanup(content_close) struct content before = CONTENT_NONE;
    cleanup(content_close) struct content after = CONTENT_NONE;
    const struct scan_request *request = scan->request;
    const bool is_index = gitindex_is_at(seen->path, scan->changes->kind == ROOT_REPOSITORY);

    if ((!is_index && seen->before.st_size != seen->after.st_size) ||
        (seen->in_upper && content_open(&after, request->upper, seen->path) < 0) ||
        !enter_caller(scan))
        return false;

    const bool same = content_open(&before, request->host, seen->path) == 0 &&
                      (seen->in_upper || content_open(&after, request->host, seen->source) == 0) &&
                      (is_index ? gitindex_equal(&before, &after) : content_equal(&before, &after));
    leave_caller(scan);
    return same;
}

/* The kernel stamps files from a clock that lags by up to a tick, so this misses a write in the
 * first tick of a start, which is about as long as it takes for the command to exist. */
static bool is_recent(const struct scan *scan, const struct stat *status)
{
    return beneath_time(status->st_ctim) >= scan->request->notes->started;
}

/* A file that came from the host and is not there any more was either renamed by the session or
 * removed by the host. Only the second touches the host's directory. */
static bool may_be_removed(const struct scan *scan, const struct place *place,
                           const struct sighting *seen)
{
    char origin[PATH_MAX];

    if (!place->on_host || !seen->in_upper || !S_ISREG(seen->after.st_mode) ||
        attribute(scan, seen->path, "trusted.overlay.origin", origin) < 0)
        return false;

    const struct stat parent = host_status(scan, place->path);
    return is_recent(scan, &parent);
}

static bool is_stale(const struct scan *scan, const struct place *place,
                     const struct sighting *seen)
{
    if (beneath_listed(&scan->notes->stale, seen->path))
        return true;
    if (seen->before.st_mode == 0)
        return may_be_removed(scan, place, seen);
    /* The files of a directory that goes answer for themselves. */
    return is_recent(scan, &seen->before) &&
           (!S_ISDIR(seen->before.st_mode) || S_ISDIR(seen->after.st_mode));
}

static int add_change(struct scan *scan, const struct place *place, const struct sighting *seen,
                      uint16_t held)
{
    struct change found = {
        .before = version_of(&seen->before),
        .after = version_of(&seen->after),
        .held = held,
    };
    const bool same_kind = found.before.kind == found.after.kind;

    if (found.after.kind == VERSION_SPECIAL && !same_kind) {
        scan->changes->special++;
        found.after = (struct version){0};
    }
    if (found.before.kind == found.after.kind && found.before.mode == found.after.mode &&
        (!version_has_content(&found.after) || same_content(scan, seen)))
        return 0;
    if (version_has_content(&found.after) && seen->in_upper)
        found.after.time = beneath_time(seen->after.st_mtim);
    found.stale = is_stale(scan, place, seen);

    struct change *change = array_push(&scan->changes->items, &scan->changes->count, sizeof(found));
    if (!change)
        return -ENOMEM;
    *change = found;
    change->path = strdup(seen->path);
    if (version_has_content(&found.after) && !seen->in_upper &&
        !(change->source = strdup(seen->source)))
        return -ENOMEM;
    return change->path ? 0 : -ENOMEM;
}

static int add_place(struct scan *scan, struct place place, const char *path, const char *source)
{
    struct place *slot = array_push(&scan->places, &scan->place_count, sizeof(*slot));

    if (!slot)
        return -ENOMEM;
    *slot = place;
    slot->path = strdup(path);
    slot->source = source ? strdup(source) : NULL;
    return slot->path && (slot->source || !source) ? 0 : -ENOMEM;
}

static enum held_zone zone_of(const struct place *place, const struct sighting *seen)
{
    const mode_t modes[] = {seen->before.st_mode, seen->after.st_mode};
    enum held_zone zone = place->zone;

    for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
        if (modes[i] == 0)
            continue;
        zone = held_step(place->zone, seen->name, (uint8_t)IFTODT(modes[i]), !S_ISREG(modes[0]));
        if (zone == HELD_ZONE_HELD)
            break;
    }
    return zone;
}

static int visit_name(struct scan *scan, const struct place *place, int upper, const char *name)
{
    struct sighting seen = {.name = name};
    const bool seen_whole = look(scan, place, upper, &seen) == 0;
    const uint64_t cost = CHANGE_COST + strlen(seen.path) + strlen(seen.source);

    if (seen_whole && seen.before.st_mode == 0 && seen.after.st_mode == 0)
        return 0;
    if (!seen_whole || cost > scan->room || strcasecmp(seen.path, CHANGES_STAGE) == 0) {
        scan->changes->lost++;
        return 0;
    }
    scan->room -= cost;

    const bool is_directory = S_ISDIR(seen.after.st_mode);
    struct place inner = {
        .in_upper = is_directory && seen.in_upper,
        .on_host = S_ISDIR(seen.before.st_mode),
        .zone = zone_of(place, &seen),
        .held = place->held,
    };
    /* What the session put in a hidden file's place, it put there without having seen the file. */
    if (!inner.held &&
        (inner.zone == HELD_ZONE_HELD || beneath_listed(&scan->notes->hidden, seen.path)))
        inner.held = (uint16_t)strlen(seen.path);

    const int rc = add_change(scan, place, &seen, inner.held);
    if (rc < 0 || (!is_directory && !inner.on_host))
        return rc;
    return add_place(scan, inner, seen.path, is_directory && seen.source[0] ? seen.source : NULL);
}

static bool host_has(const struct scan *scan, const struct place *place, const char *name)
{
    char path[PATH_MAX];

    return place->on_host && beneath_join(path, place->path, name) == 0 &&
           host_status(scan, path).st_mode != 0;
}

/* Notes whether git would take the place for a repository, or for a checkout. */
static int survey(struct scan *scan, struct place *place, const struct strings *names)
{
    const bool is_top = !*place->path;

    if (place->zone == HELD_ZONE_PLAIN && host_has(scan, place, "HEAD"))
        place->zone = HELD_ZONE_BARE;
    for (size_t i = 0; place->zone == HELD_ZONE_PLAIN && i < names->count; i++)
        if (strcasecmp(names->items[i], "HEAD") == 0)
            place->zone = HELD_ZONE_BARE;
    if (names->count == 0 || (!is_top && !host_has(scan, place, ".git")))
        return 0;
    if (!enter_caller(scan))
        return -EPERM;
    const int rc = is_top ? held_survey_top(&scan->held) : held_survey(&scan->held, place->path);
    leave_caller(scan);
    return rc;
}

static int visit_place(struct scan *scan, struct place *place)
{
    cleanup(strings_free) struct strings names = {0};
    cleanup_close int upper =
        place->in_upper ? beneath_open(scan->request->upper, place->path, O_PATH) : -1;
    /* Where the host's own directory shows through, only the top layer can differ from it. */
    const bool in_place = place->source && strcmp(place->source, place->path) == 0;
    int rc = !place->in_upper ? 0 : upper < 0 ? upper : beneath_list(upper, "", &names);

    if (rc == 0 && !in_place && place->source)
        rc = host_list(scan, place->source, &names);
    if (rc == 0 && !in_place && place->on_host)
        rc = host_list(scan, place->path, &names);
    beneath_sort(&names);
    if (rc == 0)
        rc = survey(scan, place, &names);
    for (size_t i = 0; rc == 0 && i < names.count; i++)
        rc = visit_name(scan, place, upper, names.items[i]);
    return rc;
}

static int compare_changes(const void *a, const void *b)
{
    return beneath_compare(((const struct change *)a)->path, ((const struct change *)b)->path);
}

int scan_layer(const struct scan_request *request, struct changes *changes)
{
    cleanup(scan_free) struct scan scan = {
        .request = request,
        .notes = &request->notes->roots[changes->kind],
        .changes = changes,
        .held = {.notes = request->notes, .kind = changes->kind},
        .room = request->room,
    };
    const struct place top = {.in_upper = true, .on_host = true, .zone = held_top(changes->kind)};
    int rc = add_place(&scan, top, "", "");

    while (rc == 0 && scan.place_count > 0) {
        cleanup(place_free) struct place place = scan.places[--scan.place_count];
        rc = visit_place(&scan, &place);
    }
    if (rc < 0 || changes->count == 0)
        return rc;
    qsort(changes->items, changes->count, sizeof(*changes->items), compare_changes);
    holdback_complete(&scan.held, changes);
    return 0;
}
