#include "api/program/tunnel.h"

#include "api/program/task.h"
#include "base/cleanup.h"

#include <poll.h>
#include <string.h>

enum {
    CHUNK_BYTES = 64 << 10
};

struct tunnel {
    struct exchange *exchange;
    struct task task;
    struct buffer upward; /* what the sandbox has yet to take */
    struct wire response;
    bool raw;  /* both sides have switched to another protocol */
    bool over; /* the response is whole */
};

static void tunnel_free(struct tunnel *tunnel)
{
    task_close(&tunnel->task);
    buffer_free(&tunnel->upward);
    wire_free(&tunnel->response);
}

static bool is_upgrade(const struct exchange *exchange)
{
    return *exchange_header(exchange, "Upgrade");
}

static bool is_passed_on(const char *name)
{
    static const char *const kept_back[] = {"Connection",     "Keep-Alive",
                                            "Expect",         "X-API-Key",
                                            "X-Access-Token", "E2b-Traffic-Access-Token"};

    for (size_t i = 0; i < ARRAY_SIZE(kept_back); i++)
        if (strcasecmp(name, kept_back[i]) == 0)
            return false;
    return true;
}

static void add_head(struct buffer *out, const struct exchange *exchange)
{
    const struct head *head = &exchange->wire.head;

    buffer_printf(out, "%s %s HTTP/1.%d\r\n", head->method, head->target,
                  !exchange->wire.old_version);
    for (size_t i = 0; i < head->header_count; i++)
        if (is_passed_on(head->headers[i].name))
            buffer_printf(out, "%s: %s\r\n", head->headers[i].name, head->headers[i].value);
    buffer_printf(out, "Connection: %s\r\n\r\n", is_upgrade(exchange) ? "Upgrade" : "close");
}

static int add_piece(void *context, const char *bytes, size_t size, struct error *err)
{
    struct tunnel *tunnel = context;
    const bool chunked = tunnel->exchange->wire.length == WIRE_UNKNOWN;

    if (chunked)
        buffer_printf(&tunnel->upward, "%zx\r\n", size);
    buffer_add(&tunnel->upward, bytes, size);
    buffer_puts(&tunnel->upward, chunked ? "\r\n" : "");
    return tunnel->upward.failed ? error_memory(err) : 0;
}

static bool expects_more(const struct tunnel *tunnel)
{
    return tunnel->raw || tunnel->exchange->wire.stage != WIRE_DONE;
}

/* Takes what the client has sent, without waiting. -ETIMEDOUT if that is nothing. */
static int read_client(struct tunnel *tunnel, struct error *err)
{
    struct exchange *exchange = tunnel->exchange;
    const char *bytes = NULL;

    if (!tunnel->raw) {
        const int rc = exchange_read_some(exchange, add_piece, tunnel, 0, err);

        return rc == 0 && !expects_more(tunnel) && exchange->wire.length == WIRE_UNKNOWN
                   ? add_piece(tunnel, "", 0, err)
                   : rc;
    }

    const ssize_t size = client_peek(exchange->client, &bytes, 0);
    if (size <= 0)
        return size < 0 ? -ETIMEDOUT : error_set(err, EPIPE, "the client has gone");
    buffer_add(&tunnel->upward, bytes, (size_t)size);
    client_take(exchange->client, (size_t)size);
    return 0;
}

static void ignore_body(void *context, const char *bytes, size_t size)
{
    (void)context, (void)bytes, (void)size;
}

static void await_response(struct tunnel *tunnel)
{
    wire_free(&tunnel->response);
    wire_init(&tunnel->response,
              strcmp(tunnel->exchange->wire.head.method, "HEAD") == 0 ? WIRE_RESPONSE_TO_HEAD
                                                                      : WIRE_RESPONSE,
              ignore_body, NULL);
}

/* Passes bytes on up to the response's end, and no further. */
static int pass_down(struct tunnel *tunnel, const char *bytes, size_t size, struct error *err)
{
    struct wire *response = &tunnel->response;
    size_t at = 0;

    while (at < size && !tunnel->raw && !tunnel->over) {
        const ssize_t taken = wire_feed(response, bytes + at, size - at);

        if (taken < 0)
            return error_set(err, ECONNREFUSED, "the sandbox's server does not speak HTTP/1.1");
        at += (size_t)taken;
        if (response->stage != WIRE_DONE)
            continue;
        tunnel->raw =
            response->status == HTTP_STATUS_SWITCHING_PROTOCOLS && is_upgrade(tunnel->exchange);
        tunnel->over = !tunnel->raw && (response->status == HTTP_STATUS_SWITCHING_PROTOCOLS ||
                                        response->status >= HTTP_STATUS_OK);
        await_response(tunnel);
    }
    tunnel->exchange->replied = true;
    client_write(tunnel->exchange->client, bytes, tunnel->raw ? size : at);
    return 0;
}

static int read_sandbox(struct tunnel *tunnel, struct error *err)
{
    char bytes[CHUNK_BYTES];
    const ssize_t size = read(tunnel->task.fds[STDOUT_FILENO], bytes, sizeof(bytes));

    if (size > 0)
        return pass_down(tunnel, bytes, (size_t)size, err);
    tunnel->over = size == 0 || errno != EAGAIN;
    return tunnel->over && !tunnel->exchange->replied
               ? error_set(err, ECONNREFUSED, "the sandbox's server closed the connection")
               : 0;
}

static int turn(struct tunnel *tunnel, struct error *err)
{
    const bool reading = expects_more(tunnel) && tunnel->upward.size == 0;
    const int rc = reading ? read_client(tunnel, err) : -ETIMEDOUT;
    struct pollfd fds[] = {
        {tunnel->task.fds[STDOUT_FILENO], POLLIN, 0},
        {tunnel->upward.size > 0 ? tunnel->task.fds[STDIN_FILENO] : -1, POLLOUT, 0},
        {tunnel->exchange->client->fd, reading ? POLLIN : POLLRDHUP, 0},
    };

    if (rc < 0 && rc != -ETIMEDOUT)
        return rc;
    if (poll(fds, ARRAY_SIZE(fds), rc == 0 ? 0 : -1) < 0 || (!reading && fds[2].revents))
        return error_set(err, EPIPE, "the client has gone");
    if (fds[1].revents) {
        const ssize_t size = write(fds[1].fd, tunnel->upward.data, tunnel->upward.size);

        buffer_consume(&tunnel->upward, size >= 0         ? (size_t)size
                                        : errno == EAGAIN ? 0
                                                          : tunnel->upward.size);
    }
    return fds[0].revents ? read_sandbox(tunnel, err) : 0;
}

int tunnel_serve(struct exchange *exchange, uint16_t port, struct error *err)
{
    cleanup(tunnel_free) struct tunnel tunnel = {.exchange = exchange, .task = TASK_NONE};
    char number[sizeof("65535")];

    exchange->closing = true;
    snprintf(number, sizeof(number), "%u", port);

    int rc = task_launch_builtin(exchange, (const char *const[]){"connect", number, NULL},
                                 &tunnel.task, err);
    if (rc == 0 && task_read(exchange, &tunnel.task, &(char){0}, 1) != 1)
        return error_set(err, ECONNREFUSED, "nothing in the sandbox serves port %u", port);
    add_head(&tunnel.upward, exchange);
    await_response(&tunnel);
    while (rc == 0 && !tunnel.over && !exchange->client->broken)
        rc = turn(&tunnel, err);
    return rc;
}
