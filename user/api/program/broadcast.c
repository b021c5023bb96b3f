#include "api/program/broadcast.h"

#include "api/message.h"
#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "base/text_json.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

enum {
    FOLLOWERS_MAX = 16,
    PIECE_BYTES = 32 << 10, /* fits a message in base64 */
    BACKLOG_BYTES = 1 << 20,
    REST_BYTES = 1 << 20, /* what a pipe can hold */
};

struct broadcast {
    struct exchange *exchange;
    struct task *task;
    bool terminal;
    int followers[FOLLOWERS_MAX];
    size_t follower_count;
    struct buffer backlog; /* messages, each with its NUL */
};

static void broadcast_free(struct broadcast *broadcast)
{
    fds_close(broadcast->followers, broadcast->follower_count);
    buffer_free(&broadcast->backlog);
}

static void keep(struct buffer *backlog, const char *text)
{
    buffer_add(backlog, text, strlen(text) + 1);

    const char *cut =
        backlog->size > 2 * (size_t)BACKLOG_BYTES
            ? memchr(backlog->data + backlog->size - BACKLOG_BYTES, '\0', BACKLOG_BYTES)
            : NULL;
    if (cut)
        buffer_consume(backlog, (size_t)(cut + 1 - backlog->data));
}

/* Takes `event`. A follower that does not read holds the command up, as a pipe would, until it is
 * dropped. */
static void tell(struct broadcast *broadcast, json_t *event)
{
    cleanup(json_decrefp) json_t *message = json_pack("{so}", "event", event);
    cleanup_free char *text = json_dumps(message, JSON_COMPACT);
    struct client *client = broadcast->exchange->client;

    if (text && !client->broken)
        exchange_stream_text(broadcast->exchange, text, strlen(text));
    for (size_t i = broadcast->follower_count; text && i-- > 0;)
        if (send(broadcast->followers[i], text, strlen(text), MSG_NOSIGNAL) < 0) {
            close(broadcast->followers[i]);
            broadcast->followers[i] = broadcast->followers[--broadcast->follower_count];
        }
    if (text && client->broken && broadcast->follower_count == 0)
        keep(&broadcast->backlog, text);
}

static void tell_output(struct broadcast *broadcast, int stream, const char *bytes, size_t size)
{
    const char *name = broadcast->terminal ? "pty" : stream == STDOUT_FILENO ? "stdout" : "stderr";

    tell(broadcast, json_pack("{s{so}}", "data", name, api_message_from_bytes(bytes, size)));
}

/* Returns how much it read. */
static size_t pass_output(struct broadcast *broadcast, int stream)
{
    int *fd = &broadcast->task->fds[stream];
    char bytes[PIECE_BYTES];
    const ssize_t size = *fd < 0 ? 0 : read(*fd, bytes, sizeof(bytes));

    if (size > 0)
        tell_output(broadcast, stream, bytes, (size_t)size);
    else if (size == 0 || errno != EAGAIN)
        closep(fd);
    return (size_t)MAX(size, 0);
}

static void add_follower(struct broadcast *broadcast, int *caller)
{
    const struct timeval patience = {.tv_sec = CLIENT_PATIENCE_MS / 1000};
    struct buffer *backlog = &broadcast->backlog;

    if (broadcast->follower_count == FOLLOWERS_MAX)
        return;
    setsockopt(*caller, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    for (size_t at = 0; at < backlog->size; at += strlen(backlog->data + at) + 1)
        if (send(*caller, backlog->data + at, strlen(backlog->data + at), MSG_NOSIGNAL) < 0)
            return;
    buffer_free(backlog);
    broadcast->followers[broadcast->follower_count++] = take_fd(caller);
}

static void read_mail(struct broadcast *broadcast, const struct mailbox *mailbox)
{
    int *input = &broadcast->task->fds[STDIN_FILENO];
    enum mail mail = MAIL_LEND;
    cleanup_close int caller = mailbox_accept(mailbox, &mail);

    if (caller >= 0 && mail == MAIL_FOLLOW) {
        add_follower(broadcast, &caller);
    } else if (caller >= 0) {
        if (mail == MAIL_CLOSE && !broadcast->terminal)
            closep(input);
        mailbox_answer(caller, *input);
    }
}

static void tell_lines(struct broadcast *broadcast, const struct strings *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        cleanup(buffer_free) struct buffer line = {0};

        buffer_printf(&line, "cordon: %s%s", lines->items[i], broadcast->terminal ? "\r\n" : "\n");
        tell_output(broadcast, STDERR_FILENO, buffer_text(&line), MIN(line.size, PIECE_BYTES));
    }
}

/* What cordon denied follows the command's own stderr, where a model will read it. */
static int tell_end(struct broadcast *broadcast, struct mailbox *mailbox, struct error *err)
{
    cleanup(command_result_free) struct command_result result = {0};
    const int rc = command_wait(&broadcast->task->handle, &result, err);

    /* No more than was there: a process that lives on may write without end. */
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        for (size_t passed = 0, size = 1; size > 0 && passed < REST_BYTES; passed += size)
            size = pass_output(broadcast, stream);
    mailbox_close(mailbox);
    if (rc < 0)
        return rc;
    tell_lines(broadcast, &result.denials);
    tell_lines(broadcast, &result.errors);

    cleanup(json_decrefp) json_t *status = json_sprintf("exit status %d", result.status);
    tell(broadcast, json_pack("{s{si sb sO so*}}", "end", "exitCode", result.status, "exited",
                              result.outcome.ending == ENDING_EXIT, "status", status, "error",
                              result.status == 0    ? NULL
                              : result.errors.count ? text_json(result.errors.items[0])
                                                    : json_incref(status)));
    return 0;
}

int broadcast_run(struct exchange *exchange, struct task *task, struct mailbox *mailbox,
                  bool terminal, struct error *err)
{
    cleanup(broadcast_free) struct broadcast broadcast = {exchange, task, terminal, {0}, 0, {0}};
    struct client *client = exchange->client;

    for (;;) {
        struct pollfd fds[] = {
            {task->handle.socket, POLLIN, 0},
            {task->fds[STDOUT_FILENO], POLLIN, 0},
            {task->fds[STDERR_FILENO], POLLIN, 0},
            {mailbox->listener, POLLIN, 0},
            {client->fd, POLLRDHUP, 0},
        };
        const int ready = poll(fds, ARRAY_SIZE(fds), client->broken ? -1 : BROADCAST_KEEPALIVE_MS);

        if (ready < 0)
            return error_errno(err, "cannot wait for the command");
        if (ready == 0)
            exchange_stream_text(exchange, BROADCAST_KEEPALIVE, strlen(BROADCAST_KEEPALIVE));
        client->broken |= fds[4].revents != 0;
        if (client->broken)
            client_close(client);
        if (fds[3].revents)
            read_mail(&broadcast, mailbox);
        if (fds[0].revents)
            return tell_end(&broadcast, mailbox, err);
        for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
            if (fds[stream].revents)
                pass_output(&broadcast, stream);
    }
}
