#include "api/program/task.h"

#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "base/file.h"
#include "sandbox/sandbox.h"

#include <fcntl.h>
#include <poll.h>

enum {
    PIPE_BYTES = 1 << 20,
    REASON_BYTES_MAX = 4096,
    TOOL_NAME_SIZE = 32,
    ERRNO_MAX = 124, /* a status above it is cordon's own, or a signal */
};

static int open_pipes(int inner[3], int outer[3], struct error *err)
{
    for (int i = 0; i < 3; i++) {
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0)
            return error_errno(err, "cannot make a pipe");
        inner[i] = ends[i != STDIN_FILENO];
        outer[i] = ends[i == STDIN_FILENO];
        fcntl(outer[i], F_SETFL, O_NONBLOCK);
    }
    return 0;
}

static int launch_on_terminal(const struct exchange *exchange, const struct command_order *order,
                              const struct winsize *window, struct task *task, struct error *err)
{
    static const int stdio[3] = {SANDBOX_TERMINAL, SANDBOX_TERMINAL, SANDBOX_TERMINAL};
    cleanup_close int model = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct terminal terminal = TERMINAL_NONE;

    /* A new pty has the kernel's default modes. */
    if (model < 0 || tcgetattr(model, &terminal.given) < 0)
        return error_set(err, EIO, "cannot open a terminal");
    terminal.given.c_iflag |= IUTF8;
    terminal.window = *window;

    const int rc = command_launch_on(&exchange->server->request, exchange->id, order, stdio,
                                     &terminal, &task->handle, &task->fds[STDOUT_FILENO], err);
    if (rc < 0)
        return rc;
    fcntl(task->fds[STDOUT_FILENO], F_SETFL, O_NONBLOCK);
    task->fds[STDIN_FILENO] = fcntl(task->fds[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
    return 0;
}

int task_launch(const struct exchange *exchange, const struct command_order *order,
                const struct winsize *window, struct task *task, struct error *err)
{
    int inner[3] = {-1, -1, -1};

    if (window)
        return launch_on_terminal(exchange, order, window, task, err);

    const int rc = open_pipes(inner, task->fds, err)
                       ?: command_launch(&exchange->server->request, exchange->id, order, inner,
                                         &task->handle, err);
    fds_close(inner, ARRAY_SIZE(inner));
    return rc;
}

int task_launch_builtin(const struct exchange *exchange, const char *const *words,
                        struct task *task, struct error *err)
{
    char tool[TOOL_NAME_SIZE];

    snprintf(tool, sizeof(tool), "api.%s", words[0]);

    const struct command_order order = {
        .label = {.tool = tool, .path = words[1]}, .argv = (char *const *)words, .builtin = true};
    const int rc = task_launch(exchange, &order, NULL, task, err);

    /* The kernel refuses that once a user's pipes are large in sum, and they then stay small. */
    fcntl(task->fds[STDIN_FILENO], F_SETPIPE_SZ, PIPE_BYTES);
    fcntl(task->fds[STDOUT_FILENO], F_SETPIPE_SZ, PIPE_BYTES);
    return rc;
}

int task_write(int fd, const void *data, size_t size, struct error *err)
{
    for (size_t at = 0; at < size;) {
        const ssize_t put = write(fd, (const char *)data + at, size - at);

        if (put >= 0)
            at += (size_t)put;
        else if (errno != EAGAIN ||
                 poll(&(struct pollfd){fd, POLLOUT, 0}, 1, CLIENT_PATIENCE_MS) <= 0)
            return error_set(err, EPIPE, "the command does not read its input");
    }
    return 0;
}

ssize_t task_read(const struct exchange *exchange, const struct task *task, void *out, size_t room)
{
    for (;;) {
        struct pollfd fds[] = {{task->fds[STDOUT_FILENO], POLLIN, 0},
                               {exchange->client->fd, POLLRDHUP, 0}};
        const ssize_t size = read(task->fds[STDOUT_FILENO], out, room);

        if (size >= 0 || errno != EAGAIN)
            return size < 0 ? 0 : size;
        if (poll(fds, ARRAY_SIZE(fds), -1) < 0 || fds[1].revents)
            return -EPIPE;
    }
}

int task_finish_builtin(struct task *task, struct error *err)
{
    cleanup(command_result_free) struct command_result result = {0};
    char reason[REASON_BYTES_MAX] = "";

    closep(&task->fds[STDIN_FILENO]);

    const int rc = command_wait(&task->handle, &result, err);
    if (rc < 0 || result.status == 0)
        return rc;
    if (read(task->fds[STDERR_FILENO], reason, sizeof(reason) - 1) > 0 &&
        result.status <= ERRNO_MAX)
        return error_set(err, result.status, "%s", reason);
    return error_set(err, result.outcome.ending == ENDING_DISK_LIMIT ? ENOSPC : EIO, "%s",
                     result.errors.count ? result.errors.items[0] : "it was killed in the sandbox");
}

void task_close(struct task *task)
{
    command_close(&task->handle);
    fds_close(task->fds, ARRAY_SIZE(task->fds));
}
