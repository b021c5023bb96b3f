/* The held session's claim: its id, its directories, and its share of its user's limits. group.c
 * has its cgroup. */
#include "monitor/held.h"

#include "base/cleanup.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/tree.h"
#include "kernel/share.h"
#include "monitor/helper_kind.h"
#include "monitor/peer.h"
#include "store/catalog.h"
#include "store/usage.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

enum {
    SUPERVISOR_PATIENCE_MS = 5000
};

static struct {
    enum phase phase;
    struct places places; /* as the session's owner sees them */
    struct claim claim;
    struct caller user;
    uid_t supervisor;
    char digest[DIGEST_TEXT_SIZE];
    struct user_limits users;
    struct holding holding;
    pid_t parent; /* of this process, when it took the session */
    bool recovered;
    bool gave_up_root;
    bool left_root;
} held = {.phase = PHASE_NONE, .claim = {.lock = -1, .beacon = -1, .live = -1, .kept = -1}};

enum phase held_phase(void)
{
    return held.phase;
}

void held_advance(enum phase phase)
{
    held.phase = phase;
}

const struct claim *held_claim(void)
{
    return &held.claim;
}

const char *held_digest(void)
{
    return held.digest;
}

const struct caller *held_user(void)
{
    return &held.user;
}

uid_t held_supervisor(void)
{
    return held.supervisor;
}

bool held_supervisor_left_root(void)
{
    return held.left_root;
}

bool held_gave_up_root(void)
{
    return held.gave_up_root;
}

const struct user_limits *held_users(void)
{
    return &held.users;
}

int held_limit_users(const struct operation_call *call, struct error *err)
{
    (void)err;
    if (call->asker->member)
        held.users = *(const struct user_limits *)call->data;
    return 0;
}

/* When root is the caller, the session's commands run as RESERVED_ID_COMMAND. */
static int take_identity(const struct asker *asker, struct error *err)
{
    const struct caller nobody = {RESERVED_ID_COMMAND, RESERVED_ID_COMMAND,
                                  .name = (char *)"cordon"};

    held.places = asker->places;
    held.places.own = NULL;
    held.parent = getppid();
    held.user = asker->caller.uid == 0 ? nobody : asker->caller;
    if (held.user.uid == RESERVED_ID_HELPER)
        return error_set(err, EPERM, "uid %d is reserved for cordon's helpers", RESERVED_ID_HELPER);
    return peer_supervisor_id(&asker->places, asker->caller.uid, &held.supervisor, err);
}

/* Notes whose ids a recovery is to have: the uid, the gid and the groups, each a gid_t. */
static int note_caller(int live, const struct caller *caller, struct error *err)
{
    cleanup(buffer_free) struct buffer ids = {0};

    buffer_add(&ids, (gid_t[]){caller->uid, caller->gid}, 2 * sizeof(gid_t));
    if (caller->group_count > 0)
        buffer_add(&ids, caller->groups, caller->group_count * sizeof(gid_t));

    const int rc = ids.failed ? -ENOMEM : file_create(live, LIVE_CALLER, 0600, ids.data, ids.size);
    return rc < 0 ? error_code(err, rc, "cannot note whose the session is") : 0;
}

/* The supervisor may add to the lasting directory, but the sticky bit keeps it from root's entries.
 */
static int admit_supervisor(struct error *err)
{
    const struct claim *claim = &held.claim;
    const uid_t id = held.supervisor;

    if (fchown(claim->kept, 0, id) < 0 || fchmod(claim->kept, S_ISVTX | 0775) < 0 ||
        (mkdirat(claim->live, LIVE_OWN, 0700) < 0 && errno != EEXIST) ||
        fchownat(claim->live, LIVE_OWN, id, id, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "cannot give session %s's directories to its supervisor",
                           claim->id);
    helpers_open();
    held.phase = PHASE_CLAIMED;
    return 0;
}

/* Gives the plain files in `directory` to the supervisor. An earlier one may have been root. */
static int give_files(int directory)
{
    cleanup(strings_free) struct strings names = {0};
    int rc = tree_list(directory, ".", &names);

    for (size_t i = 0; rc == 0 && i < names.count; i++) {
        cleanup_close int fd = file_open(directory, names.items[i], O_PATH, RESOLVE_NO_SYMLINKS);
        struct stat status;

        if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
            fchownat(fd, "", held.supervisor, held.supervisor, AT_EMPTY_PATH) < 0)
            rc = -errno;
    }
    return rc;
}

/* A session that outlasted the upgrade from 0.1.0 has its supervisor's files among root's. */
static int move_in(int live, int own)
{
    static const char *const roots[] = {LIVE_TARGET,   "policy.json", "environment", LIVE_STANDING,
                                        LIVE_INJECTED, "held",        "gate"};
    cleanup(strings_free) struct strings names = {0};
    int rc = tree_list(live, ".", &names);

    for (size_t i = 0; rc == 0 && i < names.count; i++) {
        struct stat status;
        bool stays = fstatat(live, names.items[i], &status, AT_SYMLINK_NOFOLLOW) < 0 ||
                     !S_ISREG(status.st_mode);

        for (size_t k = 0; k < ARRAY_SIZE(roots); k++)
            stays |= strcmp(names.items[i], roots[k]) == 0;
        if (!stays && renameat(live, names.items[i], own, names.items[i]) < 0)
            rc = -errno;
    }
    return rc;
}

/* Root's files are handed over only from directories that no unprivileged supervisor could write.
 * Such a supervisor could have moved one of root's files there from its caller's directory. */
static int hand_over(struct error *err)
{
    const int live = held.claim.live;
    struct stat kept;
    int rc = fstat(held.claim.kept, &kept) < 0 ? -errno : 0;

    if (rc == 0 && !(kept.st_mode & S_IWGRP)) {
        catalog_make_readable(held.claim.kept);
        rc = give_files(held.claim.kept);
    }

    const int admitted = rc < 0 ? 0 : admit_supervisor(err);
    if (admitted < 0)
        return admitted;

    cleanup_close int own =
        rc ?: file_open(live, LIVE_OWN, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    /* A supervisor whose monitor was killed is on its way out, and may still write. */
    for (int waited = 0; lock_try(own) == -EWOULDBLOCK && waited < SUPERVISOR_PATIENCE_MS; waited++)
        poll(NULL, 0, 1);
    rc = own < 0 ? own : 0;
    if (rc == 0 && faccessat(live, LIVE_CALLER, F_OK, 0) < 0)
        rc = move_in(live, own) ?: give_files(own);
    return rc < 0 ? error_code(err, rc, "cannot take over the files of session %s", held.claim.id)
                  : 0;
}

int held_describe(const struct operation_call *call, struct error *err)
{
    const struct claim_reply reply = {.users = held.users, .supervisor = held.supervisor};
    const int own = file_open(held.claim.live, LIVE_OWN, O_RDONLY | O_DIRECTORY, 0);

    if (own < 0)
        return error_code(err, own, "%s", held.claim.live_path);
    call->reply->fds[1] = own;
    buffer_add(&call->reply->data, &reply, sizeof(reply));
    if (strings_add(&call->reply->texts, held.claim.id) < 0 ||
        strings_add(&call->reply->texts, held.claim.live_path) < 0)
        return error_memory(err);
    return message_lend(call->reply, 0, held.claim.kept, err);
}

static int create(const struct asker *asker, const char *name, const char *id, struct error *err)
{
    if (!asker->member)
        return store_create_as(&asker->places, *id ? id : NULL, name, &held.claim, err);
    if (!held.users.sessions)
        return error_set(err, EPERM, "the monitor was not told the limits on users");
    return share_limit(&asker->places, held.users.processes, held.users.memory, err)
               ?: usage_claim(&asker->places, &held.users, name, &held.claim, err);
}

static int take_digest(const char *digest, struct error *err)
{
    if (strlen(digest) >= sizeof(held.digest) || digest[strspn(digest, "0123456789abcdef")])
        return error_set(err, EINVAL, "that is not a policy's digest");
    memcpy(held.digest, digest, strlen(digest));
    return 0;
}

int held_take_claim(const struct operation_call *call, struct error *err)
{
    const char *name = *(const uint32_t *)call->data ? call->texts[0] : NULL;
    struct error ignored;
    int rc = take_digest(call->texts[1], err);

    rc = rc ?: take_identity(call->asker, err);
    rc = rc ?: create(call->asker, name, call->texts[2], err);
    if (rc < 0)
        return rc;
    rc = note_caller(held.claim.live, &call->asker->caller, err);
    rc = rc ?: admit_supervisor(err);
    rc = rc ?: held_describe(call, err);
    if (rc < 0) {
        store_finish(&held.places, &held.claim, &ignored);
        held.phase = PHASE_RELEASED;
    }
    return rc;
}

int held_adopt(const struct operation_call *call, struct error *err)
{
    const char *id = call->texts[0];
    int rc = store_is_id(id) ? take_identity(call->asker, err) : error_set(err, EINVAL, "no id");

    rc = rc ?: take_digest(call->texts[1], err);
    rc = rc ?: store_adopt(&call->asker->places, id, &held.claim, err);
    rc = rc ?: hand_over(err);
    return rc ?: held_describe(call, err);
}

int held_take_over(const struct asker *asker, const struct claim *claim, struct error *err)
{
    held.claim = *claim;
    held.recovered = true;
    held.gave_up_root = faccessat(claim->live, LIVE_UNPRIVILEGED, F_OK, 0) == 0;
    return take_identity(asker, err) ?: hand_over(err);
}

void held_abandon(void)
{
    if (held.phase == PHASE_NONE)
        return;
    store_release(&held.claim);
    held.phase = PHASE_RELEASED;
}

int held_count_disk(int scratch, bool homes, struct error *err)
{
    struct statfs used = {0};

    if (!held.users.disk)
        return 0;
    if (scratch >= 0 && fstatfs(scratch, &used) < 0)
        return error_errno(err, "cannot measure the session's scratch space");
    return usage_update(&held.places, &held.users, &held.claim,
                        (used.f_blocks - used.f_bfree) * (uint64_t)used.f_bsize, homes,
                        &held.holding, err);
}

int held_give_up_root(const struct operation_call *call, struct error *err)
{
    const uint32_t id = held.supervisor;
    cleanup_close int own = file_open(held.claim.live, LIVE_OWN, O_RDONLY | O_DIRECTORY, 0);
    int rc = own < 0 ? own : give_files(own) ?: give_files(held.claim.kept);

    held.left_root = true;
    held.gave_up_root = call->asker->caller.uid == 0;
    if (rc == 0 && held.gave_up_root)
        rc = file_create(held.claim.live, LIVE_UNPRIVILEGED, 0600, "", 0);
    buffer_add(&call->reply->data, &id, sizeof(id));
    return rc < 0 && rc != -EEXIST ? error_code(err, rc, "cannot hand over the session's files")
                                   : 0;
}

int held_interrupt_job(const struct operation_call *call, struct error *err)
{
    const pid_t group = getpgid(held.parent);

    (void)call;
    /* To kill(), the group 1 would mean every process. */
    if (held.recovered || group <= 1 || getppid() != held.parent || kill(-group, SIGINT) < 0)
        return error_set(err, ESRCH, "cannot interrupt the caller's job");
    return 0;
}

/* The session is over, so passing the limit is no error here. The next start is refused. */
void held_settle_disk(bool homes)
{
    struct error ignored;

    if (held.recovered || held_count_disk(-1, homes, &ignored) < 0)
        usage_doubt(&held.places, held.places.tenant);
}

int held_finish(struct error *err)
{
    return store_finish(&held.places, &held.claim, err);
}
