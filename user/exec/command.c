#include "exec/command.h"

#include "base/cleanup.h"
#include "base/descriptor.h"
#include "base/fd_passing.h"
#include "exec/call_log.h"
#include "exec/protocol.h"
#include "store/live.h"
#include "walls/control_client.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    WORDS_MAX = 16 << 20
};

static int send_call(int socket, struct call *call)
{
    call->version = CALL_VERSION;
    /* The command may want to open /dev/stdout. */
    for (size_t i = 0; i < 3; i++)
        if (descriptor_kind(call->order.fds[i]) == DESCRIPTOR_PIPE)
            fchmod(call->order.fds[i], 0666);
    return fds_send(socket, call, sizeof(*call), call->order.fds, ORDER_FDS);
}

/* Returns the connection. */
static int place_call(const struct request *request, const char *id, struct call *call,
                      struct error *err)
{
    cleanup_close int fd = live_reach(&request->places, id, WAY_COMMANDS, err);

    if (fd >= 0 && send_call(fd, call) == 0)
        return take_fd(&fd);
    if (fd < 0 && fd != -ENOENT && fd != -ECONNREFUSED)
        return fd;
    if (fd == -ENOENT && control_is_serving(&request->places, id))
        return error_set(err, ENOTSUP, "session %s was not made by `cordon start`", id);
    return error_set(err, ESRCH, "session %s has ended", id);
}

/* The lists may be NULL. Only the master is left open. */
static int hear(int socket, struct answer *answer, struct strings *denials, struct strings *words,
                struct error *err)
{
    int rc = fds_receive(socket, answer, sizeof(*answer), answer->fds, ANSWER_FDS);

    if (rc < 0)
        return error_set(err, ESRCH, "the session has ended");
    if (denials)
        rc = strings_unpack(answer->fds[ANSWER_DENIALS], WORDS_MAX, denials);
    if (words && rc == 0)
        rc = strings_unpack(answer->fds[ANSWER_WORDS], WORDS_MAX, words);
    closep(&answer->fds[ANSWER_DENIALS]);
    closep(&answer->fds[ANSWER_WORDS]);
    if (rc < 0)
        return error_code(err, rc, "cannot read the session's answer");
    error_set(err, 0, "%.*s", (int)sizeof(answer->error.text) - 1, answer->error.text);
    return answer->rc;
}

static int ask(const struct request *request, const char *id, struct call *call,
               struct strings *denials, struct strings *words, struct error *err)
{
    cleanup_close int socket = place_call(request, id, call, err);
    struct answer answer;

    return socket < 0 ? socket : hear(socket, &answer, denials, words, err);
}

int command_session_stop(const struct request *request, const char *id, struct strings *notes,
                         struct error *err)
{
    struct call call = {.kind = CALL_STOP, .order = SANDBOX_ORDER_NONE};

    return ask(request, id, &call, NULL, notes, err);
}

static int pack_arguments(char *const *argv, struct error *err)
{
    size_t size = 0;

    for (char *const *word = argv; *word; word++)
        size += strlen(*word) + 1;
    if (size > COMMAND_ARGUMENTS_MAX)
        return error_set(err, E2BIG, "the command's arguments are longer than %d bytes",
                         COMMAND_ARGUMENTS_MAX);

    const int fd = strings_pack(argv);
    return fd < 0 ? error_code(err, fd, "cannot pass the command's arguments") : fd;
}

/* Puts the order's settings before its arguments, as struct sandbox_order has it. */
static int pack_order(const struct command_order *order, struct call *call, struct error *err)
{
    cleanup(strings_free) struct strings words = {0};

    if (!order->directory && order->variables.count == 0)
        return pack_arguments(order->argv, err);
    if (order->variables.count >= UINT16_MAX)
        return error_set(err, E2BIG, "the command has more than %d variables", UINT16_MAX - 1);

    int rc = strings_add(&words, order->directory ?: ".");
    for (size_t i = 0; rc == 0 && i < order->variables.count; i++)
        rc = strings_add(&words, order->variables.items[i]);
    call->kind = CALL_LAUNCH_WITH_SETTINGS;
    call->order.settings = (uint16_t)words.count;
    for (char *const *word = order->argv; rc == 0 && *word; word++)
        rc = strings_add(&words, *word);
    return rc < 0 ? error_memory(err) : pack_arguments(words.items, err);
}

static int pack_label(const struct command_label *label, struct error *err)
{
    const char *const texts[LABEL_WORDS] = {label->tool, label->id, label->command, label->path};
    cleanup(strings_free) struct strings words = {0};
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < LABEL_WORDS; i++)
        rc = strings_addf(&words, "%.*s", LABEL_BYTES_MAX, texts[i] ?: "");
    rc = rc ?: strings_pack(words.items);
    return rc < 0 ? error_code(err, rc, "cannot pass the call's name") : rc;
}

int command_begin_call(const struct request *request, const char *id,
                       const struct command_label *label, bool shell, int *line, struct error *err)
{
    struct call call = {.kind = CALL_BEGIN, .lasting = shell, .order = SANDBOX_ORDER_NONE};
    cleanup_close int packed = call.order.fds[ORDER_LABEL] = pack_label(label, err);
    cleanup_close int socket = packed < 0 ? packed : place_call(request, id, &call, err);
    struct answer answer;
    const int rc = socket < 0 ? socket : hear(socket, &answer, NULL, NULL, err);

    *line = rc == 0 ? take_fd(&socket) : -1;
    return rc == -EPROTO ? 0 : rc;
}

void command_end_call(int line, bool failed)
{
    struct call call = {.kind = CALL_END, .result.failed = failed, .order = SANDBOX_ORDER_NONE};
    struct answer answer;
    struct error ignored;

    if (line >= 0 && send_call(line, &call) == 0)
        hear(line, &answer, NULL, NULL, &ignored);
}

static int leave_root(const struct caller *caller, struct error *err)
{
    const int rc = getuid() == caller->uid ? 0 : caller_become(caller);

    return rc < 0 ? error_code(err, rc, "cannot give up root for %s", caller->name) : 0;
}

int command_launch_on(const struct request *request, const char *id,
                      const struct command_order *order, const int stdio[3],
                      const struct terminal *terminal, struct command_handle *out, int *master,
                      struct error *err)
{
    struct call call = {.kind = CALL_LAUNCH,
                        .timeout = order->timeout,
                        .lasting = order->lasting,
                        .order = SANDBOX_ORDER_NONE};
    cleanup_close int arguments = pack_order(order, &call, err);
    struct answer answer = {0};

    if (arguments < 0)
        return arguments;

    cleanup_close int label = order->label.tool ? pack_label(&order->label, err) : -1;
    if (order->label.tool && label < 0)
        return label;
    call.order.fds[ORDER_LABEL] = label;
    memcpy(call.order.fds, stdio, 3 * sizeof(int));
    call.order.fds[ORDER_ARGUMENTS] = arguments;
    call.order.builtin = order->builtin;
    call.order.terminal = terminal->given;
    call.order.window = terminal->window;

    cleanup(strings_free) struct strings errors = {0};
    cleanup_close int socket = place_call(request, id, &call, err);
    if (socket < 0)
        return socket;

    int rc = order->leaves_root ? leave_root(&request->caller, err) : 0;
    rc = rc ?: hear(socket, &answer, NULL, &errors, err);
    if (rc < 0)
        return rc;
    if (!answer.number)
        return error_set(err, ECHILD, "%s",
                         errors.count ? errors.items[0] : "the command did not start");
    *master = answer.fds[ANSWER_MASTER];
    *out = (struct command_handle){take_fd(&socket), answer.number, answer.outcome.value,
                                   answer.clipboard != 0};
    return 0;
}

int command_launch(const struct request *request, const char *id, const struct command_order *order,
                   const int stdio[3], struct command_handle *out, struct error *err)
{
    cleanup_close int master = -1;

    return command_launch_on(request, id, order, stdio, &TERMINAL_NONE, out, &master, err);
}

int command_wait(const struct command_handle *handle, struct command_result *result,
                 struct error *err)
{
    struct answer answer;
    const int rc = hear(handle->socket, &answer, &result->denials, &result->errors, err);

    if (rc < 0)
        return rc;
    result->outcome = answer.outcome;
    result->status = answer.status;
    result->duration = answer.duration;
    return 0;
}

static struct call signal_call(uint64_t number, int signal)
{
    struct call call = {.kind = CALL_SIGNAL, .number = number, .order = SANDBOX_ORDER_NONE};

    call.order.signal = signal;
    return call;
}

int command_signal(const struct command_handle *handle, int signal)
{
    struct call call = signal_call(handle->number, signal);

    return send_call(handle->socket, &call);
}

int command_signal_number(const struct request *request, const char *id, uint64_t number,
                          int signal, struct error *err)
{
    struct call call = signal_call(number, signal);

    return ask(request, id, &call, NULL, NULL, err);
}

int command_take_denials(const struct request *request, const char *id, uint64_t number,
                         const struct call_result *finished, struct command_result *news,
                         struct error *err)
{
    struct call call = {.kind = CALL_DENIALS,
                        .number = number,
                        .finished = finished != NULL,
                        .result = finished ? *finished : (struct call_result){0},
                        .order = SANDBOX_ORDER_NONE};

    return ask(request, id, &call, &news->denials, &news->errors, err);
}

void command_close(struct command_handle *handle)
{
    closep(&handle->socket);
}

void command_result_free(struct command_result *result)
{
    strings_free(&result->denials);
    strings_free(&result->errors);
}
