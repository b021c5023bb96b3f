#include "top/launcher.h"

#include "base/cleanup.h"
#include "base/spawn.h"
#include "store/store.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct order {
    uint32_t verb;
    char id[SESSION_ID_SIZE];
};

static void carry_out(const struct order *order)
{
    const pid_t pid = spawn(&(struct spawn){.signals = SPAWN_SIGNALS_UNBLOCKED});

    if (pid == 0) {
        execl("/proc/self/exe", "cordon", order->verb == LAUNCHER_STOP ? "stop" : "diff", order->id,
              NULL);
        _exit(SPAWN_FAILED);
    }
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

static _Noreturn void serve(int fd)
{
    for (struct order order; recv(fd, &order, sizeof(order), 0) == sizeof(order);) {
        order.id[SESSION_ID_SIZE - 1] = '\0';
        if (store_is_id(order.id))
            carry_out(&order);
        send(fd, "", 1, MSG_NOSIGNAL);
    }
    _exit(EXIT_SUCCESS);
}

int launcher_open(struct error *err)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot make a socket pair");

    cleanup_close int ours = ends[0];
    cleanup_close int theirs = ends[1];
    const pid_t pid =
        spawn(&(struct spawn){.signals = SPAWN_SIGNALS_BLOCKED, SPAWN_KEEP(0, 1, 2, theirs)});
    if (pid == 0)
        serve(theirs);
    return pid < 0 ? error_code(err, pid, "cannot start a process") : take_fd(&ours);
}

int launcher_run(int launcher, enum launcher_verb verb, const char *id, struct error *err)
{
    struct order order = {.verb = verb};

    snprintf(order.id, sizeof(order.id), "%s", id);
    if (send(launcher, &order, sizeof(order), MSG_NOSIGNAL) < 0 ||
        TEMP_FAILURE_RETRY(recv(launcher, &(char){0}, 1, 0)) != 1)
        return error_set(err, EPIPE, "the process that runs other verbs has ended");
    return 0;
}
