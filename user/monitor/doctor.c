#include "monitor/doctor.h"

#include "base/cleanup.h"
#include "base/mount.h"
#include "kernel/quota.h"
#include "kernel/reset.h"
#include "monitor/teardown.h"
#include "protocol/session.h"
#include "store/store.h"
#include "walls/engine.h"

#include <fcntl.h>
#include <sys/fanotify.h>

struct trials {
    struct claim claim;
    struct cgroup_group group;
    struct kernel *kernel;
    struct quotas quotas;
    int32_t results[TRIAL_COUNT];
};

static int try_user_namespace(struct error *err)
{
    cleanup_close int mount = mount_new("tmpfs", NULL, 0, err);

    if (mount < 0)
        return mount;

    /* -EINVAL means only that tmpfs cannot map ids. Any other failure is the user namespace's. */
    const int rc = mount_swap_owner(mount, 0, 0, RESERVED_ID_COMMAND, RESERVED_ID_COMMAND);
    if (rc == 0 || rc == -EINVAL)
        return 0;
    return error_code(err, rc, "no user namespace; raise the sysctl user.max_user_namespaces");
}

static int try_descriptor(int fd)
{
    return fd < 0 || close(fd) < 0 ? -errno : 0;
}

static int try_one(struct trials *all, enum host_trial trial, struct error *err)
{
    static const struct limits needed = {.processes = 1};
    static const struct limits optional = {.memory = 1 << 30, .millicpus = 1000};
    const bool walled = all->kernel && all->group.fd >= 0;
    enum engine engine = all->results[TRIAL_BPF_LSM] == 0 ? ENGINE_BPF_LSM : ENGINE_LANDLOCK;
    enum unix_wall wall;

    switch (trial) {
    case TRIAL_CGROUP:
        return cgroup_group_create(all->claim.id, &all->group, err);
    case TRIAL_NETWORK:
        return kernel_open(&all->kernel, err);
    case TRIAL_RESET:
        return reset_probe();
    case TRIAL_BPF_LSM:
        return walled ? engine_choose(ENGINE_CHOICE_BPF_LSM, all->kernel, &all->group, &engine, err)
                      : TRIAL_SKIPPED;
    case TRIAL_UNIX_WALL:
        return walled ? engine_choose_unix_wall(engine, all->kernel, &all->group, true, &wall, err)
                            ?: (int)wall
                      : TRIAL_SKIPPED;
    case TRIAL_PROCESS_LIMIT:
    case TRIAL_OTHER_LIMITS:
        return all->group.fd < 0
                   ? TRIAL_SKIPPED
                   : quotas_apply(all->claim.id, trial == TRIAL_PROCESS_LIMIT ? &needed : &optional,
                                  &all->quotas, err);
    case TRIAL_USER_NAMESPACE:
        return try_user_namespace(err);
    case TRIAL_OVERLAY:
        return try_descriptor(fsopen("overlay", FSOPEN_CLOEXEC));
    default:
        return try_descriptor(fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC, O_RDONLY));
    }
}

int doctor_try_host(const struct operation_call *call, struct error *err)
{
    struct trials all = {.claim = CLAIM_NONE, .group = CGROUP_GROUP_NONE};
    int rc = store_create(&call->asker->places, NULL, &all.claim, err);

    if (rc < 0)
        return rc;
    quotas_init(&all.quotas);
    for (enum host_trial trial = 0; trial < TRIAL_COUNT; trial++) {
        struct error finding = {""};

        all.results[trial] = try_one(&all, trial, &finding);
        call->reply->data.failed |= strings_add(&call->reply->texts, finding.text) < 0;
    }
    buffer_add(&call->reply->data, all.results, sizeof(all.results));
    quotas_close(&all.quotas);
    rc = teardown_clear_kernel(NULL, &all.group, err);
    rc = rc ?: store_finish(&call->asker->places, &all.claim, err);
    cgroup_group_close(&all.group);
    kernel_freep(&all.kernel);
    store_release(&all.claim);
    return rc;
}
