#include "api/program/exchange.h"

#include "api/message.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text_json.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

#define JSON_HEADER "Content-Type: application/json\r\n"

enum {
    HEAD_MS = 10000
};

/* The last row takes every other errno. */
static const struct failure {
    int code;
    unsigned status;
    const char *word; /* Connect's */
} failures[] = {
    {EINVAL, 400, "invalid_argument"},
    {EPROTO, 400, "invalid_argument"},
    {EISDIR, 400, "invalid_argument"},
    {ENOTDIR, 400, "invalid_argument"},
    {ENAMETOOLONG, 400, "invalid_argument"},
    {ELOOP, 400, "invalid_argument"},
    {EXDEV, 400, "failed_precondition"},
    {ENOTEMPTY, 400, "failed_precondition"},
    {EPIPE, 400, "failed_precondition"},
    {EKEYREJECTED, 401, "unauthenticated"},
    {EPERM, 403, "permission_denied"},
    {EACCES, 403, "permission_denied"},
    {EROFS, 403, "permission_denied"},
    {ENOENT, 404, "not_found"},
    {ETIMEDOUT, 408, "deadline_exceeded"},
    {EEXIST, 409, "already_exists"},
    {EFBIG, 413, "invalid_argument"},
    {E2BIG, 413, "invalid_argument"},
    {EAGAIN, 429, "resource_exhausted"},
    {ENOTSUP, 501, "unimplemented"},
    {ESRCH, 502, "unavailable"},
    {ECONNREFUSED, 502, "unavailable"},
    {EHOSTDOWN, 503, "unavailable"},
    {ENOSPC, 507, "resource_exhausted"},
    {EDQUOT, 507, "resource_exhausted"},
    {0, 500, "internal"},
};

static void on_body(void *context, const char *bytes, size_t size)
{
    struct exchange *exchange = context;

    if (exchange->refusal == 0 && exchange->reader)
        exchange->refusal = exchange->reader(exchange->context, bytes, size, exchange->err);
}

static int feed(struct exchange *exchange, int milliseconds, struct error *err)
{
    const char *bytes = NULL;
    const ssize_t size = client_peek(exchange->client, &bytes, milliseconds);
    const ssize_t taken = size > 0 ? wire_feed(&exchange->wire, bytes, (size_t)size) : 0;

    if (size <= 0)
        return error_set(err, size < 0 ? ETIMEDOUT : EPIPE, "the request was cut short");
    if (taken < 0)
        return error_set(err, EPROTO, "the request is not HTTP/1.1: %s", exchange->wire.fault);
    client_take(exchange->client, (size_t)taken);
    return exchange->refusal;
}

static int read_head(struct exchange *exchange, struct error *err)
{
    const uint64_t deadline = clock_boot() + HEAD_MS * NS_PER_MS;
    const struct wire *wire = &exchange->wire;
    int rc = 0;

    while (rc == 0 && (wire->stage < WIRE_BODY ||
                       (wire->stage == WIRE_BODY && (!wire->has_body || wire->length == 0)))) {
        const uint64_t now = clock_boot();

        if (now >= deadline)
            return error_set(err, ETIMEDOUT, "the request's head took over %d s", HEAD_MS / 1000);
        rc = feed(exchange, (int)((deadline - now) / NS_PER_MS), err);
    }
    return rc;
}

int exchange_open(struct exchange *exchange, const struct server *server, struct client *client,
                  struct error *err)
{
    *exchange = (struct exchange){.server = server, .client = client, .closing = true};
    wire_init(&exchange->wire, WIRE_REQUEST, on_body, exchange);

    const int rc = read_head(exchange, err);
    const char *target = exchange->wire.head.target;
    if (rc < 0)
        return rc;
    exchange->path = strndup(target, strcspn(target, "?"));
    exchange->closing = !exchange->wire.keep_alive || exchange->wire.old_version;
    return exchange->path ? 0 : error_memory(err);
}

void exchange_close(struct exchange *exchange)
{
    wire_free(&exchange->wire);
    free(exchange->path);
    json_decref(exchange->query);
    json_decref(exchange->body);
    json_decref(exchange->sandbox);
}

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return wire_find(&exchange->wire.head, name) ?: "";
}

int exchange_read_some(struct exchange *exchange, body_reader *reader, void *context,
                       int milliseconds, struct error *err)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";

    if (!exchange->continued &&
        strcasecmp(exchange_header(exchange, "Expect"), "100-continue") == 0)
        client_write(exchange->client, go_on, strlen(go_on));
    exchange->continued = true;
    exchange->reader = reader;
    exchange->context = context;
    exchange->err = err;
    return feed(exchange, milliseconds, err);
}

int exchange_read_body(struct exchange *exchange, body_reader *reader, void *context,
                       struct error *err)
{
    int rc = 0;

    while (rc == 0 && exchange->wire.stage != WIRE_DONE)
        rc = exchange_read_some(exchange, reader, context, CLIENT_PATIENCE_MS, err);
    return rc;
}

static int refuse_size(struct error *err)
{
    return error_set(err, EFBIG, "the body is larger than %d MiB", MESSAGE_JSON_MAX >> 20);
}

static int keep(void *context, const char *bytes, size_t size, struct error *err)
{
    struct buffer *body = context;

    buffer_add(body, bytes, size);
    return body->size > MESSAGE_JSON_MAX ? refuse_size(err) : body->failed ? error_memory(err) : 0;
}

int exchange_read_json(struct exchange *exchange, struct error *err)
{
    cleanup(buffer_free) struct buffer body = {0};

    if (exchange->wire.length > MESSAGE_JSON_MAX)
        return refuse_size(err);
    if (strstr(exchange_header(exchange, "Content-Type"), "proto"))
        return error_set(err, ENOTSUP, "cordon speaks Connect in JSON, and not in binary");
    return exchange_read_body(exchange, keep, &body, err)
               ?: api_message_parse(&body, exchange->dialect == DIALECT_RPC_STREAM, &exchange->body,
                                    err);
}

static void add_head(struct buffer *out, struct exchange *exchange, unsigned status,
                     const char *headers, int64_t length)
{
    exchange->replied = true;
    exchange->closing |= exchange->wire.stage != WIRE_DONE;
    buffer_printf(out, "HTTP/1.1 %u %s\r\n%sCache-Control: no-store\r\n%s", status,
                  http_status_str((enum http_status)status), headers,
                  exchange->closing ? "Connection: close\r\n" : "");
    if (length < 0)
        buffer_puts(out, "Transfer-Encoding: chunked\r\n");
    else if (status != HTTP_STATUS_NO_CONTENT)
        buffer_printf(out, "Content-Length: %" PRId64 "\r\n", length);
    buffer_puts(out, "\r\n");
}

static void send_whole(struct exchange *exchange, const struct buffer *out)
{
    exchange->client->broken |= out->failed;
    client_write(exchange->client, out->data, out->size);
}

void exchange_begin(struct exchange *exchange, unsigned status, const char *headers, int64_t length)
{
    cleanup(buffer_free) struct buffer out = {0};

    add_head(&out, exchange, status, headers, length);
    send_whole(exchange, &out);
}

/* Takes `value`. */
static char *dump(json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT);

    json_decref(value);
    return text;
}

int exchange_reply(struct exchange *exchange, unsigned status, const char *headers, json_t *value,
                   struct error *err)
{
    cleanup(buffer_free) struct buffer all = {0};
    cleanup(buffer_free) struct buffer out = {0};
    cleanup_free char *text = dump(value);

    if (!text)
        return error_memory(err);
    buffer_printf(&all, JSON_HEADER "%s", headers);
    add_head(&out, exchange, status, buffer_text(&all), (int64_t)strlen(text));
    if (strcmp(exchange->wire.head.method, "HEAD") != 0)
        buffer_puts(&out, text);
    send_whole(exchange, &out);
    return 0;
}

static void send_envelope(struct exchange *exchange, char flags, const char *text, size_t size)
{
    cleanup(buffer_free) struct buffer out = {0};

    if (!exchange->replied)
        add_head(&out, exchange, HTTP_STATUS_OK, "Content-Type: application/connect+json\r\n", -1);
    buffer_printf(&out, "%zx\r\n", ENVELOPE_SIZE + size);
    buffer_add(&out, &flags, 1);
    buffer_add(&out, &(uint32_t){htobe32((uint32_t)size)}, sizeof(uint32_t));
    buffer_add(&out, text, size);
    buffer_puts(&out, flags == ENVELOPE_END ? "\r\n0\r\n\r\n" : "\r\n");
    send_whole(exchange, &out);
}

void exchange_stream_text(struct exchange *exchange, const char *text, size_t size)
{
    send_envelope(exchange, 0, text, size);
}

int exchange_stream(struct exchange *exchange, json_t *value, struct error *err)
{
    cleanup_free char *text = dump(value);

    if (text)
        send_envelope(exchange, 0, text, strlen(text));
    return text ? 0 : error_memory(err);
}

void exchange_end_stream(struct exchange *exchange)
{
    send_envelope(exchange, ENVELOPE_END, "{}", strlen("{}"));
}

void exchange_fail(struct exchange *exchange, int rc, const struct error *err)
{
    const struct failure *failure = failures;
    struct error ignored;

    while (failure->code && failure->code != -rc)
        failure++;

    json_t *code = exchange->dialect == DIALECT_REST ? json_integer(failure->status)
                                                     : json_string(failure->word);
    json_t *reason = json_pack("{so so}", "code", code, "message", text_json(err->text));
    if (exchange->dialect == DIALECT_RPC_STREAM) {
        cleanup_free char *text = dump(json_pack("{so}", "error", reason));

        exchange->client->broken |= !text;
        send_envelope(exchange, ENVELOPE_END, text ?: "", text ? strlen(text) : 0);
    } else if (exchange->replied) {
        /* A body that ends before its length is all that can still be said. */
        json_decref(reason);
        exchange->closing = true;
    } else {
        exchange_reply(exchange, failure->status, rc == -EAGAIN ? "Retry-After: 1\r\n" : "", reason,
                       &ignored);
    }
}
