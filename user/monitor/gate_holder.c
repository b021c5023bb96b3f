#include "monitor/gate_holder.h"

#include "base/cleanup.h"
#include "base/lock.h"
#include "base/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

/* The holder is found by its lock on this file, which unlike a pid cannot pass to another. */
#define LOCK "gate"

enum {
    HELD_AS = 0
};

static void hold(int lock, int events, int ready)
{
    if (lock_as_process(lock, false) < 0 || write(ready, "", 1) != 1)
        _exit(1);
    while (cgroup_is_populated(events))
        poll(&(struct pollfd){.fd = events, .events = POLLPRI}, 1, -1);
    _exit(0);
}

int gate_holder_start(int live, int gate, const struct cgroup_group *group, struct error *err)
{
    cleanup_close int events = cgroup_group_watch(group);
    cleanup_close int lock = openat(live, LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int pair[2];
    char byte;

    if (events < 0 || lock < 0 || pipe2(pair, O_CLOEXEC) < 0)
        return error_code(err, events < 0 ? events : -errno, "cannot guard the credentials");

    cleanup_close int heard = pair[0];
    const pid_t pid = spawn(&(struct spawn){
        .wipe_environment = true,
        .signals = SPAWN_SIGNALS_BLOCKED,
        .name = "cordon-gate",
        .stdio = (int[]){[HELD_AS] = gate, 1, 2},
        SPAWN_KEEP(HELD_AS, lock, events, pair[1]),
        .own_session = true,
    });
    if (pid == 0)
        hold(lock, events, pair[1]);
    close(pair[1]);
    if (TEMP_FAILURE_RETRY(read(heard, &byte, 1)) != 1)
        return error_set(err, ECHILD, "cannot start the process that guards the credentials");
    return 0;
}

static int open_holder(int live)
{
    cleanup_close int lock = openat(live, LOCK, O_RDWR | O_CLOEXEC);

    return lock_open_holder(lock);
}

int gate_holder_borrow(int live)
{
    cleanup_close int holder = open_holder(live);
    const int gate = holder < 0 ? -1 : pidfd_getfd(holder, HELD_AS, 0);

    return gate < 0 ? -ESRCH : gate;
}

void gate_holder_stop(int live)
{
    cleanup_close int holder = open_holder(live);
    siginfo_t ignored;

    if (holder < 0 || pidfd_send_signal(holder, SIGKILL, NULL, 0) < 0)
        return;
    /* Only the monitor that started it can reap it, so wait on its pidfd first. */
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = holder, .events = POLLIN}, 1, -1));
    waitid(P_PIDFD, (id_t)holder, &ignored, WEXITED | WNOHANG);
}
