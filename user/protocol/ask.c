#include "protocol/ask.h"

#include "base/fd_passing.h"
#include "protocol/launch.h"

#include <string.h>
#include <sys/socket.h>

static int line = -1;
static int prepared = -1;
static int (*serve_here)(const struct places *places, struct message *request,
                         struct message *reply, struct error *err);

void monitor_use_line(int fd)
{
    line = fd;
}

int monitor_line(void)
{
    return line;
}

bool monitor_has_line(void)
{
    return line >= 0;
}

void monitor_hang_up(void)
{
    closep(&line);
}

void monitor_leave(void)
{
    char byte;

    if (line >= 0 && shutdown(line, SHUT_WR) == 0)
        TEMP_FAILURE_RETRY(recv(line, &byte, sizeof(byte), 0));
    monitor_hang_up();
}

void monitor_serve_here(int (*serve)(const struct places *places, struct message *request,
                                     struct message *reply, struct error *err))
{
    serve_here = serve;
}

static int compose(enum operation operation, const struct ask *ask, struct message *request,
                   struct error *err)
{
    int rc = 0;

    request->code = (int32_t)operation;
    if (ask->size > 0)
        buffer_add(&request->data, ask->data, ask->size);
    for (size_t i = 0; rc == 0 && i < ask->text_count; i++)
        rc = strings_add(&request->texts, ask->texts[i] ?: "");
    if (rc < 0 || request->data.failed)
        return error_memory(err);
    for (size_t i = 0; rc == 0 && i < ask->fd_count; i++)
        rc = message_lend(request, i, ask->fds[i], err);
    return rc;
}

static int exchange(const struct message *request, struct message *reply, struct error *err)
{
    int rc = message_send(line, request);

    /* If the monitor hung up, its reason is still waiting to be read. */
    if (rc < 0 && rc != -EPIPE && rc != -ECONNRESET)
        return error_code(err, rc, "cannot send a request to the monitor");
    rc = message_receive(line, reply, err);
    if (rc == -EPIPE)
        return error_set(err, EPIPE, "cordon's monitor has ended");
    if (rc < 0 || reply->code >= 0)
        return rc ?: reply->code;
    return error_set(err, -reply->code, "%s", reply->texts.count ? reply->texts.items[0] : "");
}

static int deliver(struct message *reply, const struct ask *ask, struct error *err)
{
    int rc = 0;

    if (ask->answer && reply->data.size != ask->answer_size)
        return error_set(err, EPROTO, "the monitor is of another version of cordon");
    if (ask->answer)
        memcpy(ask->answer, reply->data.data, ask->answer_size);
    if (ask->answers)
        buffer_add(ask->answers, buffer_text(&reply->data), reply->data.size);
    for (size_t i = 0; rc == 0 && ask->answer_texts && i < reply->texts.count; i++)
        rc = strings_add(ask->answer_texts, reply->texts.items[i]);
    if (rc < 0 || (ask->answers && ask->answers->failed))
        return error_memory(err);
    for (size_t i = 0; i < ask->answer_fd_count; i++)
        ask->answer_fds[i] = take_fd(&reply->fds[i]);
    return 0;
}

int monitor_ask(enum operation operation, const struct ask *ask, struct error *err)
{
    cleanup(message_free) struct message request = MESSAGE_EMPTY;
    cleanup(message_free) struct message reply = MESSAGE_EMPTY;
    const struct ask nothing = {0};

    ask = ask ?: &nothing;
    for (size_t i = 0; i < ask->answer_fd_count; i++)
        ask->answer_fds[i] = -1;
    if (line < 0 && !serve_here)
        return error_set(err, ENOTCONN, "this process has no line to the monitor");

    int result = compose(operation, ask, &request, err);
    if (result == 0)
        result = line < 0 ? serve_here(ask->places, &request, &reply, err)
                          : exchange(&request, &reply, err);
    return result < 0 ? result : deliver(&reply, ask, err) ?: result;
}

int monitor_ask_fd(enum operation operation, const struct ask *ask, struct error *err)
{
    struct ask whole = ask ? *ask : (struct ask){0};
    int fd = -1;

    whole.answer_fds = &fd;
    whole.answer_fd_count = 1;

    const int rc = monitor_ask(operation, &whole, err);
    if (rc >= 0 && fd < 0)
        return error_set(err, EPROTO, "the monitor's reply lacks a descriptor");
    return rc < 0 ? rc : fd;
}

int monitor_tell(enum operation operation, const struct ask *ask)
{
    cleanup(message_free) struct message request = MESSAGE_EMPTY;
    struct error ignored;

    return compose(operation, ask, &request, &ignored) ?: message_send(line, &request);
}

int monitor_open_line(enum role role, struct error *err)
{
    const uint32_t wanted = role;

    return monitor_ask_fd(OP_OPEN_LINE, &(struct ask){ASK_DATA(wanted)}, err);
}

int monitor_prepare(const struct request *request, struct error *err)
{
    cleanup(message_free) struct message first = MESSAGE_EMPTY;
    const struct caller_ids ids = {request->caller.uid, request->caller.gid};
    cleanup_close int ours = -1;
    cleanup_close int theirs = -1;

    if (prepared >= 0)
        return 0;
    if (socket_pair(0, &ours, &theirs) < 0)
        return error_errno(err, "cannot make a line to the monitor");

    int rc = compose(OP_ACT_FOR, &(struct ask){ASK_DATA(ids)}, &first, err);
    if (rc == 0 && (rc = message_send(ours, &first)) < 0)
        error_code(err, rc, "cannot write to the monitor");
    rc = rc ?: launch_monitor(&request->places, LAUNCH_SESSION, NULL, theirs, err);
    if (rc < 0)
        return rc;
    prepared = take_fd(&ours);
    return 0;
}

void monitor_take_prepared(void)
{
    if (prepared < 0)
        return;
    monitor_hang_up();
    line = take_fd(&prepared);
}

int monitor_start(const struct request *request, struct error *err)
{
    const int rc = monitor_prepare(request, err);

    monitor_take_prepared();
    return rc;
}
