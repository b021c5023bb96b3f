/* A claim is built in the order lock, lasting directory, owner, name, live directory, and taken
 * down in reverse, so whatever a kill leaves can be found from the lock file. That file holds the
 * name. */
#include "store/store.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree.h"
#include "store/catalog.h"
#include "store/lock.h"
#include "store/name.h"
#include "store/owner.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

enum {
    ID_ATTEMPTS = 1000,
    ID_PAUSE_US = 2000,
};

/* Opens BASE/sessions/ID, which it makes first if `make`. */
static int open_session(const char *base, const char *id, bool make, struct error *err)
{
    cleanup_close int sessions = store_open_area(base, "sessions", make, err);

    if (sessions < 0)
        return sessions;
    int rc = make ? file_make_directories(sessions, id, 0700) : 0;
    if (rc == 0)
        rc = file_open(sessions, id, O_RDONLY | O_DIRECTORY, 0);
    return rc < 0 ? error_code(err, rc, "%s/sessions/%s", base, id) : rc;
}

static void light_beacon(const struct places *places, struct claim *claim)
{
    struct error ignored;
    cleanup_close int beacons = store_open_area(places->run, "beacons", true, &ignored);

    claim->beacon = store_beacon_light(beacons, claim->id);
}

static int lock_new_id(const struct places *places, const char *chosen, struct claim *claim,
                       struct error *err)
{
    cleanup_close int locks = store_open_area(places->run, "locks", true, err);
    const struct places host = store_view(places, 0);
    int rc = -EEXIST;

    if (locks < 0)
        return locks;
    for (int attempt = 0; rc == -EEXIST && attempt < ID_ATTEMPTS; attempt++) {
        uint64_t bits;
        if (getrandom(&bits, sizeof(bits), 0) < 0)
            return error_errno(err, "cannot get random bytes");
        snprintf(claim->id, sizeof(claim->id), "%012" PRIx64, bits >> 16);
        if (chosen)
            memcpy(claim->id, chosen, SESSION_ID_SIZE);
        /* A recoverer that took the new lock for a crash is about to remove it. */
        if (chosen && attempt > 0)
            usleep(ID_PAUSE_US);
        if (!catalog_has(&host, claim->id))
            rc = store_lock_new(locks, claim->id);
    }
    if (rc < 0)
        return error_code(err, rc, "cannot make a lock in %s/locks", places->run);
    claim->lock = rc;
    light_beacon(places, claim);
    return 0;
}

static int open_live(const struct places *places, struct claim *claim, bool make, struct error *err)
{
    claim->live = open_session(places->run, claim->id, make, err);
    if (claim->live < 0)
        return claim->live;
    if (asprintf(&claim->live_path, "%s/sessions/%s", places->run, claim->id) < 0) {
        claim->live_path = NULL;
        return error_memory(err);
    }
    return 0;
}

static int furnish(const struct places *places, const char *name, struct claim *claim,
                   struct error *err)
{
    int rc = name ? file_write_all(claim->lock, name, strlen(name)) : 0;

    if (rc < 0)
        return error_code(err, rc, "%s/locks/%s", places->run, claim->id);
    claim->kept = open_session(places->lib, claim->id, true, err);
    if (claim->kept < 0)
        return claim->kept;
    /* The mode must be set before a member's follower can find the directory. */
    if (places->tenant && fchmod(claim->kept, S_ISVTX | 0775) < 0)
        return error_errno(err, "%s/sessions/%s", places->lib, claim->id);
    rc = store_owner_enter(places, claim, err);
    if (rc == 0 && name)
        rc = store_name_take(places, name, claim->id, err);
    return rc < 0 ? rc : open_live(places, claim, true, err);
}

int store_create(const struct places *places, const char *name, struct claim *out,
                 struct error *err)
{
    return store_create_as(places, NULL, name, out, err);
}

int store_create_as(const struct places *places, const char *id, const char *name,
                    struct claim *out, struct error *err)
{
    struct error ignored;

    *out = CLAIM_NONE;
    if (id && !store_is_id(id))
        return error_set(err, EINVAL, "\"%.100s\" is not a session's id", id);
    if (name && !store_name_is_valid(name))
        return error_set(err, EINVAL,
                         "\"%.100s\" cannot name a session: use up to %d letters, digits, \"_\", "
                         "\".\" and \"-\", with a letter or digit first, and not 12 hex digits",
                         name, SESSION_NAME_MAX);
    int rc = lock_new_id(places, id, out, err);
    if (rc < 0)
        return rc;
    rc = furnish(places, name, out, err);
    if (rc < 0)
        store_finish(places, out, &ignored);
    return rc;
}

int store_adopt(const struct places *places, const char *id, struct claim *out, struct error *err)
{
    cleanup_close int locks = store_open_area(places->run, "locks", false, err);

    *out = CLAIM_NONE;
    if (locks < 0)
        return locks;
    memcpy(out->id, id, SESSION_ID_SIZE);
    out->lock = catalog_shows(places, id) ? store_lock_crashed(locks, id) : -ENOENT;

    const int rc = out->lock < 0 ? out->lock : store_lock_supervise(out->lock);
    if (rc < 0)
        return error_code(err, rc, "%s/locks/%s", places->run, id);
    light_beacon(places, out);
    out->kept = open_session(places->lib, id, true, err);
    return out->kept < 0 ? out->kept : open_live(places, out, false, err);
}

static int remove_live(const struct places *places, const char *id, struct error *err)
{
    cleanup_close int sessions = store_open_area(places->run, "sessions", false, err);

    if (sessions < 0)
        return sessions == -ENOENT ? 0 : sessions;
    const int rc = tree_remove(sessions, id);
    return rc < 0 ? error_code(err, rc, "cannot remove %s/sessions/%s", places->run, id) : 0;
}

static bool holds_only_its_owner(const char *path)
{
    cleanup(strings_free) struct strings names = {0};

    return tree_list(AT_FDCWD, path, &names) == 0 && names.count == 1;
}

static void remove_kept_if_empty(const struct places *places, const struct claim *claim,
                                 uid_t owner)
{
    const struct places owners = store_view(places, owner);
    char name[SESSION_NAME_MAX + 1] = "";
    char path[PATH_MAX];
    char link[PATH_MAX];

    if (path_format(path, "%s/sessions/%s", places->lib, claim->id) < 0)
        return;
    if (owner && holds_only_its_owner(path) && path_format(link, "%s/" OWNER_LINK, path) == 0) {
        store_owner_unlist(places->lib, owner, claim->id);
        unlink(link);
    }
    if (rmdir(path) < 0 && errno != ENOENT)
        return;
    if (pread(claim->lock, name, SESSION_NAME_MAX, 0) > 0)
        store_name_tidy(&owners, name);
}

int store_finish(const struct places *places, struct claim *claim, struct error *err)
{
    char path[PATH_MAX];
    int rc = claim->lock < 0 ? 0 : remove_live(places, claim->id, err);

    if (rc == 0 && claim->lock >= 0) {
        const uid_t owner = catalog_owner(places, claim->id);

        store_owner_unlist(places->run, owner, claim->id);
        remove_kept_if_empty(places, claim, owner);
        if (path_format(path, "%s/locks/%s", places->run, claim->id) == 0 && unlink(path) < 0)
            rc = error_errno(err, "cannot remove %s", path);
    }
    store_release(claim);
    return rc;
}

void store_release(struct claim *claim)
{
    closep(&claim->live);
    closep(&claim->kept);
    closep(&claim->beacon);
    closep(&claim->lock);
    free(take_pointer(&claim->live_path));
}

static int recover_one(const struct places *places, int locks, const char *id,
                       int (*recover)(void *context, struct claim *claim, struct error *err),
                       void *context, struct error *err)
{
    cleanup(store_release) struct claim claim = CLAIM_NONE;

    claim.lock = store_lock_crashed(locks, id);
    if (claim.lock == -EBUSY || claim.lock == -ENOENT)
        return 0;
    if (claim.lock < 0)
        return error_code(err, claim.lock, "%s/locks/%s", places->run, id);
    memcpy(claim.id, id, SESSION_ID_SIZE);

    int rc = open_live(places, &claim, false, err);
    /* Killed before it had a live directory, or after: there is nothing to recover. */
    if (rc == -ENOENT)
        return store_finish(places, &claim, err);
    if (rc < 0)
        return rc;
    claim.kept = open_session(places->lib, id, true, err);
    rc = claim.kept < 0 ? claim.kept : recover(context, &claim, err);
    return rc < 0 ? rc : store_finish(places, &claim, err);
}

static void note_owner(struct buffer *owners, uid_t owner)
{
    for (size_t at = 0; at < owners->size; at += sizeof(owner))
        if (memcmp(owners->data + at, &owner, sizeof(owner)) == 0)
            return;
    buffer_add(owners, &owner, sizeof(owner));
}

/* Filters during the listing: a list of every live session would stay in this process's heap. */
static bool is_unlit(void *beacons, const struct dirent *entry)
{
    return store_is_id(entry->d_name) && !store_beacon_is_lit(beacons, entry->d_name);
}

/* Returns the directory of locks; -ENOENT if there never was a session. */
static int list_unlit(const struct places *places, struct strings *ids, struct error *err)
{
    cleanup_close int locks = store_open_area(places->run, "locks", false, err);
    cleanup(store_beacons_close) struct beacons beacons;
    struct error ignored;

    store_beacons_init(&beacons, store_open_area(places->run, "beacons", false, &ignored));
    if (locks < 0)
        return locks;

    const int rc = tree_list_some(locks, ".", is_unlit, &beacons, ids);
    return rc < 0 ? error_code(err, rc, "cannot list the sessions") : take_fd(&locks);
}

int store_list_crashed(const struct places *places, uid_t awaited, struct buffer *owners,
                       struct error *err)
{
    cleanup(strings_free) struct strings ids = {0};
    cleanup_close int locks = list_unlit(places, &ids, err);

    for (size_t i = 0; locks >= 0 && i < ids.count; i++) {
        const uid_t owner = catalog_owner(places, ids.items[i]);
        const int holder = store_lock_holder(locks, ids.items[i]);

        if (holder == HOLDER_NONE || (holder == HOLDER_RECOVERER && owner == awaited))
            note_owner(owners, owner);
    }
    return locks >= 0 || locks == -ENOENT ? 0 : locks;
}

int store_each_crashed(const struct places *places,
                       int (*recover)(void *context, struct claim *claim, struct error *err),
                       void *context, struct error *err)
{
    cleanup(strings_free) struct strings ids = {0};
    cleanup_close int locks = list_unlit(places, &ids, err);
    const struct places host = store_view(places, 0);
    int first = locks >= 0 || locks == -ENOENT ? 0 : locks;
    struct error later;

    for (size_t i = 0; locks >= 0 && i < ids.count; i++) {
        if (catalog_owner(places, ids.items[i]) != places->tenant)
            continue;

        const int rc =
            recover_one(&host, locks, ids.items[i], recover, context, first < 0 ? &later : err);
        first = first ?: rc;
    }
    return first;
}
