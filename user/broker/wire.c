#include "broker/wire.h"

#include "base/cleanup.h"

#include <string.h>

/* What on_headers_complete may return to the library. */
enum {
    BODY_FOLLOWS = 0,
    BODY_IS_ABSENT = 1,
    ANOTHER_PROTOCOL_FOLLOWS = 2,
};

static int fail(struct wire *wire, const char *fault)
{
    wire->fault = wire->fault ?: fault;
    return -EPROTO;
}

/* A name or a value may come in pieces. Trailers are dropped. */
static int add_text(struct wire *wire, bool is_value, const char *data, size_t size)
{
    if (wire->stage != WIRE_HEADERS)
        return 0;
    if (wire->start_count % 2 == is_value) {
        if (wire->start_count == ARRAY_SIZE(wire->starts))
            return fail(wire, "it has more than 128 headers");
        buffer_add(&wire->text, "", 1);
        wire->starts[wire->start_count++] = wire->text.size;
    }
    buffer_add(&wire->text, data, size);
    return memchr(data, '\0', size) ? fail(wire, "a header has a NUL") : 0;
}

static int on_name(http_parser *parser, const char *data, size_t size)
{
    return add_text(parser->data, false, data, size);
}

static int on_value(http_parser *parser, const char *data, size_t size)
{
    return add_text(parser->data, true, data, size);
}

static int on_reason(http_parser *parser, const char *data, size_t size)
{
    buffer_add(&((struct wire *)parser->data)->line, data, size);
    return 0;
}

static void list_headers(struct wire *wire)
{
    for (size_t i = 0; i + 1 < wire->start_count; i += 2) {
        char *value = wire->text.data + wire->starts[i + 1];

        for (size_t size = strlen(value); size > 0 && strchr(" \t", value[size - 1]); size--)
            value[size - 1] = '\0';
        wire->head.headers[wire->head.header_count++] =
            (struct header){wire->text.data + wire->starts[i], value};
    }
}

static bool response_has_body(const struct wire *wire)
{
    return wire->kind == WIRE_RESPONSE && wire->status >= HTTP_STATUS_OK &&
           wire->status != HTTP_STATUS_NO_CONTENT && wire->status != HTTP_STATUS_NOT_MODIFIED;
}

static int on_head(http_parser *parser)
{
    struct wire *wire = parser->data;
    const bool chunked = parser->flags & F_CHUNKED;
    const bool counted = !chunked && (parser->flags & F_CONTENTLENGTH);

    if (wire->text.failed || wire->line.failed)
        return fail(wire, "there is no memory for its head");
    if (counted && parser->content_length > INT64_MAX)
        return fail(wire, "its Content-Length is too large");
    list_headers(wire);
    wire->stage = WIRE_BODY;
    wire->length = counted ? (int64_t)parser->content_length : WIRE_UNKNOWN;
    wire->old_version = parser->http_minor == 0;
    wire->status = parser->status_code;
    wire->reason = buffer_text(&wire->line);
    wire->has_body = wire->kind == WIRE_REQUEST ? chunked || counted : response_has_body(wire);
    if (!wire->has_body)
        parser->flags |= F_SKIPBODY; /* as the library will, but the next call needs it now */
    wire->keep_alive = http_should_keep_alive(parser);
    http_parser_pause(parser, 1);
    if (wire->status == HTTP_STATUS_SWITCHING_PROTOCOLS)
        return ANOTHER_PROTOCOL_FOLLOWS;
    return wire->has_body ? BODY_FOLLOWS : BODY_IS_ABSENT;
}

static int on_piece(http_parser *parser, const char *data, size_t size)
{
    struct wire *wire = parser->data;

    if (size > 0)
        wire->on_body(wire->context, data, size);
    return 0;
}

static int on_end(http_parser *parser)
{
    ((struct wire *)parser->data)->stage = WIRE_DONE;
    http_parser_pause(parser, 1);
    return 0;
}

static ssize_t parse(struct wire *wire, const char *data, size_t size)
{
    static const http_parser_settings settings = {.on_status = on_reason,
                                                  .on_header_field = on_name,
                                                  .on_header_value = on_value,
                                                  .on_headers_complete = on_head,
                                                  .on_body = on_piece,
                                                  .on_message_complete = on_end};
    const size_t taken = http_parser_execute(&wire->parser, &settings, data, size);
    const enum http_errno result = HTTP_PARSER_ERRNO(&wire->parser);

    if (result != HPE_OK && result != HPE_PAUSED)
        return fail(wire, http_errno_description(result));
    http_parser_pause(&wire->parser, 0);
    return (ssize_t)taken;
}

/*
 * The library knows a closed list of methods, and tells nothing of a line that it refuses. So the
 * line is split here, for check.c to judge, and the library gets a plain one in its place.
 */
static int split_line(struct wire *wire)
{
    char *line = wire->line.data;
    const bool has_nul = strlen(line) != wire->line.size;
    char *first = strchr(line, ' ');
    char *last = strrchr(line, ' ');
    const char *version = last != first ? last + 1 : "";
    const bool old = strcmp(version, "HTTP/1.0\r\n") == 0 || strcmp(version, "HTTP/1.0\n") == 0;
    const bool known =
        old || strcmp(version, "HTTP/1.1\r\n") == 0 || strcmp(version, "HTTP/1.1\n") == 0;
    const char *plain = old ? "POST / HTTP/1.0\r\n" : "POST / HTTP/1.1\r\n";

    wire->head.method = line;
    if (last != first)
        *last = '\0';
    if (first) {
        *first = '\0';
        wire->head.target = first + 1;
    }
    if (has_nul || !known)
        return fail(wire, "its first line is not METHOD PATH HTTP/1.1, in at most 64 KiB");
    wire->stage = WIRE_HEADERS;
    return parse(wire, plain, strlen(plain)) < 0 ? -EPROTO : 0;
}

static ssize_t read_line(struct wire *wire, const char *data, size_t size)
{
    const char *end = memchr(data, '\n', size);
    const size_t wanted = end ? (size_t)(end - data) + 1 : size;
    const size_t room = WIRE_LINE_MAX - wire->line.size;
    const size_t taken = wanted < room ? wanted : room;

    /* Some clients send an empty line after a body. */
    if (wire->line.size == 0 && (data[0] == '\r' || data[0] == '\n'))
        return 1;
    buffer_add(&wire->line, data, taken);
    if (wire->line.failed)
        return fail(wire, "there is no memory for its head");
    return (end || taken == room ? split_line(wire) : 0) ?: (ssize_t)taken;
}

void wire_init(struct wire *wire, enum wire_kind kind,
               void (*on_body)(void *context, const char *data, size_t size), void *context)
{
    *wire = (struct wire){.stage = kind == WIRE_REQUEST ? WIRE_LINE : WIRE_HEADERS,
                          .head = {.server_name = "", .method = "", .target = ""},
                          .kind = kind,
                          .on_body = on_body,
                          .context = context};
    http_parser_init(&wire->parser, kind == WIRE_REQUEST ? HTTP_REQUEST : HTTP_RESPONSE);
    wire->parser.data = wire;
}

ssize_t wire_feed(struct wire *wire, const char *data, size_t size)
{
    if (wire->fault)
        return -EPROTO;
    if (size == 0 || wire->stage == WIRE_DONE)
        return 0;
    return wire->stage == WIRE_LINE ? read_line(wire, data, size) : parse(wire, data, size);
}

bool wire_end(struct wire *wire)
{
    if (!wire->fault && wire->stage == WIRE_BODY)
        parse(wire, NULL, 0);
    return wire->stage == WIRE_DONE;
}

const char *wire_find(const struct head *head, const char *name)
{
    for (size_t i = 0; i < head->header_count; i++)
        if (strcasecmp(head->headers[i].name, name) == 0)
            return head->headers[i].value;
    return NULL;
}

bool wire_has_only(const struct head *head, const char *name, const char *value)
{
    for (size_t i = 0; i < head->header_count; i++)
        if (strcasecmp(head->headers[i].name, name) == 0 &&
            strcasecmp(head->headers[i].value, value) != 0)
            return false;
    return true;
}

void wire_free(struct wire *wire)
{
    buffer_free(&wire->line);
    buffer_free(&wire->text);
}
