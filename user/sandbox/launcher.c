/* Each command has a channel of its own, which carries a few messages only, so that init never
 * waits for the supervisor. An order is not trusted: init reads none of its descriptors. */
#include "sandbox/launcher.h"

#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "sandbox/channel.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>

static struct launched *find_row(const struct launcher *launcher, pid_t pid)
{
    for (size_t i = 0; i < launcher->count; i++)
        if (launcher->running[i].pid == pid)
            return &launcher->running[i];
    return NULL;
}

/* Init writes to it as root, so it must be an unnamed socket pair, and lead to no service. */
static bool is_channel(int fd)
{
    struct sockaddr_storage own = {0};
    struct sockaddr_storage peer;
    socklen_t own_size = sizeof(own);
    socklen_t peer_size = sizeof(peer);

    return getsockname(fd, (struct sockaddr *)&own, &own_size) == 0 &&
           getpeername(fd, (struct sockaddr *)&peer, &peer_size) == 0 && own.ss_family == AF_UNIX &&
           own_size == sizeof(sa_family_t) && peer_size == sizeof(sa_family_t);
}

static int launch(struct launcher *launcher, struct sandbox_order *order, struct error *err)
{
    struct sandbox_spec spec = *launcher->model->spec;
    struct command command = *launcher->model;
    struct launched *row = find_row(launcher, 0);
    cleanup_close int master = -1;

    if (!row && !(row = array_push(&launcher->running, &launcher->count, sizeof(*row))))
        return error_memory(err);
    spec.terminal = order->terminal;
    spec.window = order->window;
    memcpy(spec.stdio, order->fds, sizeof(spec.stdio));
    command.spec = &spec;
    command.channel = order->fds[ORDER_CHANNEL];
    command.arguments = order->fds[ORDER_ARGUMENTS];
    command.builtin = *(const unsigned char *)&order->builtin != 0;
    command.expendable = *(const unsigned char *)&order->expendable != 0;
    command.settings = order->settings;

    const int rc = command_open_terminal(&command, &master, err);
    const pid_t pid = rc < 0 ? rc : command_join(&command, order->job, err);
    closep(&command.terminal);
    if (pid < 0)
        return pid;
    *row = (struct launched){pid, take_fd(&order->fds[ORDER_CHANNEL])};
    channel_send(row->channel, &(struct sandbox_news){SANDBOX_STARTED, pid, {master, -1}, {""}});
    return 0;
}

bool launcher_obey(struct launcher *launcher, int channel)
{
    struct sandbox_order order;
    struct error err;

    if (fds_receive(channel, &order, sizeof(order), order.fds, ORDER_FDS) < 0)
        return false;
    if (order.pid > 0) {
        /* Just after its start, it has no group yet. */
        if (kill(-order.pid, order.signal) < 0 && find_row(launcher, order.pid))
            kill(order.pid, order.signal);
    } else if (is_channel(order.fds[ORDER_CHANNEL])) {
        const int rc = launch(launcher, &order, &err);
        if (rc < 0)
            channel_fail(order.fds[ORDER_CHANNEL], rc, &err);
    }
    fds_close(order.fds, ORDER_FDS);
    return true;
}

void launcher_reaped(struct launcher *launcher, pid_t pid, int status)
{
    struct launched *row = find_row(launcher, pid);

    if (!row)
        return;
    channel_tell(row->channel, SANDBOX_ENDED, status);
    closep(&row->channel);
    row->pid = 0;
}
