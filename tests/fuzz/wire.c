/* The first byte chooses the kind of message, and the second the size of the pieces that the rest
 * comes in. What the broker would send on for a message reads back as one message, with the same
 * body and nothing after it. */
#include "base/cleanup.h"
#include "broker/compose.h"

#include <string.h>
#include <sys/param.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void keep(void *body, const char *data, size_t size)
{
    buffer_add(body, data, size);
}

/* Returns how much is left after the message, or -1 if it is not whole. */
static ssize_t read_message(struct wire *wire, const char *data, size_t size, size_t piece)
{
    while (size > 0 && wire->stage != WIRE_DONE) {
        const ssize_t taken = wire_feed(wire, data, MIN(size, piece));

        if (taken < 0 && !wire->fault)
            abort();
        if (taken < 0)
            return -1;
        data += taken;
        size -= (size_t)taken;
    }
    return wire_end(wire) ? (ssize_t)size : -1;
}

/* Returns whether the broker would pass the message on. */
static bool compose(struct wire *wire, enum wire_kind kind, bool chunked, struct buffer *out)
{
    char *rules[] = {(char *)"GET /**", (char *)"* /v1/**"};
    struct route route = {.host = "api.test", .port = 443, .requests = {rules, 2}};
    const struct plan plan = {.routes = &route, .route_count = 1};
    struct finding finding = {0};

    if (kind != WIRE_REQUEST) {
        compose_response(out, wire, &finding, (struct delivery){.chunked = chunked});
        return true;
    }
    wire->head.server_name = route.host;
    check_request(&plan, &wire->head, &finding);
    if (!finding.refusal)
        compose_request(out, &plan, wire, &finding, "");
    return !finding.refusal;
}

static void check_passed_on(struct wire *wire, enum wire_kind kind, const struct buffer *body)
{
    const bool chunked = wire->has_body && wire->length == WIRE_UNKNOWN;
    cleanup(buffer_free) struct buffer sent = {0};
    cleanup(buffer_free) struct buffer again = {0};
    cleanup(wire_free) struct wire other;

    wire_init(&other, kind, keep, &again);
    /* The broker's own headers could take it past the limits. */
    if (wire->head.header_count > WIRE_HEADERS_MAX - 4 || !compose(wire, kind, chunked, &sent) ||
        sent.size > WIRE_LINE_MAX)
        return;
    if (chunked && body->size > 0)
        compose_chunk(&sent, body->data, body->size);
    else
        buffer_add(&sent, body->data, body->size);
    if (chunked)
        compose_chunk(&sent, "", 0);
    if (read_message(&other, sent.data, sent.size, SIZE_MAX) != 0 || again.size != body->size ||
        memcmp(buffer_text(&again), buffer_text(body), body->size) != 0 ||
        strcmp(other.head.method, wire->head.method) != 0 || other.status != wire->status)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;

    const enum wire_kind kind = data[0] % (WIRE_RESPONSE_TO_HEAD + 1);
    cleanup(buffer_free) struct buffer body = {0};
    cleanup(wire_free) struct wire wire;

    wire_init(&wire, kind, keep, &body);
    if (read_message(&wire, (const char *)data + 2, size - 2, data[1] + 1U) >= 0)
        check_passed_on(&wire, kind, &body);
    return 0;
}
