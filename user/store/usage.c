#include "store/usage.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/tree.h"
#include "store/catalog.h"
#include "store/home_entry.h"
#include "store/owner.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* In a live directory: the bytes in the session's scratch, which other monitors cannot measure. */
#define LIVE_HELD "held"
#define AREA      "holdings"
/* In AREA: it has an entry for each monitor whose client can write in stored changes. */
#define LENT "lent"

enum {
    TALLY_VERSION = 1,
};

/* A stored tally of another size or version counts as missing. */
struct tally {
    uint64_t version;
    uint64_t sessions;
    uint64_t homes;
};

static void measure(int parent, const char *name, uint64_t limit, uint64_t *sum)
{
    struct tree_measure tree = {.sum = *sum, .limit = limit};

    tree_measure(parent, name, &tree);
    *sum = tree.sum;
}

static int measure_homes(const struct places *places, uint64_t limit, uint64_t *sum,
                         struct error *err)
{
    cleanup(strings_free) struct strings ids = {0};
    const int rc = home_entry_list(places, &ids, err);
    char path[PATH_MAX];

    *sum = 0;
    for (size_t i = 0; rc == 0 && *sum <= limit && i < ids.count; i++)
        if (path_format(path, "%s/" HOME_AREA "/%s/" HOME_FILES, places->lib, ids.items[i]) == 0)
            measure(AT_FDCWD, path, limit, sum);
    return rc;
}

static uint64_t scratch_of(const struct places *places, const char *id)
{
    struct error ignored;
    cleanup_close int live = catalog_open_live(places, id, &ignored);
    cleanup_close int held = live < 0 ? live : openat(live, LIVE_HELD, O_RDONLY | O_CLOEXEC);
    uint64_t bytes = 0;

    return held >= 0 && read(held, &bytes, sizeof(bytes)) == sizeof(bytes) ? bytes : 0;
}

static int recount(const struct places *places, uint64_t limit, struct tally *tally,
                   struct error *err)
{
    cleanup(strings_free) struct strings ids = {0};
    const int rc = catalog_list(places, true, &ids, err);
    char path[PATH_MAX];

    *tally = (struct tally){.version = TALLY_VERSION};
    for (size_t i = 0; rc == 0 && tally->sessions <= limit && i < ids.count; i++) {
        tally->sessions += scratch_of(places, ids.items[i]);
        if (path_format(path, "%s/sessions/%s", places->lib, ids.items[i]) == 0)
            measure(AT_FDCWD, path, limit, &tally->sessions);
    }
    return rc ?: measure_homes(places, limit, &tally->homes, err);
}

/* Returns the descriptor, which holds the lock. */
static int open_tally(const struct places *places, struct tally *tally, struct error *err)
{
    cleanup_close int area = store_open_users_area(places->run, places->tenant, AREA, true, err);

    if (area < 0)
        return area;

    cleanup_close int fd = lock_open(area, "tally", O_RDWR | O_CREAT);
    if (fd < 0)
        return error_code(err, fd, "cannot lock the tally of user %u", places->tenant);
    if (pread(fd, tally, sizeof(*tally), 0) != sizeof(*tally))
        *tally = (struct tally){0};
    return take_fd(&fd);
}

/* Whether the user could write in its stored changes since this was last asked. */
static bool was_lent(const struct places *places)
{
    char path[PATH_MAX];

    path_format(path, "%s/users/%u/" AREA "/" LENT, places->run, places->tenant);
    return rmdir(path) == 0 || errno != ENOENT;
}

/* Stores the tally. -EDQUOT if the user is past the limit. */
static int settle(const struct places *places, const struct user_limits *users, int fd,
                  struct tally *tally, struct error *err)
{
    const uint64_t limit = users->disk;
    const bool stale = was_lent(places) || tally->version != TALLY_VERSION;
    const int rc =
        stale || tally->sessions + tally->homes > limit ? recount(places, limit, tally, err) : 0;

    if (rc < 0)
        return rc;

    /* A count that stopped at the limit would be too low under a higher one. */
    const bool over = tally->sessions + tally->homes > limit;
    tally->version = over ? 0 : TALLY_VERSION;
    if (pwrite(fd, tally, sizeof(*tally), 0) != sizeof(*tally))
        return error_errno(err, "cannot write the tally of user %u", places->tenant);
    return over ? error_set(err, EDQUOT,
                            "your sessions and kept homes hold more than users.disk: %.*s in "
                            "config.yaml; free some with `cordon rm`, `cordon prune` or `cordon "
                            "home rm`",
                            (int)sizeof(users->disk_text), users->disk_text)
                : 0;
}

static int check_sessions(const struct places *places, uint32_t limit, struct error *err)
{
    cleanup(strings_free) struct strings live = {0};
    const int rc = catalog_list(places, false, &live, err);

    if (rc < 0 || live.count < limit)
        return rc;
    return error_set(err, EAGAIN,
                     "you have as many live sessions as users.sessions: %u in config.yaml allows; "
                     "see `cordon ps`, and end one with `cordon stop`",
                     limit);
}

int usage_claim(const struct places *places, const struct user_limits *users, const char *name,
                struct claim *out, struct error *err)
{
    struct tally tally = {0};
    cleanup_close int fd = open_tally(places, &tally, err);
    int rc = fd < 0 ? fd : check_sessions(places, users->sessions, err);

    if (rc == 0 && users->disk)
        rc = settle(places, users, fd, &tally, err);
    /* A session without the limit adds nothing to the sum. */
    else if (rc == 0 && tally.version && ftruncate(fd, 0) < 0)
        rc = error_errno(err, "cannot clear the tally of user %u", places->tenant);
    return rc ?: store_create(places, name, out, err);
}

static int publish_scratch(const struct claim *claim, uint64_t bytes, struct error *err)
{
    cleanup_close int fd = openat(claim->live, LIVE_HELD, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0 || write(fd, &bytes, sizeof(bytes)) != sizeof(bytes))
        return error_errno(err, "cannot write in %s", claim->live_path);
    return 0;
}

int usage_update(const struct places *places, const struct user_limits *users,
                 const struct claim *claim, uint64_t scratch, bool homes, struct holding *last,
                 struct error *err)
{
    const uint64_t before = last->scratch + last->stored;
    struct holding now = {.scratch = scratch};
    struct tally tally = {0};
    int rc = scratch == last->scratch ? 0 : publish_scratch(claim, scratch, err);

    measure(claim->kept, ".", users->disk, &now.stored);
    *last = now;

    const uint64_t after = now.scratch + now.stored;
    if (rc < 0 || (after <= before && !homes))
        return rc;

    cleanup_close int fd = open_tally(places, &tally, err);
    if (fd < 0)
        return fd;
    tally.sessions += after > before ? after - before : 0;
    rc = homes ? measure_homes(places, users->disk, &tally.homes, err) : 0;
    return rc ?: settle(places, users, fd, &tally, err);
}

void usage_doubt(const struct places *places, uid_t owner)
{
    const struct places owners = store_view(places, owner);
    struct error ignored;
    struct tally tally;
    cleanup_close int fd = owner ? open_tally(&owners, &tally, &ignored) : -1;

    if (fd >= 0 && ftruncate(fd, 0) < 0)
        return;
}

int usage_lend(const struct places *places, bool lent, struct error *err)
{
    struct tally tally;
    cleanup_close int lock = open_tally(places, &tally, err);
    char path[PATH_MAX];

    path_format(path, "%s/users/%u/" AREA "/" LENT "/%d", places->run, places->tenant, getpid());
    if (lock >= 0 && (lent ? file_make_directories(AT_FDCWD, path, 0700) : rmdir(path)) < 0)
        return error_errno(err, "cannot note that the user %u has changes open", places->tenant);
    return lock < 0 ? lock : 0;
}
