#include "api/program/processes.h"

#include "api/message.h"
#include "api/program/broadcast.h"
#include "api/program/files.h"
#include "base/cleanup.h"
#include "base/clock.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

enum {
    NAME_SIZE = 24,
    TIMEOUT_MS_MAX = INT32_MAX,
};

static const char *name_of(json_int_t pid, char out[NAME_SIZE])
{
    snprintf(out, NAME_SIZE, "%" JSON_INTEGER_FORMAT, pid);
    return out;
}

static uint16_t side_of(const json_t *size, const char *key, uint16_t usual)
{
    const json_int_t cells = json_integer_value(json_object_get(size, key));

    return cells > 0 && cells <= UINT16_MAX ? (uint16_t)cells : usual;
}

static struct winsize window_of(const json_t *body)
{
    const json_t *size = json_object_get(json_object_get(body, "pty"), "size");

    return (struct winsize){.ws_row = side_of(size, "rows", 24),
                            .ws_col = side_of(size, "cols", 80)};
}

static int tell_start(struct exchange *exchange, json_int_t pid, struct error *err)
{
    return exchange_stream(exchange, json_pack("{s{s{sI}}}", "event", "start", "pid", pid), err);
}

/* The command's own come after the sandbox's, and replace them. */
static int gather_variables(const struct exchange *exchange, json_t *own, struct strings *out,
                            struct error *err)
{
    cleanup(strings_free) struct strings checked = {0};
    cleanup(json_decrefp) json_t *all = json_copy(json_object_get(exchange->sandbox, "variables"));
    const int rc = api_add_pairs(&checked, own, "envs", err);

    if (rc == 0 && json_is_object(own) && json_object_update(all, own) < 0)
        return error_memory(err);
    json_object_del(all, "CORDON_SESSION");
    return rc ?: api_add_pairs(out, all, "envs", err);
}

static int launch(struct exchange *exchange, bool terminal, struct task *task, struct error *err)
{
    const json_t *process = json_object_get(exchange->body, "process");
    const struct winsize window = window_of(exchange->body);
    const uint64_t timeout = strtoull(exchange_header(exchange, "Connect-Timeout-Ms"), NULL, 10);
    cleanup(strings_free) struct strings argv = {0};
    cleanup(strings_free) struct strings variables = {0};
    char directory[PATH_MAX];

    if (!*api_text(process, "cmd"))
        return error_set(err, EINVAL, "process.cmd is missing");

    int rc = strings_add(&argv, api_text(process, "cmd")) < 0 ? error_memory(err) : 0;
    rc = rc ?: api_add_words(&argv, json_object_get(process, "args"), "args", err);
    rc = rc ?: gather_variables(exchange, json_object_get(process, "envs"), &variables, err);
    rc = rc ?: files_expand(exchange, api_text(process, "cwd"), directory, err);

    const struct command_order order = {
        .label.tool = terminal ? "api.terminal" : "api.command",
        .argv = argv.items,
        .directory = *api_text(process, "cwd") ? directory : NULL,
        .variables = variables,
        .timeout = timeout <= TIMEOUT_MS_MAX ? timeout * NS_PER_MS : 0,
    };
    return rc ?: task_launch(exchange, &order, terminal ? &window : NULL, task, err);
}

int processes_start(struct exchange *exchange, struct error *err)
{
    cleanup(task_close) struct task task = TASK_NONE;
    cleanup(mailbox_close) struct mailbox mailbox = MAILBOX_NONE;
    const bool terminal = json_is_object(json_object_get(exchange->body, "pty"));
    char name[NAME_SIZE];
    int rc = launch(exchange, terminal, &task, err);

    if (rc < 0)
        return rc;
    if (!terminal && json_is_false(json_object_get(exchange->body, "stdin")))
        closep(&task.fds[STDIN_FILENO]);

    cleanup(json_decrefp) json_t *about = json_pack(
        "{si sI sO sO*}", "pid", task.handle.pid, "number", (json_int_t)task.handle.number,
        "config", json_object_get(exchange->body, "process"), "tag",
        json_object_get(exchange->body, "tag"));
    rc = mailbox_open(&mailbox, exchange, name_of(task.handle.pid, name), about, err);
    rc = rc ?: tell_start(exchange, task.handle.pid, err);
    rc = rc ?: broadcast_run(exchange, &task, &mailbox, terminal, err);
    if (rc == 0)
        exchange_end_stream(exchange);
    return rc;
}

struct selected {
    json_int_t pid;
    uint64_t number;
    char name[NAME_SIZE];
};

static int select_process(const struct exchange *exchange, struct selected *out, struct error *err)
{
    cleanup(json_decrefp) json_t *running = mailbox_list(exchange);
    const json_t *selector = json_object_get(exchange->body, "process");
    const char *key = json_object_get(selector, "tag") ? "tag" : "pid";

    for (size_t i = 0; i < json_array_size(running); i++) {
        const json_t *about = json_array_get(running, i);

        if (!json_equal(json_object_get(about, key), json_object_get(selector, key)))
            continue;
        out->pid = json_integer_value(json_object_get(about, "pid"));
        out->number = (uint64_t)json_integer_value(json_object_get(about, "number"));
        name_of(out->pid, out->name);
        return 0;
    }
    error_set(err, ENOENT, "no command with that %s runs", key);
    return -ENOENT;
}

/* Returns the descriptor of the command's stdin, or of its terminal. */
static int reach_input(const struct exchange *exchange, enum mail mail, struct error *err)
{
    struct selected selected;

    return select_process(exchange, &selected, err)
               ?: mailbox_ask(exchange, selected.name, mail, err);
}

static int follow(struct exchange *exchange, int source, struct error *err)
{
    static char message[BROADCAST_MESSAGE_MAX];

    while (!exchange->client->broken) {
        struct pollfd fds[] = {{source, POLLIN, 0}, {exchange->client->fd, POLLRDHUP, 0}};

        if (poll(fds, ARRAY_SIZE(fds), BROADCAST_KEEPALIVE_MS) == 0) {
            exchange_stream_text(exchange, BROADCAST_KEEPALIVE, strlen(BROADCAST_KEEPALIVE));
            continue;
        }
        exchange->client->broken = fds[1].revents != 0;

        const ssize_t size = recv(source, message, sizeof(message) - 1, MSG_DONTWAIT);
        if (size <= 0)
            return error_set(err, ENOENT, "the command has ended, or has too many followers");
        message[size] = '\0';
        exchange_stream_text(exchange, message, (size_t)size);
        if (strncmp(message, "{\"event\":{\"end\"", strlen("{\"event\":{\"end\"")) == 0)
            break;
    }
    exchange_end_stream(exchange);
    return 0;
}

int processes_connect(struct exchange *exchange, struct error *err)
{
    struct selected selected = {0};
    cleanup_close int source = select_process(exchange, &selected, err)
                                   ?: mailbox_send(exchange, selected.name, MAIL_FOLLOW, err);

    return source < 0 ? source : tell_start(exchange, selected.pid, err) ?: follow(exchange, source, err);
}

int processes_list(struct exchange *exchange, struct error *err)
{
    json_t *running = mailbox_list(exchange);

    for (size_t i = 0; i < json_array_size(running); i++)
        json_object_del(json_array_get(running, i), "number");
    return exchange_reply(exchange, HTTP_STATUS_OK, "", json_pack("{so}", "processes", running),
                          err);
}

static int reply_empty(struct exchange *exchange, int rc, struct error *err)
{
    return rc < 0 ? rc : exchange_reply(exchange, HTTP_STATUS_OK, "", json_object(), err);
}

int processes_send_input(struct exchange *exchange, struct error *err)
{
    const json_t *input = json_object_get(exchange->body, "input");
    cleanup(buffer_free) struct buffer bytes = {0};
    cleanup_close int fd =
        api_message_to_bytes(json_object_get(input, "stdin") ?: json_object_get(input, "pty"),
                             &bytes, err)
            ?: reach_input(exchange, MAIL_LEND, err);

    return reply_empty(exchange, fd < 0 ? fd : task_write(fd, bytes.data, bytes.size, err), err);
}

int processes_close_stdin(struct exchange *exchange, struct error *err)
{
    cleanup_close int kept = reach_input(exchange, MAIL_CLOSE, err);

    if (kept >= 0)
        return error_set(err, EINVAL, "a terminal's input stays open; send it Ctrl-D");
    return reply_empty(exchange, kept == -EPIPE ? 0 : kept, err);
}

int processes_send_signal(struct exchange *exchange, struct error *err)
{
    const char *name = api_text(exchange->body, "signal");
    const json_int_t number = strcmp(name, "SIGNAL_SIGKILL") == 0 ? SIGKILL
                              : strcmp(name, "SIGNAL_SIGTERM") == 0
                                  ? SIGTERM
                                  : json_integer_value(json_object_get(exchange->body, "signal"));
    struct selected selected;

    if (number != SIGKILL && number != SIGTERM)
        return error_set(err, EINVAL, "the signal must be SIGNAL_SIGTERM or SIGNAL_SIGKILL");
    return reply_empty(exchange,
                       select_process(exchange, &selected, err)
                           ?: command_signal_number(&exchange->server->request, exchange->id,
                                                    selected.number, (int)number, err),
                       err);
}

int processes_resize(struct exchange *exchange, struct error *err)
{
    const struct winsize window = window_of(exchange->body);
    cleanup_close int master = reach_input(exchange, MAIL_LEND, err);

    if (master == -EPIPE || (master >= 0 && ioctl(master, TIOCSWINSZ, &window) < 0))
        return error_set(err, EINVAL, "that command has no terminal");
    return reply_empty(exchange, master, err);
}
