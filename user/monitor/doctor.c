#include "monitor/doctor.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/mount.h"
#include "kernel/quota.h"
#include "kernel/reset.h"
#include "monitor/teardown.h"
#include "protocol/session.h"
#include "sandbox/landlock.h"
#include "store/store.h"
#include "walls/engine.h"

#include <fcntl.h>
#include <string.h>
#include <sys/fanotify.h>

struct trial {
    struct claim claim;
    struct cgroup_group group;
    struct kernel *kernel;
    bool bpf_lsm;
    bool landlock;
    struct error finding;
};

static enum trial_result say(struct trial *trial, enum trial_result result, const char *text)
{
    error_set(&trial->finding, 0, "%s", text);
    return result;
}

static enum trial_result try_cgroup(struct trial *trial)
{
    if (cgroup_group_create(trial->claim.id, &trial->group, &trial->finding) < 0)
        return TRIAL_FAILS;
    return say(trial, TRIAL_WORKS, "a group can be made for each session");
}

static enum trial_result try_network(struct trial *trial)
{
    if (kernel_open(&trial->kernel, &trial->finding) < 0)
        return TRIAL_FAILS;
    return say(trial, TRIAL_WORKS, "the BPF programs are loaded");
}

static enum trial_result try_reset(struct trial *trial)
{
    if (reset_probe() == 0)
        return say(trial, TRIAL_WORKS, "a refused TLS name fails its client at once");
    return say(trial, TRIAL_LIMITED,
               "a refused TLS name is blocked, but its client waits for its own time-out; the "
               "kernel needs CONFIG_INET_DIAG_DESTROY and the tcp_diag module");
}

static enum trial_result try_bpf_lsm(struct trial *trial)
{
    enum engine engine;

    if (!trial->kernel || trial->group.fd < 0)
        return say(trial, TRIAL_LIMITED, "not tried, for the failure above");
    trial->bpf_lsm = engine_choose(ENGINE_CHOICE_BPF_LSM, trial->kernel, &trial->group, &engine,
                                   &trial->finding) == 0;
    return trial->bpf_lsm ? say(trial, TRIAL_WORKS, "it denied a canary") : TRIAL_LIMITED;
}

static enum trial_result try_landlock(struct trial *trial)
{
    const int abi = landlock_check(&trial->finding);

    trial->landlock = abi > 0;
    if (!trial->landlock)
        return TRIAL_LIMITED;
    error_set(&trial->finding, 0,
              "version %d. Its gaps: the loader can be made to start a program that lies in a "
              "library directory; exec events are inferred",
              abi);
    return TRIAL_WORKS;
}

static enum trial_result try_engine(struct trial *trial)
{
    if (!trial->bpf_lsm && !trial->landlock)
        return say(trial, TRIAL_FAILS, "none; enable one of the two above");
    return say(trial, TRIAL_WORKS, engine_name(trial->bpf_lsm ? ENGINE_BPF_LSM : ENGINE_LANDLOCK));
}

static enum trial_result try_unix_sockets(struct trial *trial)
{
    const enum engine engine = trial->bpf_lsm ? ENGINE_BPF_LSM : ENGINE_LANDLOCK;
    enum unix_wall wall;

    if (!trial->kernel || trial->group.fd < 0)
        return say(trial, TRIAL_LIMITED, "not tried, for the failure above");
    if (engine_choose_unix_wall(engine, trial->kernel, &trial->group, true, &wall,
                                &trial->finding) < 0)
        return TRIAL_FAILS;
    if (wall == UNIX_WALL_BPF)
        return say(trial, TRIAL_WORKS, "closed both ways at a session's edge, by BPF");
    if (wall == UNIX_WALL_LANDLOCK)
        return say(trial, TRIAL_WORKS,
                   "Landlock closes the host's; the host can connect to a session's socket files");
    error_wrap(
        &trial->finding, 0,
        "sessions get none but stream pairs without bpf-lsm, BPF tracing programs or Linux 7.1");
    return TRIAL_LIMITED;
}

static enum trial_result try_limits(struct trial *trial)
{
    static const struct limits needed = {.processes = 1};
    static const struct limits optional = {.memory = 1 << 30, .millicpus = 1000};
    cleanup(quotas_close) struct quotas quotas;

    quotas_init(&quotas);
    if (trial->group.fd < 0)
        return say(trial, TRIAL_LIMITED, "not tried, for the failure above");
    if (quotas_apply(trial->claim.id, &needed, &quotas, &trial->finding) < 0)
        return TRIAL_FAILS;
    if (quotas_apply(trial->claim.id, &optional, &quotas, &trial->finding) < 0)
        return TRIAL_LIMITED;
    return say(trial, TRIAL_WORKS, "processes, memory and cpu");
}

static enum trial_result try_namespaces(struct trial *trial)
{
    cleanup_close int mount = mount_new("tmpfs", NULL, 0, &trial->finding);

    if (mount < 0)
        return TRIAL_FAILS;

    /* -EINVAL means only that tmpfs cannot map ids. Any other failure is the user namespace's. */
    const int rc = mount_swap_owner(mount, 0, 0, RESERVED_ID_COMMAND, RESERVED_ID_COMMAND);
    if (rc == 0 || rc == -EINVAL)
        return say(trial, TRIAL_WORKS, "user namespaces can be made");
    error_code(&trial->finding, rc, "no user namespace; raise the sysctl user.max_user_namespaces");
    return TRIAL_FAILS;
}

static enum trial_result try_overlay(struct trial *trial)
{
    cleanup_close int context = fsopen("overlay", FSOPEN_CLOEXEC);

    if (context < 0)
        return say(trial, TRIAL_LIMITED, "only `direct` works; load the overlay module");
    return say(trial, TRIAL_WORKS, "overlayfs is there");
}

static enum trial_result try_credentials(struct trial *trial)
{
    cleanup(buffer_free) struct buffer groups = {0};

    if (trial->bpf_lsm)
        return say(trial, TRIAL_WORKS, "bound to the cgroup by BPF LSM");

    cleanup_close int group = fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC, O_RDONLY);
    if (group < 0) {
        error_errno(&trial->finding, "no fanotify (see CONFIG_FANOTIFY_ACCESS_PERMISSIONS and "
                                     "fs.fanotify.max_user_groups)");
        return TRIAL_LIMITED;
    }
    file_read(AT_FDCWD, "/proc/sys/fs/fanotify/max_user_groups", 32, &groups);
    error_set(&trial->finding, 0,
              "bound to the cgroup by fanotify, for at most %ld sessions at once "
              "(fs.fanotify.max_user_groups)",
              strtol(buffer_text(&groups), NULL, 10));
    return TRIAL_WORKS;
}

static enum trial_result try_containers(struct trial *trial)
{
    if (!trial->kernel || trial->group.fd < 0)
        return say(trial, TRIAL_LIMITED, "not tried, for the failure above");
    return say(trial, TRIAL_WORKS,
               "all three walls can be raised; `sudo cordon runtime engine` says by what");
}

static const struct {
    const char *subject;
    enum trial_result (*run)(struct trial *trial);
} trials[] = {
    {"cgroup v2", try_cgroup},  {"network", try_network},         {"resets", try_reset},
    {"bpf-lsm", try_bpf_lsm},   {"landlock", try_landlock},       {"engine", try_engine},
    {"unix", try_unix_sockets}, {"limits", try_limits},           {"sandbox", try_namespaces},
    {"workspace", try_overlay}, {"credentials", try_credentials}, {"containers", try_containers},
};

int doctor_try_host(const struct operation_call *call, struct error *err)
{
    struct trial trial = {.claim = CLAIM_NONE, .group = CGROUP_GROUP_NONE};
    int rc = store_create(&call->asker->places, NULL, &trial.claim, err);
    bool whole = true;

    if (rc < 0)
        return rc;
    for (size_t i = 0; i < ARRAY_SIZE(trials); i++) {
        const uint32_t result = trials[i].run(&trial);

        buffer_add(&call->reply->data, &result, sizeof(result));
        whole &= strings_add(&call->reply->texts, trials[i].subject) == 0 &&
                 strings_add(&call->reply->texts, trial.finding.text) == 0;
    }
    rc = teardown_clear_kernel(NULL, &trial.group, err);
    rc = rc ?: store_finish(&call->asker->places, &trial.claim, err);
    cgroup_group_close(&trial.group);
    kernel_freep(&trial.kernel);
    store_release(&trial.claim);
    return rc == 0 && !whole ? error_memory(err) : rc;
}
