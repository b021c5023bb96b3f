#include "monitor/group.h"

#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "base/file.h"
#include "base/lock.h"
#include "kernel/guard.h"
#include "kernel/hooks.h"
#include "kernel/network.h"
#include "kernel/quota.h"
#include "kernel/ring.h"
#include "kernel/share.h"
#include "monitor/teardown.h"
#include "store/owner.h"
#include "walls/engine.h"
#include "walls/injected.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

static struct {
    struct cgroup_group group;
    struct kernel *kernel;
    struct quotas quotas;
    enum engine engine;
    enum unix_wall unix_wall;
    struct site site;
    uint64_t refused_forks; /* the user's, when the session began */
    bool target;
    bool inherited;
    bool ours;
} own = {.group = {.parent = -1, .fd = -1}};

const struct cgroup_group *held_group(void)
{
    return &own.group;
}

const struct kernel *held_kernel(void)
{
    return own.kernel;
}

enum engine held_engine(void)
{
    return own.engine;
}

enum unix_wall held_unix_wall(void)
{
    return own.unix_wall;
}

const struct site *held_site(void)
{
    return own.target ? &own.site : NULL;
}

bool group_is_inherited(void)
{
    return own.inherited;
}

bool group_is_ours(void)
{
    return own.ours && own.kernel;
}

void group_list_tasks(int *tasks)
{
    for (size_t i = 0; i < QUOTA_KINDS; i++)
        tasks[i] = own.quotas.of[i].tasks;
}

static int describe(struct message *reply, struct error *err)
{
    struct network network;

    network_init(&network, own.kernel, &own.group);

    const struct group_reply numbers = {own.engine, network.settings.resolver,
                                        network.settings.broker, network.settings.own_v4,
                                        network.settings.own_v6};
    buffer_add(&reply->data, &numbers, sizeof(numbers));
    held_advance(PHASE_PLANNING);
    return message_lend(reply, GROUP_DIRECTORY, own.group.fd, err);
}

static int describe_quotas(struct message *reply, struct error *err)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < QUOTA_KINDS; i++) {
        const struct quota *quota = &own.quotas.of[i];

        if (strings_add(&reply->texts, quota->field ?: "") < 0)
            return error_memory(err);
        rc = message_lend(reply, GROUP_COUNTERS + 2 * i, quota->counters, err);
        rc = rc ?: message_lend(reply, GROUP_ALARM + 2 * i, quota->alarm, err);
    }
    return rc;
}

int group_open(const struct operation_call *call, struct error *err)
{
    const struct group_request *request = call->data;
    const struct places *places = &call->asker->places;
    const struct limits limits = {.memory = request->memory,
                                  .processes = request->processes,
                                  .millicpus = request->millicpus};
    char name[SHARE_NAME_SIZE];

    if (request->engine > ENGINE_CHOICE_LANDLOCK)
        return error_set(err, EINVAL, "there is no such engine");
    share_name(places, places->tenant, held_claim()->id, name);
    quotas_init(&own.quotas);
    own.quotas.shared_memory = held_users()->memory > 0;
    own.refused_forks = call->asker->member ? share_refused_forks(places) : 0;

    int rc = cgroup_group_create(name, &own.group, err);
    own.ours = rc == 0;
    rc = rc ?: kernel_open(&own.kernel, err);
    rc = rc ?: engine_choose(request->engine, own.kernel, &own.group, &own.engine, err);
    rc = rc
             ?: engine_choose_unix_wall(own.engine, own.kernel, &own.group, false, &own.unix_wall,
                                        err);
    rc = rc ?: quotas_apply(name, &limits, &own.quotas, err);
    rc = rc ?: describe_quotas(call->reply, err);
    return rc ?: describe(call->reply, err);
}

/* For a session that may have begun under another version, and under either guard. */
static int open_kernel_after_crash(struct error *err)
{
    const uint32_t session = cgroup_group_session(&own.group);
    const int rc = kernel_open(&own.kernel, err);

    if (rc < 0)
        return rc == -ENOENT ? 0 : rc; /* without BTF there never were any rules */
    kernel_forget_in_other_versions(session);
    /* Only one guard can stay open. */
    if (kernel_find_guard(own.kernel, GUARD_KIND_UNIX) == 0)
        guard_forget(own.kernel, session);
    kernel_find_guard(own.kernel, GUARD_KIND_LSM);
    return 0;
}

int group_find_crashed(const struct places *places, struct error *err)
{
    char name[SHARE_NAME_SIZE];
    const int rc = cgroup_group_find(share_name(places, places->tenant, held_claim()->id, name),
                                     &own.group, err);

    own.inherited = true;
    own.ours = rc == 0;
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    return cgroup_group_empty(&own.group, -1, err) ?: open_kernel_after_crash(err);
}

static int open_target_kernel(const struct target_request *request, const char *version,
                              struct error *err)
{
    if (request->stage != TARGET_NEW) {
        const int rc = kernel_open_version(version, &own.kernel, err);
        return rc < 0 && request->stage == TARGET_LEFT ? open_kernel_after_crash(err) : rc;
    }

    const int rc = kernel_open(&own.kernel, err);
    if (rc == 0 && request->lsm && kernel_find_guard(own.kernel, GUARD_KIND_LSM) < 0)
        return error_set(err, ENOENT, "the LSM programs are gone");
    if (rc == 0 && !request->lsm)
        kernel_find_guard(own.kernel, GUARD_KIND_TRACED);
    return rc;
}

int group_open_target(const struct operation_call *call, struct error *err)
{
    const struct target_request *request = call->data;
    int *fds = call->request->fds;
    const char *path = call->texts[0];

    /* A process with a second thread cannot enter the target's mount namespace. */
    quotas_find_controllers();
    own.target = true;
    own.site = (struct site){take_fd(&fds[0]), take_fd(&fds[1]), take_fd(&fds[2]),
                             request->own_mounts != 0, request->own_network != 0};
    own.engine = request->lsm ? ENGINE_BPF_LSM : ENGINE_LANDLOCK;
    own.ours = own.inherited = request->stage != TARGET_NEW;

    int rc = *path ? cgroup_group_open(path, &own.group, err) : 0;
    if (rc == 0 && *path && own.group.id != request->cgroup_id) {
        cgroup_group_close(&own.group);
        rc = error_set(err, ENOENT, "the cgroup %s was replaced", path);
    }
    own.group.id = request->cgroup_id;
    if (rc == -ENOENT && request->stage == TARGET_LEFT)
        rc = 0;
    rc = rc ?: open_target_kernel(request, call->texts[1], err);
    return rc ?: describe(call->reply, err);
}

static int check_unclaimed(uint64_t id, const char *where, struct error *err)
{
    cleanup_close int ring = ring_find(own.kernel, (uint32_t)id);

    if (ring < 0)
        return ring == -ENOENT ? 0 : error_code(err, ring, "cannot look for other sessions");
    return error_set(err, EEXIST,
                     "%s %s is walled already; `cordon ps` lists the sessions, and `cordon detach` "
                     "ends one",
                     where, own.group.path);
}

static int check_on_and_below(struct error *err)
{
    cleanup(buffer_free) struct buffer ids = {0};
    int rc = cgroup_group_ids(&own.group, &ids);

    if (rc < 0)
        return error_code(err, rc, "cannot list the cgroups below %s", own.group.path);
    for (size_t i = 0; rc == 0 && i < ids.size / sizeof(uint64_t); i++) {
        const uint64_t id = ((const uint64_t *)ids.data)[i];

        rc = check_unclaimed(id, id == own.group.id ? "the cgroup" : "a cgroup below", err);
    }
    return rc;
}

static int check_above(struct error *err)
{
    char path[PATH_MAX];
    int rc = 0;

    memcpy(path, own.group.path, sizeof(path));
    for (char *slash; rc == 0 && (slash = strrchr(path + 1, '/'));) {
        cleanup(cgroup_group_close) struct cgroup_group above = CGROUP_GROUP_NONE;

        *slash = '\0';
        rc = cgroup_group_open(path, &above, err)
                 ?: check_unclaimed(above.id, "a cgroup above", err);
    }
    return rc;
}

int group_claim_target(const struct places *places, struct error *err)
{
    cleanup_close int turn = store_open_area(places->run, "locks", true, err);

    if (turn < 0)
        return turn;
    if (lock_take(turn) < 0)
        return error_errno(err, "cannot wait for other keepers");

    /* Another version of cordon has its own rings, so only its attached programs reveal it. */
    const int rc = check_on_and_below(err) ?: check_above(err);
    cleanup_close int bare = rc ?: hooks_claim(&own.group, err);
    own.ours = bare >= 0;
    return bare < 0 ? bare : take_fd(&turn);
}

static const char *name_job(const struct operation_call *call, const char *file, char out[PATH_MAX])
{
    path_format(out, "%" PRIu32 "%s", *(const uint32_t *)call->data, file);
    return out;
}

int group_open_job(const struct operation_call *call, struct error *err)
{
    cleanup(cgroup_group_close) struct cgroup_group job = CGROUP_GROUP_NONE;
    char name[PATH_MAX];
    int rc =
        own.target ? -EPERM : cgroup_group_create_below(&own.group, name_job(call, "", name), &job);

    rc = rc ?: strings_add(&call->reply->texts, job.path);
    rc = rc ?: message_give(call->reply, cgroup_group_watch(&job));
    return rc < 0 ? error_code(err, rc, "cannot make the command's cgroup") : 0;
}

int group_kill_job(const struct operation_call *call, struct error *err)
{
    char path[PATH_MAX];
    const int rc =
        own.target ? -EPERM : file_set(own.group.fd, name_job(call, "/cgroup.kill", path), "1");

    return rc < 0 ? error_code(err, rc, "cannot kill the command") : 0;
}

uint64_t group_refused_forks(const struct asker *asker)
{
    const bool counted = asker->member && !own.inherited && own.group.fd >= 0;
    const uint64_t now = counted ? share_refused_forks(&asker->places) : 0;

    return now > own.refused_forks ? now - own.refused_forks : 0;
}

int group_lower(const struct operation_call *call, struct error *err)
{
    cleanup_close int events =
        own.target && own.site.root >= 0 ? cgroup_group_watch(&own.group) : -1;
    /* Removing a mount point would unmount it in every other container with the same root. */
    const bool runs = events >= 0 && cgroup_is_populated(events);
    const int rc = runs ? injected_undo(&own.site, held_claim()->live, err) : 0;
    struct error later;
    const int lowered = own.target && group_is_ours()
                            ? teardown_lower(own.kernel, &own.group, rc < 0 ? &later : err)
                            : 0;

    (void)call;
    return rc ?: lowered;
}

int group_remove(bool done, struct error *err)
{
    if (!own.target)
        return teardown_clear_kernel(own.kernel, &own.group, err);
    if (!done)
        return 0;
    /* First, so that no recovery can take down the walls of a later session on that cgroup. */
    unlinkat(held_claim()->live, LIVE_TARGET, 0);
    return group_is_ours() ? teardown_forget(own.kernel, &own.group, err) : 0;
}

int group_listen(const struct operation_call *call, struct error *err)
{
    const bool control = *(const uint32_t *)call->data == SOCKET_CONTROL;
    const char *name = control ? LIVE_CONTROL : LIVE_COMMANDS;
    const struct sockaddr_un address = socket_address_in(held_claim()->live, name);
    cleanup_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    /* A keeper that died has left its socket behind. */
    if (own.target)
        unlinkat(held_claim()->live, name, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return error_errno(err, "cannot make the session's %s socket", name);
    return message_give(call->reply, take_fd(&fd));
}
