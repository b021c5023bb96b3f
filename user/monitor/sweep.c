#include "monitor/sweep.h"

#include "base/cleanup.h"
#include "protocol/launch.h"
#include "sink/forward_status.h"
#include "store/catalog.h"
#include "store/store.h"

#include <fcntl.h>
#include <sys/wait.h>

/* The process that is started forks into its cgroup, and ends at once. */
static int launch(const struct places *places, const char *mode, uid_t owner, int fd,
                  struct error *err)
{
    cleanup_close int null = fd < 0 ? open("/dev/null", O_WRONLY | O_CLOEXEC) : -1;
    char operand[16];
    int status = 0;

    snprintf(operand, sizeof(operand), "%u", owner);

    const pid_t pid = launch_monitor(places, mode, operand, fd < 0 ? null : fd, err);
    if (pid < 0)
        return pid;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status == 0 ? 0 : error_set(err, ECHILD, "cannot start a process in cordon's cgroup");
}

/* Returns the pipe on which the recovery reports, and which closes when it is over. */
static int clear(const struct places *places, uid_t owner, struct error *err)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");

    cleanup_close int reader = ends[0];
    cleanup_close int writer = ends[1];
    return launch(places, LAUNCH_CLEAR, owner, writer, err) ?: take_fd(&reader);
}

int sweep_recover(const struct operation_call *call, struct error *err)
{
    const struct places *places = &call->asker->places;
    const char *session = call->texts[0];
    const bool named = !call->asker->member && store_is_id(session);
    const uid_t awaited = named ? catalog_owner(places, session) : places->tenant;
    cleanup(buffer_free) struct buffer owners = {0};
    struct error ignored;
    int rc = named && !awaited ? 0 : store_list_crashed(places, awaited, &owners, err);

    for (size_t i = 0; i < owners.size / sizeof(uid_t); i++) {
        const uid_t owner = ((const uid_t *)owners.data)[i];

        /* Where a sweep fails the sessions stay, and the next command tries again. */
        if (owner == awaited)
            rc = message_give(call->reply, clear(places, owner, err));
        else
            launch(places, LAUNCH_SWEEP, owner, -1, &ignored);
    }
    return rc;
}

int sweep_summon_forwarder(const struct operation_call *call, struct error *err)
{
    const struct places *places = &call->asker->places;
    int rc = forward_want(places, err);

    if (rc == 0 && !forward_pid(places) && (rc = launch(places, LAUNCH_FORWARD, 0, -1, err)) < 0)
        error_wrap(err, rc, "cannot start the forwarder");
    return rc;
}
