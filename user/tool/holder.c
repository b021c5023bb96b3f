/*
 * A holder removes its socket once a caller has been told that the shell is gone. So a socket with
 * no listener means that a shell was lost and nobody was told.
 */
#include "tool/holder.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/confinement.h"
#include "base/file.h"
#include "base/lock.h"
#include "protocol/ask.h"
#include "store/background.h"
#include "store/live.h"
#include "tool/shell.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

enum {
    ANSWER_MAX = 1 << 20,
    FIRST_CALLER_MS = 10000,
};

/* The holder greets with a byte. The caller sends this, and the command. The holder answers with a
 * byte for `is_error`, and the text. */
struct order {
    uint64_t timeout;
    uint32_t size;
    uint32_t end_shell;
};

static bool put(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t sent = send(fd, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent < 0 ? 0 : (size_t)sent;
    }
    return true;
}

static bool get(int fd, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t got = TEMP_FAILURE_RETRY(recv(fd, (char *)data + done, size - done, 0));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

/* Returns whether the shell can take another command. */
static bool serve(struct shell *shell, int caller)
{
    cleanup(reply_free) struct reply reply = {0};
    cleanup_free char *command = NULL;
    struct order order;

    if (!put(caller, "", 1) || !get(caller, &order, sizeof(order)) ||
        order.size > HOLDER_COMMAND_MAX)
        return true;
    command = calloc(1, (size_t)order.size + 1);
    if (!command || !get(caller, command, order.size))
        return true;

    const enum shell_state state =
        order.end_shell ? SHELL_ENDED : shell_run(shell, command, order.timeout, caller, &reply);
    if (state != SHELL_READY)
        shell_close(shell);
    if (state == SHELL_ENDED)
        live_forget_shell(&shell->request->places, shell->id);
    if (state != SHELL_ABANDONED && put(caller, &(char){(char)reply.is_error}, 1))
        put(caller, reply.text.data, reply.text.size);
    return state == SHELL_READY;
}

static bool serve_next(struct shell *shell, int listener)
{
    cleanup_close int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

    return caller >= 0 && serve(shell, caller);
}

struct holder {
    const struct tool_target *target;
    int line; /* the holder's own to the monitor; -1 for root */
};

static void hold(void *context, struct background *background)
{
    const struct holder *holder = context;
    const struct tool_target *target = holder->target;
    const struct places *places = &target->request->places;
    cleanup(shell_close) struct shell shell;
    struct error err;

    monitor_use_line(holder->line);

    int rc = shell_open(&shell, target->request, target->id, &err);
    cleanup_close int listener = rc ?: live_reach(places, target->id, WAY_SHELL_LISTENER, &err);
    signal(SIGPIPE, SIG_IGN);
    rc = listener < 0 ? listener : confine_process(CONFINE_HOLDER, &err);
    background_report(background, rc, (char[SESSION_ID_SIZE]){0}, NULL, &err);
    /* The first caller is waited for even if bash could not start: it has to hear why. */
    if (rc < 0 || poll(&(struct pollfd){listener, POLLIN, 0}, 1, FIRST_CALLER_MS) <= 0)
        return;
    while (serve_next(&shell, listener) && shell_rest(&shell, listener))
        continue;
}

/* Returns the descriptor, once a holder has greeted; -ENOENT if there is no socket. */
static int reach(const struct tool_target *target)
{
    struct error ignored;
    cleanup_close int fd = live_reach(&target->request->places, target->id, WAY_SHELL, &ignored);

    return fd < 0 ? fd : get(fd, &(char){0}, 1) ? take_fd(&fd) : -ECONNREFUSED;
}

static int start(const struct tool_target *target, struct error *err)
{
    cleanup(strings_free) struct strings notes = {0};
    char unused[SESSION_ID_SIZE];
    cleanup_close int line = monitor_has_line() ? monitor_open_line(ROLE_CLIENT, err) : -1;

    if (line < 0 && monitor_has_line())
        return line;

    int rc = background_start_keeping((int[]){line, -1, -1, -1}, hold,
                                      &(struct holder){target, line}, unused, &notes, err);
    if (rc < 0)
        return rc;
    rc = reach(target);
    return rc < 0 ? error_code(err, rc, "cannot reach the new shell") : rc;
}

static int ask(int holder, uint64_t timeout, const char *command, struct reply *reply)
{
    const struct order order = {timeout, command ? (uint32_t)strlen(command) : 0, !command};
    char is_error;

    if (!put(holder, &order, sizeof(order)) || !put(holder, command, order.size) ||
        !get(holder, &is_error, 1) || file_read_fd(holder, ANSWER_MAX, &reply->text) < 0)
        return reply_fail(reply, "the shell was lost; the command may or may not have run");
    reply->is_error = is_error;
    return 0;
}

int holder_take_turn(const struct tool_target *target, struct error *err)
{
    cleanup_close int lock = live_reach(&target->request->places, target->id, WAY_SHELL_LOCK, err);

    if (lock < 0)
        return lock;
    if (lock_take(lock) < 0)
        return error_errno(err, "cannot take a turn at the shell");
    return take_fd(&lock);
}

int holder_run(const struct tool_target *target, const char *command, struct reply *reply,
               struct error *err)
{
    const struct places *places = &target->request->places;
    cleanup_close int holder = reach(target);

    if (holder < 0 && !command) {
        live_forget_shell(places, target->id);
        return 0;
    }
    if (holder < 0 && holder != -ENOENT)
        reply_note(reply, "this is a new shell: the last one was killed, or its command was "
                          "cancelled. Its directory, variables, functions and background jobs "
                          "are gone; files are kept.");
    if (holder < 0)
        holder = start(target, err);
    return holder < 0 ? holder : ask(holder, target->timeout, command, reply);
}
