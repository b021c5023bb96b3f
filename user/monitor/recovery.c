#include "monitor/recovery.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/helper.h"
#include "base/lock.h"
#include "base/process.h"
#include "base/spawn.h"
#include "kernel/share.h"
#include "monitor/group.h"
#include "monitor/held.h"
#include "monitor/lines.h"
#include "monitor/table.h"
#include "monitor/worker.h"
#include "protocol/launch.h"
#include "store/owner.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

struct recovery {
    struct places places; /* as the owner sees them */
    int notes;
};

/* A session too old to have LIVE_CALLER gets its owner's ids from the user database. */
static int read_caller(int live, uid_t owner, struct caller *out, struct error *err)
{
    struct buffer file = {0};

    if (file_read(live, LIVE_CALLER, (NGROUPS_MAX + 2) * sizeof(gid_t), &file) < 0 ||
        file.size < 2 * sizeof(gid_t)) {
        buffer_free(&file);
        return caller_find(owner, out, err);
    }

    gid_t *ids = (gid_t *)file.data;
    *out = (struct caller){ids[0], ids[1], ids + 2, file.size / sizeof(gid_t) - 2, NULL, NULL};
    return caller_look_up(out, NULL, false, err);
}

static int await(pid_t pid, const char *id, struct error *err)
{
    int status = 0;

    if (pid < 0)
        return error_code(err, pid, "cannot start a process to recover session %s", id);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return WIFSIGNALED(status) ? error_set(err, ECHILD, "the recovery of session %s was killed", id)
                               : 0;
}

/* The monitor of one crashed session. If some processes do not die, the worker still revokes. */
static int monitor_recovery(const struct recovery *recovery, const struct claim *claim,
                            struct error *err)
{
    const uid_t owner = recovery->places.tenant;
    struct asker asker = {.places = recovery->places, .member = true};
    const int stdio[] = {STDIN_FILENO, recovery->notes, STDERR_FILENO};
    struct error trouble;

    int rc = read_caller(claim->live, owner, &asker.caller, err);
    rc = rc ?: held_take_over(&asker, claim, err);
    rc = rc ?: lines_open(&asker, operation_find, err);
    if (rc < 0)
        return rc;
    if (group_find_crashed(&recovery->places, &trouble) < 0)
        launch_report(recovery->notes, LAUNCH_FAILURE, trouble.text);
    else
        held_advance(PHASE_ENDED);

    const pid_t worker =
        worker_spawn(&recovery->places, &asker.caller, LAUNCH_RECOVER,
                     held_phase() == PHASE_ENDED ? claim->id : NULL, stdio, NULL, 0, err);
    return worker < 0 ? worker : lines_serve(err) ?: await(worker, claim->id, err);
}

/* A container's keeper starts as root, and claims the session through a monitor of its own. */
static int resume_target(const struct recovery *recovery, const char *id, struct error *err)
{
    cleanup_close int program = helper_open("cordon", err);
    const int stdio[] = {STDIN_FILENO, recovery->notes, STDERR_FILENO};

    if (program < 0)
        return program;

    const pid_t pid = spawn(&(struct spawn){.signals = SPAWN_SIGNALS_UNBLOCKED, .stdio = stdio});
    if (pid == 0)
        _exit(launch_exec(program, "cordon", &recovery->places, LAUNCH_RESUME, id, NULL, 0) < 0);
    return await(pid, id, err);
}

/* This process keeps the lock meanwhile: no child inherits it. */
static int recover(void *context, struct claim *claim, struct error *err)
{
    const struct recovery *recovery = context;

    if (faccessat(claim->live, LIVE_TARGET, F_OK, 0) == 0) {
        store_release(claim);
        return resume_target(recovery, claim->id, err);
    }

    const pid_t pid = spawn(&(struct spawn){.name = MONITOR_PROGRAM, .death_signal = SIGKILL});
    if (pid == 0) {
        if (monitor_recovery(recovery, claim, err) < 0)
            launch_report(recovery->notes, LAUNCH_FAILURE, err->text);
        _exit(EXIT_SUCCESS);
    }

    const int rc = await(pid, claim->id, err);
    store_release(claim);
    return rc;
}

/* Returns 0 in the new process, which is in the owner's background group. */
static pid_t fork_into_share(const struct places *places, uid_t owner, struct error *err)
{
    cleanup(cgroup_group_close) struct cgroup_group group = CGROUP_GROUP_NONE;
    cleanup_close int pidfd = -1;
    char path[PATH_MAX];
    const bool members = share_current(path) != NULL;
    const pid_t pid =
        share_open(places, owner, &group, err) ?: cgroup_group_fork(&group, 0, &pidfd);

    if (pid == 0 && members)
        share_leave();
    if (pid == 0 && owner && share_join(places, owner, err) < 0)
        _exit(EXIT_FAILURE);
    return pid;
}

int recovery_clear(const struct places *places, uid_t owner, int notes, struct error *err)
{
    struct recovery recovery = {store_view(places, owner), notes < 0 ? STDOUT_FILENO : notes};
    const pid_t pid = fork_into_share(places, owner, err);

    if (pid != 0)
        return pid < 0 ? pid : 0;
    process_reset_signals();
    prctl(PR_SET_NAME, "cordon-sweeper");

    cleanup_close int turn = store_open_users_area(places->run, owner, "sweep", true, err);
    if (notes < 0 && lock_try(turn) < 0)
        return 0;
    if (store_each_crashed(&recovery.places, recover, &recovery, err) < 0)
        launch_report(recovery.notes, LAUNCH_FAILURE, err->text);
    return 0;
}

int recovery_start_forwarder(const struct places *places, struct error *err)
{
    const int root_size = (int)(strlen(places->etc) - strlen("/etc/cordon"));
    const char *const argv[] = {"cordon", "forward", "--until-idle", NULL};
    char program[PATH_MAX];
    char root[PATH_MAX];
    sigset_t none;
    const pid_t pid = helper_find("cordon", program, err) ?: fork_into_share(places, 0, err);

    if (pid != 0)
        return pid < 0 ? pid : 0;
    process_reset_signals();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    path_format(root, "CORDON_ROOT=%.*s", root_size, places->etc);
    execve(program, (char *const *)argv, (char *const[]){root_size > 0 ? root : NULL, NULL});
    return error_errno(err, "cannot start %s", program);
}
