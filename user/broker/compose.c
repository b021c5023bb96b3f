#include "broker/compose.h"

#include "broker/header.h"
#include "broker/refusal.h"

#include <inttypes.h>

#define CHUNKED   "Transfer-Encoding: chunked\r\n"
#define CLOSE     "Connection: close\r\n"
#define WEBSOCKET "Connection: Upgrade\r\nUpgrade: websocket\r\n"

static bool holds_stand_in(const struct plan *plan, const char *value)
{
    for (const struct route *route = plan->routes; route < plan->routes + plan->route_count;
         route++)
        if (route_has_key(route) && header_value_holds(value, route->prefix, route->stand_in))
            return true;
    return false;
}

static bool is_sent(const struct plan *plan, const struct header *header,
                    const struct finding *finding)
{
    switch (header_role_of(plan, header->name)) {
    case HEADER_PASSED:
        return true;
    case HEADER_RESHAPING:
        return !finding->masked;
    case HEADER_CREDENTIAL:
        return !route_has_key(&plan->routes[finding->route]) &&
               !holds_stand_in(plan, header->value);
    default:
        return false;
    }
}

void compose_request(struct buffer *out, const struct plan *plan, const struct wire *request,
                     const struct finding *finding, const char *key)
{
    const struct route *route = &plan->routes[finding->route];
    const struct head *head = &request->head;

    buffer_printf(out, "%s %s HTTP/1.1\r\nHost: %s", head->method, finding->target, route->host);
    if (route->port != ROUTE_USUAL_PORT)
        buffer_printf(out, ":%u", route->port);
    buffer_puts(out, "\r\n");
    for (size_t i = 0; i < head->header_count; i++)
        if (is_sent(plan, &head->headers[i], finding))
            buffer_printf(out, "%s: %s\r\n", head->headers[i].name, head->headers[i].value);
    if (request->has_body && request->length == WIRE_UNKNOWN)
        buffer_puts(out, CHUNKED);
    else if (request->has_body)
        buffer_printf(out, "Content-Length: %" PRId64 "\r\n", request->length);
    buffer_puts(out, finding->masked ? "Accept-Encoding: identity\r\n" : "");
    buffer_puts(out, finding->websocket ? WEBSOCKET : finding->last ? CLOSE : "");
    buffer_puts(out, key);
    buffer_puts(out, key[0] ? "\r\n\r\n" : "\r\n");
}

void compose_response(struct buffer *out, const struct wire *response,
                      const struct finding *finding, struct delivery delivery)
{
    const struct head *head = &response->head;

    buffer_printf(out, "HTTP/1.1 %03u %s\r\n", response->status,
                  header_value_is_clean(response->reason) ? response->reason : "");
    for (size_t i = 0; i < head->header_count; i++)
        if (header_is_returned(head->headers[i].name, finding->masked) &&
            header_value_is_clean(head->headers[i].value))
            buffer_printf(out, "%s: %s\r\n", head->headers[i].name, head->headers[i].value);
    if (response->status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        buffer_puts(out, WEBSOCKET "\r\n");
        return;
    }
    if (response->length != WIRE_UNKNOWN)
        buffer_printf(out, "Content-Length: %" PRId64 "\r\n", response->length);
    buffer_printf(out, "%s%s\r\n", delivery.chunked ? CHUNKED : "", delivery.last ? CLOSE : "");
}

void compose_refusal(struct buffer *out, enum refusal refusal, size_t size, bool last)
{
    const unsigned status = refusal_status(refusal);

    buffer_printf(out,
                  "HTTP/1.1 %u %s\r\nContent-Type: text/plain; charset=utf-8\r\n"
                  "Cordon-Refusal: %s\r\nContent-Length: %zu\r\n%s\r\n",
                  status, http_status_str(status), refusal_word(refusal), size, last ? CLOSE : "");
}

void compose_chunk(struct buffer *out, const char *data, size_t size)
{
    buffer_printf(out, "%zx\r\n", size);
    buffer_add(out, data, size);
    buffer_puts(out, "\r\n");
}
