#include "attach/exec_holders.h"

#include "base/cleanup.h"
#include "base/confinement.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* A FIFO. One of the holders has a lock on it, by which it is found. A byte in it dismisses both.
 */
#define BELL "exec-holders"

enum {
    HELD_AS = 0,
    RETRY_MS = 100,
};

/* Forks, and returns in both processes a socket that hangs up when the other ends. */
static int split(void)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
        return -1;

    const pid_t twin = fork();
    close(ends[twin == 0]);
    if (twin < 0)
        closep(&ends[1]);
    return ends[twin != 0];
}

static void hold(int bell, int events)
{
    struct pollfd waits[] = {{bell, POLLIN, 0}, {events, POLLPRI, 0}, {-1, POLLIN, 0}};
    struct pollfd *twin = &waits[2];

    while (!waits[0].revents && cgroup_is_populated(events)) {
        if (twin->revents)
            closep(&twin->fd);
        if (twin->fd < 0)
            twin->fd = split();
        lock_as_process(bell, false);
        /* The kernel may drop a cgroup's event that closely follows another. */
        poll(waits, ARRAY_SIZE(waits), twin->fd < 0 || waits[1].revents ? RETRY_MS : -1);
    }
}

static int spare_from_oom(void *unused)
{
    (void)unused;
    /* Root may lack the capability for this. */
    file_set(AT_FDCWD, "/proc/self/oom_score_adj", "-1000");
    return signal(SIGCHLD, SIG_IGN) == SIG_ERR ? -errno : 0;
}

int exec_holders_open(int live)
{
    return file_open(live, BELL, O_RDWR | O_NONBLOCK | O_NOFOLLOW, 0);
}

int exec_holders_start(int live, int gate, const struct cgroup_group *group, struct error *err)
{
    cleanup_close int earlier = exec_holders_open(live);
    cleanup_close int events = cgroup_group_watch(group);
    int ready[2];
    char byte;

    unlinkat(live, BELL, 0);

    cleanup_close int bell = mkfifoat(live, BELL, 0600) < 0 ? -errno : exec_holders_open(live);
    if (events < 0 || bell < 0 || pipe2(ready, O_CLOEXEC) < 0)
        return error_code(err,
                          events < 0 ? events
                          : bell < 0 ? bell
                                     : -errno,
                          "cannot keep the program wall standing");

    cleanup_close int heard = ready[0];
    const pid_t pid = spawn(&(struct spawn){.prepare = spare_from_oom,
                                            .wipe_environment = true,
                                            .signals = SPAWN_SIGNALS_BLOCKED,
                                            .name = "cordon-holder",
                                            .stdio = (int[]){[HELD_AS] = gate, 1, 2},
                                            SPAWN_KEEP(HELD_AS, bell, events, ready[1]),
                                            .own_session = true,
                                            .helper = RESERVED_ID_COMMAND});
    if (pid == 0) {
        if (confine_process(CONFINE_TWIN, err) == 0 && write(ready[1], "", 1) == 1)
            hold(bell, events);
        _exit(0);
    }
    close(ready[1]);
    if (TEMP_FAILURE_RETRY(read(heard, &byte, 1)) != 1)
        return error_set(err, ECHILD, "cannot start the process that holds the program wall");
    exec_holders_dismiss(earlier);
    return take_fd(&bell);
}

int exec_holders_borrow(int holders)
{
    cleanup_close int holder = lock_open_holder(holders);
    const int gate = holder < 0 ? -1 : pidfd_getfd(holder, HELD_AS, 0);

    return gate < 0 ? -ESRCH : gate;
}

void exec_holders_dismiss(int holders)
{
    if (holders >= 0)
        file_write_all(holders, "", 1);
}
