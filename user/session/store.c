/* A claim is built in the order lock, lasting directory, name, live directory, and taken down in
 * reverse, so whatever a kill leaves can be found from the lock file. That file holds the name. */
#include "session/store.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree.h"
#include "session/store_lock.h"
#include "session/store_name.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

enum {
    ID_ATTEMPTS = 100
};

int store_open_area(const char *base, const char *name, bool make, struct error *err)
{
    char path[PATH_MAX];
    int rc = path_format(path, "%s/%s", base, name);

    if (rc == 0)
        rc = file_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
    if (rc == -ENOENT && make) {
        rc = file_make_directories(AT_FDCWD, base, 0755);
        if (rc == 0)
            rc = file_make_directories(AT_FDCWD, path, 0700);
        if (rc == 0)
            rc = file_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
    }
    return rc < 0 ? error_code(err, rc, "%s/%s", base, name) : rc;
}

int store_open_sessions(const struct places *places, struct error *err)
{
    return store_open_area(places->lib, "sessions", true, err);
}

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

int store_open_kept(const struct places *places, const char *id, struct error *err)
{
    return open_session(places->lib, id, false, err);
}

int store_open_live(const struct places *places, const char *id, struct error *err)
{
    return open_session(places->run, id, false, err);
}

bool store_is_id(const char *text)
{
    return strspn(text, "0123456789abcdef") == SESSION_ID_SIZE - 1 && !text[SESSION_ID_SIZE - 1];
}

bool store_has(const struct places *places, const char *id)
{
    char path[PATH_MAX];

    return path_format(path, "%s/sessions/%s", places->lib, id) == 0 && access(path, F_OK) == 0;
}

static int holder_of(const struct places *places, const char *id)
{
    char path[PATH_MAX];
    const int rc = path_format(path, "%s/locks/%s", places->run, id);

    return rc < 0 ? rc : store_lock_holder(AT_FDCWD, path);
}

bool store_is_live(const struct places *places, const char *id)
{
    return holder_of(places, id) > HOLDER_NONE;
}

bool store_is_supervised(const struct places *places, const char *id)
{
    return holder_of(places, id) == HOLDER_SUPERVISOR;
}

static int lock_new_id(const struct places *places, struct claim *claim, struct error *err)
{
    cleanup_close int locks = store_open_area(places->run, "locks", true, err);
    int rc = -EEXIST;

    if (locks < 0)
        return locks;
    for (int attempt = 0; rc == -EEXIST && attempt < ID_ATTEMPTS; attempt++) {
        uint64_t bits;
        if (getrandom(&bits, sizeof(bits), 0) < 0)
            return error_errno(err, "cannot get random bytes");
        snprintf(claim->id, sizeof(claim->id), "%012" PRIx64, bits >> 16);
        if (!store_has(places, claim->id))
            rc = store_lock_new(locks, claim->id);
    }
    if (rc < 0)
        return error_code(err, rc, "cannot make a lock in %s/locks", places->run);
    claim->lock = rc;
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
    if (name)
        rc = store_name_take(places, name, claim->id, err);
    return rc < 0 ? rc : open_live(places, claim, true, err);
}

int store_create(const struct places *places, const char *name, struct claim *out,
                 struct error *err)
{
    struct error ignored;

    *out = CLAIM_NONE;
    if (name && !store_name_is_valid(name))
        return error_set(err, EINVAL,
                         "\"%.100s\" cannot name a session: use up to %d letters, digits, \"_\", "
                         "\".\" and \"-\", with a letter or digit first, and not 12 hex digits",
                         name, SESSION_NAME_MAX);
    int rc = lock_new_id(places, out, err);
    if (rc < 0)
        return rc;
    rc = furnish(places, name, out, err);
    if (rc < 0)
        store_finish(places, out, &ignored);
    return rc;
}

static int remove_live(const struct places *places, const char *id, struct error *err)
{
    cleanup_close int sessions = store_open_area(places->run, "sessions", false, err);

    if (sessions < 0)
        return sessions == -ENOENT ? 0 : sessions;
    const int rc = tree_remove(sessions, id);
    return rc < 0 ? error_code(err, rc, "cannot remove %s/sessions/%s", places->run, id) : 0;
}

static void remove_kept_if_empty(const struct places *places, const struct claim *claim)
{
    char name[SESSION_NAME_MAX + 1] = "";
    char path[PATH_MAX];

    if (path_format(path, "%s/sessions/%s", places->lib, claim->id) < 0 ||
        (rmdir(path) < 0 && errno != ENOENT))
        return;
    if (pread(claim->lock, name, SESSION_NAME_MAX, 0) > 0)
        store_name_tidy(places, name);
}

int store_finish(const struct places *places, struct claim *claim, struct error *err)
{
    char path[PATH_MAX];
    int rc = claim->lock < 0 ? 0 : remove_live(places, claim->id, err);

    if (rc == 0 && claim->lock >= 0) {
        remove_kept_if_empty(places, claim);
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

int store_each_crashed(const struct places *places,
                       int (*recover)(void *context, struct claim *claim, struct error *err),
                       void *context, struct error *err)
{
    cleanup_close int locks = store_open_area(places->run, "locks", false, err);
    cleanup(strings_free) struct strings ids = {0};
    struct error later;

    if (locks < 0)
        return locks == -ENOENT ? 0 : locks;
    int first = store_list(places, false, &ids, err);
    for (size_t i = 0; i < ids.count; i++) {
        const int rc =
            recover_one(places, locks, ids.items[i], recover, context, first < 0 ? &later : err);
        if (first == 0)
            first = rc;
    }
    return first;
}

int store_list(const struct places *places, bool ended_too, struct strings *ids, struct error *err)
{
    cleanup_close int area = ended_too ? store_open_area(places->lib, "sessions", false, err)
                                       : store_open_area(places->run, "locks", false, err);
    cleanup(strings_free) struct strings names = {0};

    if (area < 0)
        return area == -ENOENT ? 0 : area;
    int rc = tree_list(area, ".", &names);
    for (size_t i = 0; rc == 0 && i < names.count; i++)
        if (store_is_id(names.items[i]))
            rc = strings_add(ids, names.items[i]);
    return rc < 0 ? error_code(err, rc, "cannot list the sessions") : 0;
}

static int find_by_prefix(const struct places *places, const char *prefix, char id[SESSION_ID_SIZE],
                          struct error *err)
{
    cleanup(strings_free) struct strings ids = {0};
    const size_t size = strlen(prefix);
    const char *found = NULL;
    const int rc = size > 0 ? store_list(places, true, &ids, err) : 0;

    if (rc < 0)
        return rc;
    for (size_t i = 0; i < ids.count; i++) {
        if (strncmp(ids.items[i], prefix, size) != 0)
            continue;
        if (found)
            return error_set(err, ENOTUNIQ,
                             "\"%s\" starts more than one id (%s, %s); give more of it", prefix,
                             found, ids.items[i]);
        found = ids.items[i];
    }
    if (!found)
        return error_set(err, ENOENT, "no session \"%.100s\"; `cordon ps -a` lists them", prefix);
    memcpy(id, found, SESSION_ID_SIZE);
    return 0;
}

int store_find(const struct places *places, const char *session, char id[SESSION_ID_SIZE],
               struct error *err)
{
    if (store_is_id(session) && store_has(places, session)) {
        memmove(id, session, SESSION_ID_SIZE);
        return 0;
    }
    const int rc = store_name_find(places, session, id);
    if (rc == -ENOENT)
        return find_by_prefix(places, session, id, err);
    return rc < 0 ? error_code(err, rc, "%s/names/%s", places->lib, session) : 0;
}

/* Also clears what an interrupted removal left. */
static int empty_trash(int trash)
{
    cleanup(strings_free) struct strings names = {0};
    int rc = tree_list(trash, ".", &names);

    for (size_t i = 0; rc == 0 && i < names.count; i++)
        rc = tree_remove(trash, names.items[i]);
    return rc;
}

int store_remove(const struct places *places, const char *id, const char *name, struct error *err)
{
    const int holder = holder_of(places, id);

    if (holder == HOLDER_SUPERVISOR)
        return error_set(err, EBUSY, "session %s is running; end it first", id);
    if (holder >= 0)
        return error_set(err, EBUSY, "session %s crashed and is not cleared away yet; try again",
                         id);
    if (holder != -ENOENT)
        return error_code(err, holder, "%s/locks/%s", places->run, id);

    cleanup_close int sessions = store_open_sessions(places, err);
    cleanup_close int trash =
        sessions < 0 ? sessions : store_open_area(places->lib, "trash", true, err);
    if (trash < 0 && sessions >= 0 && tree_remove(sessions, id) == 0)
        return 0; /* a full disk has no room for the trash, and is a reason to remove sessions */
    if (trash < 0)
        return trash;
    /* Moved first, so that nobody finds half of a session's changes and applies them. */
    if (TEMP_FAILURE_RETRY(flock(trash, LOCK_EX)) < 0 ||
        (renameat(sessions, id, trash, id) < 0 && errno != ENOENT))
        return error_errno(err, "cannot remove %s/sessions/%s", places->lib, id);
    if (name)
        store_name_tidy(places, name);
    const int rc = empty_trash(trash);
    return rc < 0 ? error_code(err, rc, "cannot empty %s/trash", places->lib) : 0;
}
