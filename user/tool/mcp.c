/* Calls run one at a time and in order, each in a child, while pings and cancellations are still
 * heard. Killing the child cancels its call: the session kills a command whose caller has gone. */
#include "tool/mcp.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/spawn.h"
#include "base/text_json.h"
#include "protocol/ask.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum {
    QUEUE_MAX = 64,
    READ_SIZE = 64 << 10,
    CACHE_MS = 3600000,
    PARTING_MS = 1000, /* how long each call gets after the input ends */
};

enum rpc_error {
    RPC_PARSE = -32700,
    RPC_REQUEST = -32600,
    RPC_METHOD = -32601,
    RPC_PARAMS = -32602,
    RPC_INTERNAL = -32603,
    RPC_VERSION = -32022,
};

/* This revision has no `initialize`: each request names it in its _meta. */
#define STATELESS "2026-07-28"
#define META      "io.modelcontextprotocol/"

/* Those that `initialize` chooses from, the newest first. */
static const char *const protocols[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

struct server {
    const struct tool_target *target;
    const char *version;
    struct buffer line;
    bool input_ended;
    bool output_ended;
    json_t *queue; /* tools/call requests; the worker has the first */
    pid_t worker;
    int from_worker;
    struct buffer report; /* a byte of enum report_kind, and text */
};

enum report_kind {
    REPORT_SUCCESS = 1,
    REPORT_ERROR,
    REPORT_FATAL,
};

/* Takes `value`. */
static void respond(struct server *server, json_t *id, const char *key, json_t *value)
{
    cleanup(json_decrefp) json_t *message =
        json_pack("{ss sO* so}", "jsonrpc", "2.0", "id", id, key, value);
    cleanup_free char *text = json_dumps(message, JSON_COMPACT | JSON_ENSURE_ASCII);
    const int fd = server->target->request->stdio[STDOUT_FILENO];

    if (!text || file_write_all(fd, text, strlen(text)) < 0 || file_write_all(fd, "\n", 1) < 0)
        server->output_ended = true;
}

static void refuse(struct server *server, json_t *id, enum rpc_error code, const char *message)
{
    respond(server, id, "error", json_pack("{si so}", "code", code, "message", text_json(message)));
}

/* "" for whatever is not a string without NUL. */
static const char *string_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    const char *text = json_string_value(value);

    return text && strlen(text) == json_string_length(value) ? text : "";
}

static json_t *revision_of(const json_t *request)
{
    return json_object_get(json_object_get(json_object_get(request, "params"), "_meta"),
                           META "protocolVersion");
}

static json_t *list_revisions(void)
{
    json_t *list = json_pack("[s]", STATELESS);

    for (size_t i = 0; i < ARRAY_SIZE(protocols); i++)
        json_array_append_new(list, json_string(protocols[i]));
    return list;
}

static json_t *describe_server(const struct server *server)
{
    return json_pack("{ss ss}", "name", "cordon", "version", server->version);
}

/* Takes `result`, and adds what the stateless revision wants of every one. */
static void answer(struct server *server, const json_t *request, json_t *result)
{
    if (revision_of(request))
        json_object_update_new(result, json_pack("{ss s{so}}", "resultType", "complete", "_meta",
                                                 META "serverInfo", describe_server(server)));
    respond(server, json_object_get(request, "id"), "result", result);
}

/* The same for a result that a client may keep. */
static void answer_cacheable(struct server *server, const json_t *request, json_t *result)
{
    if (revision_of(request))
        json_object_update_new(result,
                               json_pack("{si ss}", "ttlMs", CACHE_MS, "cacheScope", "public"));
    answer(server, request, result);
}

static _Noreturn void work(const struct server *server, int out)
{
    const json_t *params = json_object_get(json_array_get(server->queue, 0), "params");
    const json_t *id = json_object_get(json_array_get(server->queue, 0), "id");
    struct tool_target target = *server->target;
    char number[sizeof("-9223372036854775808")];
    struct reply reply = {0};
    struct error err;

    snprintf(number, sizeof(number), "%" JSON_INTEGER_FORMAT, json_integer_value(id));
    target.call = json_is_integer(id) ? number : json_string_value(id);

    const int rc = tool_run(&target, string_at(params, "name"),
                            json_object_get(params, "arguments"), &reply, &err);
    const char *text = rc < 0 ? err.text : buffer_text(&reply.text);
    const char kind = (char)(rc < 0           ? REPORT_FATAL
                             : reply.is_error ? REPORT_ERROR
                                              : REPORT_SUCCESS);
    _exit(file_write_all(out, &kind, 1) < 0 || file_write_all(out, text, strlen(text)) < 0);
}

static int start_worker(struct server *server, struct error *err)
{
    cleanup_close int line = monitor_has_line() ? monitor_open_line(ROLE_CLIENT, err) : -1;
    int ends[2];

    if (line < 0 && monitor_has_line())
        return line;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");

    cleanup_close int out = ends[1];
    server->from_worker = ends[0];
    /* The worker must not inherit the descriptor whose closing ends the session. */
    server->worker =
        spawn(&(struct spawn){SPAWN_KEEP(0, 1, 2, out, line), .death_signal = SIGKILL});
    if (server->worker == 0) {
        monitor_use_line(line);
        work(server, out);
    }
    return server->worker < 0 ? error_code(err, server->worker, "cannot start a call") : 0;
}

static void drop_worker(struct server *server)
{
    if (server->worker > 0) {
        kill(server->worker, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(server->worker, NULL, 0));
    }
    server->worker = 0;
    closep(&server->from_worker);
    buffer_free(&server->report);
}

static int finish_call(struct server *server, struct error *err)
{
    json_t *id = json_object_get(json_array_get(server->queue, 0), "id");
    const char *report = buffer_text(&server->report);
    int rc = 0;

    if (!report[0] || server->report.failed)
        refuse(server, id, RPC_INTERNAL, "the call ended without an answer");
    else
        answer(server, json_array_get(server->queue, 0),
               json_pack("{s[{ss so}] sb}", "content", "type", "text", "text",
                         text_json(report + 1), "isError", report[0] != REPORT_SUCCESS));
    if (report[0] == REPORT_FATAL)
        rc = error_set(err, ESRCH, "%s", report + 1);
    drop_worker(server);
    json_array_remove(server->queue, 0);
    return rc;
}

static int hear_worker(struct server *server, struct error *err)
{
    char bytes[READ_SIZE];
    const ssize_t size = TEMP_FAILURE_RETRY(read(server->from_worker, bytes, sizeof(bytes)));

    if (size <= 0)
        return finish_call(server, err);
    buffer_add(&server->report, bytes, (size_t)size);
    return 0;
}

static void on_initialize(struct server *server, json_t *id, json_t *message)
{
    const char *wanted = string_at(json_object_get(message, "params"), "protocolVersion");
    const char *protocol = protocols[0];

    for (size_t i = 0; i < ARRAY_SIZE(protocols); i++)
        if (strcmp(wanted, protocols[i]) == 0)
            protocol = protocols[i];
    respond(server, id, "result",
            json_pack("{ss s{s{}} so}", "protocolVersion", protocol, "capabilities", "tools",
                      "serverInfo", describe_server(server)));
}

static void on_discover(struct server *server, json_t *id, json_t *message)
{
    (void)id;
    answer_cacheable(
        server, message,
        json_pack("{so s{s{}}}", "supportedVersions", list_revisions(), "capabilities", "tools"));
}

static void on_ping(struct server *server, json_t *id, json_t *message)
{
    (void)id;
    answer(server, message, json_object());
}

static void on_list(struct server *server, json_t *id, json_t *message)
{
    (void)id;
    answer_cacheable(server, message, json_pack("{so}", "tools", tool_list()));
}

static void on_call(struct server *server, json_t *id, json_t *message)
{
    if (!tool_exists(string_at(json_object_get(message, "params"), "name")))
        refuse(server, id, RPC_PARAMS, "unknown tool; tools/list has the names");
    else if (json_array_size(server->queue) >= QUEUE_MAX ||
             json_array_append(server->queue, message) < 0)
        refuse(server, id, RPC_INTERNAL, "too many calls are waiting");
}

static void on_cancelled(struct server *server, const json_t *message)
{
    const json_t *id = json_object_get(json_object_get(message, "params"), "requestId");

    for (size_t i = 0; i < json_array_size(server->queue); i++) {
        if (!json_equal(id, json_object_get(json_array_get(server->queue, i), "id")))
            continue;
        if (i == 0)
            drop_worker(server);
        json_array_remove(server->queue, i);
        return;
    }
}

/* Returns whether it has refused the request. */
static bool refuse_revision(struct server *server, json_t *id, const json_t *message)
{
    cleanup(json_decrefp) json_t *known = list_revisions();
    json_t *asked = revision_of(message);

    for (size_t i = 0; asked && i < json_array_size(known); i++)
        if (json_equal(asked, json_array_get(known, i)))
            return false;
    if (asked)
        respond(server, id, "error",
                json_pack("{si ss s{sO sO}}", "code", RPC_VERSION, "message",
                          "unsupported protocol version", "data", "supported", known, "requested",
                          asked));
    return asked != NULL;
}

static void on_request(struct server *server, json_t *id, json_t *message)
{
    static const struct {
        const char *name;
        void (*handle)(struct server *server, json_t *id, json_t *message);
    } methods[] = {
        {"initialize", on_initialize}, {"server/discover", on_discover}, {"ping", on_ping},
        {"tools/list", on_list},       {"tools/call", on_call},
    };

    if (refuse_revision(server, id, message))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
        if (strcmp(methods[i].name, string_at(message, "method")) == 0) {
            methods[i].handle(server, id, message);
            return;
        }
    }
    refuse(server, id, RPC_METHOD, "unknown method");
}

static void on_line(struct server *server)
{
    const char *text = buffer_text(&server->line);
    struct error err;

    if (strspn(text, " \t\r") == server->line.size)
        return;

    cleanup(json_decrefp) json_t *message = tool_parse(text, server->line.size, &err);
    json_t *id = json_object_get(message, "id");
    const bool good_id = json_is_string(id) || json_is_number(id);
    const char *method = string_at(message, "method");
    if (!message)
        refuse(server, NULL, RPC_PARSE, err.text);
    else if (!*method && (json_object_get(message, "result") || json_object_get(message, "error")))
        return; /* A response gets none. */
    else if (!*method || strcmp(string_at(message, "jsonrpc"), "2.0") != 0 || (id && !good_id))
        refuse(server, good_id ? id : NULL, RPC_REQUEST, "not a single JSON-RPC 2.0 request");
    else if (id)
        on_request(server, id, message);
    else if (strcmp(method, "notifications/cancelled") == 0)
        on_cancelled(server, message);
}

static void end_line(struct server *server)
{
    on_line(server);
    buffer_free(&server->line);
}

static void hear_client(struct server *server, int fd)
{
    char bytes[READ_SIZE];

    const ssize_t size = read(fd, bytes, sizeof(bytes));
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) {
        server->input_ended = true;
        end_line(server);
    }
    for (ssize_t i = 0; i < size; i++)
        if (bytes[i] == '\n')
            end_line(server);
        else if (server->line.size <= TOOL_CALL_MAX)
            buffer_add(&server->line, &bytes[i], 1);
}

static void server_free(struct server *server)
{
    drop_worker(server);
    buffer_free(&server->line);
    json_decref(server->queue);
}

int mcp_serve(const struct tool_target *target, const char *version, struct error *err)
{
    cleanup(server_free) struct server server = {
        .target = target, .version = version, .queue = json_array(), .from_worker = -1};
    int rc = server.queue ? 0 : error_memory(err);

    while (rc == 0 && !server.output_ended) {
        if (!server.worker && json_array_size(server.queue) > 0) {
            rc = start_worker(&server, err);
            continue;
        }
        if (server.input_ended && !server.worker)
            break;

        struct pollfd fds[] = {
            {server.input_ended ? -1 : target->request->stdio[STDIN_FILENO], POLLIN, 0},
            {server.from_worker, POLLIN, 0},
        };
        const long ready =
            TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), server.input_ended ? PARTING_MS : -1));
        if (ready <= 0)
            return ready < 0 ? error_errno(err, "cannot wait for the client") : 0;
        if (fds[1].revents)
            rc = hear_worker(&server, err);
        else
            hear_client(&server, fds[0].fd);
    }
    return rc;
}
