#include "api/program/watchers.h"

#include "api/message.h"
#include "api/program/broadcast.h"
#include "api/program/entries.h"
#include "api/program/files.h"
#include "base/cleanup.h"
#include "base/spawn.h"

#include <poll.h>
#include <string.h>

/* A watcher's id says whether its events have entries, so that nothing else need be kept. */
#define WITH_ENTRIES    "we"
#define WITHOUT_ENTRIES "wn"

enum {
    CHUNK_BYTES = 64 << 10,
    POLLED_BYTES = 1 << 20,
    REST_OF_ENTRY_MS = 1000,
};

static bool wants_entries(const json_t *body)
{
    return json_is_true(json_object_get(body, "includeEntry")
                            ?: json_object_get(body, "include_entry"));
}

static int begin(struct exchange *exchange, struct task *task, struct error *err)
{
    const char *recursive =
        json_is_true(json_object_get(exchange->body, "recursive")) ? "recursive" : NULL;
    char path[PATH_MAX];
    uint64_t unused;
    int rc = files_expand(exchange, api_text(exchange->body, "path"), path, err);

    rc = rc
             ?: task_launch_builtin(exchange, (const char *const[]){"watch", path, recursive, NULL},
                                    task, err);
    return rc ?: files_await_start(exchange, task, &unused, err);
}

/* Returns false at the end. */
static bool read_events(int fd, struct buffer *printed)
{
    char bytes[CHUNK_BYTES];
    const ssize_t size = read(fd, bytes, sizeof(bytes));

    if (size > 0)
        buffer_add(printed, bytes, (size_t)size);
    return size > 0 || (size < 0 && errno == EAGAIN);
}

int watchers_stream(struct exchange *exchange, struct error *err)
{
    cleanup(task_close) struct task task = TASK_NONE;
    cleanup(buffer_free) struct buffer printed = {0};
    int rc =
        begin(exchange, &task, err) ?: exchange_stream(exchange, json_pack("{s{}}", "start"), err);

    while (rc == 0 && !exchange->client->broken) {
        cleanup(json_decrefp) json_t *events = json_array();
        struct pollfd fds[] = {{task.fds[STDOUT_FILENO], POLLIN, 0},
                               {exchange->client->fd, POLLRDHUP, 0}};

        if (poll(fds, ARRAY_SIZE(fds), BROADCAST_KEEPALIVE_MS) == 0)
            rc = exchange_stream(exchange, json_pack("{s{}}", "keepalive"), err);
        exchange->client->broken |= fds[1].revents != 0;
        if (!read_events(task.fds[STDOUT_FILENO], &printed))
            return task_finish_builtin(&task, err) ?: error_set(err, EIO, "the watch has ended");
        entries_take_events(exchange->server, &printed, wants_entries(exchange->body), events);
        for (size_t i = 0; rc == 0 && i < json_array_size(events); i++)
            rc = exchange_stream(exchange,
                                 json_pack("{sO}", "filesystem", json_array_get(events, i)), err);
    }
    return rc;
}

/* The events wait in the pipe, which each poll borrows. */
static _Noreturn void keep_watcher(struct task *task, struct mailbox *mailbox)
{
    for (enum mail mail = MAIL_LEND; mail != MAIL_CLOSE;) {
        struct pollfd fds[] = {{task->handle.socket, POLLIN, 0}, {mailbox->listener, POLLIN, 0}};

        if (poll(fds, ARRAY_SIZE(fds), -1) < 0 || fds[0].revents)
            break;

        cleanup_close int caller = mailbox_accept(mailbox, &mail);
        mailbox_answer(caller, task->fds[STDOUT_FILENO]);
    }
    mailbox_close(mailbox);
    _exit(EXIT_SUCCESS);
}

int watchers_create(struct exchange *exchange, struct error *err)
{
    cleanup(task_close) struct task task = TASK_NONE;
    cleanup(mailbox_close) struct mailbox mailbox = MAILBOX_NONE;
    char digits[sizeof("0123456789abcdef")];
    char name[sizeof(WITH_ENTRIES) + sizeof(digits)];

    snprintf(name, sizeof(name), "%s%s",
             wants_entries(exchange->body) ? WITH_ENTRIES : WITHOUT_ENTRIES,
             server_random_text(digits, sizeof(digits)));

    const int rc = begin(exchange, &task, err) ?: mailbox_open(&mailbox, exchange, name, NULL, err);
    if (rc < 0)
        return rc;

    const pid_t keeper = spawn(
        &(struct spawn){SPAWN_KEEP(task.handle.socket, task.fds[STDOUT_FILENO],
                                   task.fds[STDERR_FILENO], mailbox.directory, mailbox.listener),
                        .null_stdio = true});
    if (keeper == 0)
        keep_watcher(&task, &mailbox);
    if (keeper < 0)
        return error_set(err, EAGAIN, "cannot start a process");
    closep(&mailbox.directory);
    return exchange_reply(exchange, HTTP_STATUS_OK, "", json_pack("{ss}", "watcherId", name), err);
}

/* Returns the pipe. */
static int reach_watcher(const struct exchange *exchange, enum mail mail, bool *with_entries,
                         struct error *err)
{
    const char *id = *api_text(exchange->body, "watcherId")
                         ? api_text(exchange->body, "watcherId")
                         : api_text(exchange->body, "watcher_id");

    *with_entries = strncmp(id, WITH_ENTRIES, strlen(WITH_ENTRIES)) == 0;
    if (id[0] != 'w' || id[strspn(id, "wn0123456789abcdef")])
        return error_set(err, ENOENT, "there is no such watcher");
    return mailbox_ask(exchange, id, mail, err);
}

int watchers_poll(struct exchange *exchange, struct error *err)
{
    cleanup(buffer_free) struct buffer printed = {0};
    bool with_entries;
    cleanup_close int fd = reach_watcher(exchange, MAIL_LEND, &with_entries, err);

    if (fd < 0)
        return fd;

    /* It never stops within an entry, since the next poll could not go on from there. */
    json_t *events = json_array();
    for (size_t taken = 0;
         (printed.size > 0 || taken < POLLED_BYTES) &&
         poll(&(struct pollfd){fd, POLLIN, 0}, 1, printed.size ? REST_OF_ENTRY_MS : 0) > 0 &&
         read_events(fd, &printed);
         taken += CHUNK_BYTES)
        entries_take_events(exchange->server, &printed, with_entries, events);
    return exchange_reply(exchange, HTTP_STATUS_OK, "", json_pack("{so}", "events", events), err);
}

int watchers_remove(struct exchange *exchange, struct error *err)
{
    bool with_entries;
    cleanup_close int fd = reach_watcher(exchange, MAIL_CLOSE, &with_entries, err);

    return fd < 0 ? fd : exchange_reply(exchange, HTTP_STATUS_OK, "", json_object(), err);
}
