#include "broker/program/exchange.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "broker/compose.h"
#include "broker/frames.h"
#include "broker/refusal.h"

#include <poll.h>
#include <string.h>

enum {
    TICK_MS = 500,      /* how often the supervisor is asked whether a stream may go on */
    IDLE_SECONDS = 900, /* a model may think for ten minutes before its first byte */
};

enum progress {
    PROGRESS_READING,   /* the request's head is not whole */
    PROGRESS_WAITING,   /* for the response's head */
    PROGRESS_ANSWERING, /* its body is on the way */
    PROGRESS_TUNNEL,    /* a WebSocket */
    PROGRESS_ANSWERED,  /* all of the response is written, though perhaps not sent */
};

struct exchange {
    struct server *server;
    struct tls *client;
    struct tls *host; /* the server's upstream while this exchange uses it, else NULL */
    enum progress progress;
    struct wire request;
    struct wire response;
    struct finding finding;
    struct delivery delivery;
    struct message_report report;
    bool reported;
    bool heard;     /* the host has sent something */
    bool deaf;      /* nothing more is read from the session */
    bool abandoned; /* the session has left, or has been silent for too long */

    struct body_scan scan;
    struct scrub scrub;
    struct buffer held; /* of the response's body: perhaps the start of a key */
    struct frames frames;
    uint64_t active; /* when bytes last moved */
    uint64_t judged; /* when the supervisor was last asked */
};

static void report(struct exchange *exchange, enum refusal refusal, int32_t denial, unsigned status)
{
    struct message_report told = exchange->report;

    told.kind = MESSAGE_DONE;
    told.refusal = refusal;
    told.denial = denial;
    told.status = status;
    link_tell(exchange->server->link, &told);
    exchange->reported = true;
}

static void drop_host(struct exchange *exchange)
{
    if (take_pointer(&exchange->host))
        upstream_close(&exchange->server->upstream);
}

static void write_buffer(struct tls *tls, const struct buffer *bytes)
{
    tls->broken |= bytes->failed;
    tls_write(tls, bytes->data, bytes->size);
}

static void write_body(struct tls *tls, bool chunked, const char *data, size_t size)
{
    cleanup(buffer_free) struct buffer chunk = {0};

    if (!chunked) {
        tls_write(tls, data, size);
        return;
    }
    compose_chunk(&chunk, data, size);
    write_buffer(tls, &chunk);
}

/* Failing */

static void send_refusal(struct exchange *exchange, const struct message_ruling *ruling)
{
    cleanup(buffer_free) struct buffer text = {0};
    cleanup(buffer_free) struct buffer whole = {0};

    refusal_explain(&text, ruling->refusal, exchange->server->link->plan, &exchange->finding,
                    ruling->rule);
    compose_refusal(&whole, ruling->refusal, text.size, exchange->delivery.last);
    if (strcmp(exchange->request.head.method, "HEAD") != 0)
        buffer_add(&whole, buffer_text(&text), text.size);
    write_buffer(exchange->client, &whole);
}

static void hang_up(struct exchange *exchange)
{
    exchange->progress = PROGRESS_ANSWERED;
    exchange->deaf = exchange->delivery.last = true;
}

/*
 * Ends the exchange with the broker's own response. The rest of the request is still read, or a
 * client that sends it all before it listens would never hear. If the host's response has begun,
 * it is cut short instead, and the bytes that were held back, perhaps most of a key, are dropped.
 */
static void fail(struct exchange *exchange, struct message_ruling ruling)
{
    drop_host(exchange);
    if (exchange->progress > PROGRESS_WAITING) {
        if (refusal_is_denial(ruling.refusal))
            report(exchange, ruling.refusal, ruling.denial, 0);
        hang_up(exchange);
        return;
    }
    /* Where the request's end is in doubt, or its body may never come, no other can follow. */
    if (ruling.refusal == REFUSAL_MALFORMED || wire_find(&exchange->request.head, "Expect"))
        hang_up(exchange);
    exchange->progress = PROGRESS_ANSWERED;
    report(exchange, ruling.refusal, ruling.denial, refusal_status(ruling.refusal));
    send_refusal(exchange, &ruling);
}

/* From the session to the host */

static bool send_head(struct exchange *exchange)
{
    struct server *server = exchange->server;
    cleanup(link_wipe) struct buffer key = {0};
    cleanup(link_wipe) struct buffer head = {0};
    const int rc =
        link_lend_key(server->link, (size_t)exchange->finding.route, &key, &exchange->scrub);
    const struct message_ruling ruling =
        rc == -ENOKEY ? link_refusal(REFUSAL_EXPIRED, "")
        : rc < 0      ? link_refusal(REFUSAL_UPSTREAM, "the request cannot be built")
                 : upstream_open(&server->upstream, server->setup, server->link, &exchange->report);

    if (ruling.refusal) {
        fail(exchange, ruling);
        return false;
    }
    exchange->host = server->upstream.tls;
    exchange->judged = clock_boot();
    compose_request(&head, server->link->plan, &exchange->request, &exchange->finding,
                    buffer_text(&key));
    write_buffer(exchange->host, &head);
    return true;
}

static void describe(struct exchange *exchange)
{
    const struct head *head = &exchange->request.head;
    struct message_report *told = &exchange->report;

    snprintf(told->method, sizeof(told->method), "%s", head->method);
    snprintf(told->path, sizeof(told->path), "%.*s", (int)strcspn(head->target, "?"), head->target);
}

static struct message_ruling judge_request(struct exchange *exchange)
{
    struct link *link = exchange->server->link;
    struct finding *finding = &exchange->finding;

    exchange->request.head.server_name = exchange->report.host;
    check_request(link->plan, &exchange->request.head, finding);
    exchange->report.route = finding->route;
    exchange->report.request = finding->request;
    /* Audit mode or `cordon allow` may let it pass all the same, but never with a key. */
    if (finding->refusal == REFUSAL_UNDECLARED &&
        !route_has_key(&link->plan->routes[finding->route]) &&
        !link_ask(link, MESSAGE_UNLISTED, &exchange->report).refusal)
        return link_refusal(REFUSAL_NONE, "");
    return link_refusal(finding->refusal, finding->refusal ? finding->why : "");
}

static void on_response_piece(void *context, const char *data, size_t size);

static void await_response(struct exchange *exchange)
{
    const bool head_only = strcmp(exchange->request.head.method, "HEAD") == 0;

    wire_free(&exchange->response);
    wire_init(&exchange->response, head_only ? WIRE_RESPONSE_TO_HEAD : WIRE_RESPONSE,
              on_response_piece, exchange);
}

static void begin(struct exchange *exchange)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    const struct wire *request = &exchange->request;

    exchange->progress = PROGRESS_WAITING;
    exchange->delivery.last = !request->keep_alive || request->old_version;
    describe(exchange);
    await_response(exchange);

    const struct message_ruling ruling = judge_request(exchange);
    if (ruling.refusal)
        fail(exchange, ruling);
    else if (send_head(exchange) && wire_find(&request->head, "Expect") && !request->old_version)
        tls_write(exchange->client, go_on, strlen(go_on));
}

static void on_request_piece(void *context, const char *data, size_t size)
{
    struct exchange *exchange = context;

    if (exchange->host && exchange->finding.last &&
        check_finds_request(&exchange->scan, data, size))
        fail(exchange, link_refusal(REFUSAL_MALFORMED, "the body of a GET holds another request"));
    if (exchange->host)
        write_body(exchange->host, exchange->request.length == WIRE_UNKNOWN, data, size);
}

static void read_request(struct exchange *exchange)
{
    struct tls *from = exchange->client;
    struct wire *request = &exchange->request;
    const ssize_t taken = wire_feed(request, from->plain + from->at, from->end - from->at);

    if (taken < 0) {
        describe(exchange);
        fail(exchange, link_refusal(REFUSAL_MALFORMED, request->fault));
        return;
    }
    from->at += (size_t)taken;
    if (exchange->progress == PROGRESS_READING && request->stage >= WIRE_BODY)
        begin(exchange);
    if (request->stage == WIRE_DONE && request->has_body)
        on_request_piece(exchange, "", 0);
}

static bool listens_to_client(const struct exchange *exchange)
{
    return !exchange->deaf && (!exchange->host || tls_has_room(exchange->host)) &&
           (exchange->request.stage != WIRE_DONE || exchange->progress == PROGRESS_TUNNEL);
}

/* Moves at most one record. Returns whether anything happened. */
static bool move_up(struct exchange *exchange)
{
    struct tls *from = exchange->client;

    if (!listens_to_client(exchange))
        return false;
    if (!tls_fill(from)) {
        /* What the session sent last on a WebSocket, such as its goodbye, must still arrive. */
        exchange->deaf = from->ended;
        exchange->abandoned = from->ended && exchange->progress < PROGRESS_TUNNEL;
        if (from->ended && exchange->progress >= PROGRESS_TUNNEL)
            hang_up(exchange);
        return from->ended;
    }
    if (exchange->progress != PROGRESS_TUNNEL) {
        read_request(exchange);
        return true;
    }
    tls_write(exchange->host, from->plain + from->at, from->end - from->at);
    from->at = from->end;
    return true;
}

/* From the host to the session */

static void release_held(struct exchange *exchange, size_t size)
{
    if (size == 0)
        return;
    write_body(exchange->client, exchange->delivery.chunked, exchange->held.data, size);
    buffer_consume(&exchange->held, size);
}

static void on_response_piece(void *context, const char *data, size_t size)
{
    struct exchange *exchange = context;
    struct buffer *held = &exchange->held;

    if (!exchange->finding.masked) {
        write_body(exchange->client, exchange->delivery.chunked, data, size);
        return;
    }
    buffer_add(held, data, size);
    exchange->client->broken |= held->failed;
    release_held(exchange, held->size - scrub_apply(&exchange->scrub, held->data, held->size));
}

static struct message_ruling judge_response(const struct exchange *exchange)
{
    const struct head *head = &exchange->response.head;

    if (!wire_has_only(head, "Transfer-Encoding", "chunked"))
        return link_refusal(REFUSAL_UPSTREAM, "the host's Transfer-Encoding is not chunked");
    if (exchange->finding.masked && !wire_has_only(head, "Content-Encoding", "identity"))
        return link_refusal(REFUSAL_ENCODED, "");
    if (exchange->response.status == HTTP_STATUS_SWITCHING_PROTOCOLS &&
        !(exchange->finding.websocket && wire_has_only(head, "Upgrade", "websocket")))
        return link_refusal(REFUSAL_UPSTREAM, "the host switched to a protocol unasked");
    return link_refusal(REFUSAL_NONE, "");
}

static void respond(struct exchange *exchange)
{
    const struct wire *response = &exchange->response;
    const struct message_ruling ruling = judge_response(exchange);
    cleanup(buffer_free) struct buffer head = {0};

    if (ruling.refusal) {
        fail(exchange, ruling);
        return;
    }
    exchange->progress = PROGRESS_ANSWERING;
    exchange->delivery.chunked =
        response->has_body && response->length == WIRE_UNKNOWN && !exchange->request.old_version;
    report(exchange, REFUSAL_NONE, MESSAGE_NONE, response->status);
    compose_response(&head, response, &exchange->finding, exchange->delivery);
    scrub_apply(&exchange->scrub, head.data, head.size);
    write_buffer(exchange->client, &head);
}

static void end_response(struct exchange *exchange)
{
    if (exchange->response.status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        exchange->progress = PROGRESS_TUNNEL;
        exchange->delivery.last = true;
        return;
    }
    release_held(exchange, exchange->held.size);
    write_body(exchange->client, exchange->delivery.chunked, "", 0);
    exchange->progress = PROGRESS_ANSWERED;
}

static void read_response(struct exchange *exchange)
{
    struct tls *from = exchange->host;
    struct wire *response = &exchange->response;
    const ssize_t taken = wire_feed(response, from->plain + from->at, from->end - from->at);
    /* Such as 100 or 103. The response itself follows. */
    const bool interim =
        response->status < HTTP_STATUS_OK && response->status != HTTP_STATUS_SWITCHING_PROTOCOLS;

    exchange->heard = true;
    if (taken < 0) {
        fail(exchange, link_refusal(REFUSAL_UPSTREAM, "the host's response is not sound HTTP"));
        return;
    }
    from->at += (size_t)taken;
    if (interim && response->stage == WIRE_DONE)
        await_response(exchange);
    else if (!interim && exchange->progress == PROGRESS_WAITING && response->stage >= WIRE_BODY)
        respond(exchange);
    if (exchange->progress == PROGRESS_ANSWERING && response->stage == WIRE_DONE)
        end_response(exchange);
}

static void read_frames(struct exchange *exchange)
{
    struct tls *from = exchange->host;
    const char *data = from->plain + from->at;
    const size_t size = from->end - from->at;
    cleanup(buffer_free) struct buffer masked = {0};

    from->at = from->end;
    if (!exchange->finding.masked)
        tls_write(exchange->client, data, size);
    else if (frames_feed(&exchange->frames, &exchange->scrub, data, size, &masked) < 0)
        fail(exchange, link_refusal(REFUSAL_ENCODED, ""));
    write_buffer(exchange->client, &masked);
}

/* A host may close a kept connection just as a request goes out on it. */
static bool may_send_again(const struct exchange *exchange)
{
    const char *method = exchange->request.head.method;

    return exchange->server->upstream.idle_since && !exchange->heard &&
           !exchange->request.has_body &&
           (strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0);
}

static void on_host_closed(struct exchange *exchange)
{
    const bool again = may_send_again(exchange);

    drop_host(exchange);
    if (again)
        send_head(exchange);
    else if (exchange->progress == PROGRESS_ANSWERING && wire_end(&exchange->response))
        end_response(exchange);
    else
        fail(exchange, link_refusal(REFUSAL_UPSTREAM, "the host sent no response"));
}

static bool listens_to_host(const struct exchange *exchange)
{
    return exchange->host && exchange->progress != PROGRESS_ANSWERED &&
           tls_has_room(exchange->client);
}

/* Moves at most one record. Returns whether anything happened. */
static bool move_down(struct exchange *exchange)
{
    if (!listens_to_host(exchange))
        return false;
    if (tls_fill(exchange->host))
        (exchange->progress == PROGRESS_TUNNEL ? read_frames : read_response)(exchange);
    else if (exchange->host->ended)
        on_host_closed(exchange);
    else
        return false;
    return true;
}

/* Both at once */

static bool is_over(const struct exchange *exchange)
{
    if (exchange->abandoned || exchange->client->broken)
        return true;
    return exchange->progress == PROGRESS_ANSWERED && !tls_has_unsent(exchange->client) &&
           (exchange->deaf || exchange->request.stage == WIRE_DONE) &&
           !(exchange->host && tls_has_unsent(exchange->host));
}

static void wait_for_sockets(struct exchange *exchange)
{
    const struct tls *host = exchange->host;
    const int from_client = listens_to_client(exchange)            ? POLLIN
                            : exchange->progress < PROGRESS_TUNNEL ? POLLRDHUP
                                                                   : 0;
    const int with_host =
        (listens_to_host(exchange) ? POLLIN : 0) | (host && tls_has_unsent(host) ? POLLOUT : 0);
    const int with_client = from_client | (tls_has_unsent(exchange->client) ? POLLOUT : 0);
    struct pollfd ready[] = {{with_client ? exchange->client->fd : -1, (short)with_client, 0},
                             {host && with_host ? host->fd : -1, (short)with_host, 0}};

    poll(ready, ARRAY_SIZE(ready), host ? TICK_MS : IDLE_SECONDS * 1000);
    if (from_client == POLLRDHUP && (ready[0].revents & (POLLRDHUP | POLLHUP | POLLERR)))
        exchange->abandoned = true;
}

/* A session must not use a key after its expiry, by holding back the request's end or by keeping a
 * WebSocket open. A response alone may go on. */
static enum message_kind question_of(const struct exchange *exchange)
{
    if (exchange->request.stage == WIRE_DONE && exchange->progress != PROGRESS_TUNNEL)
        return MESSAGE_ASK;
    return exchange->progress == PROGRESS_WAITING ? MESSAGE_SENDING : MESSAGE_TALKING;
}

static void keep_time(struct exchange *exchange, bool moved)
{
    const uint64_t now = clock_boot();
    const bool waiting = exchange->progress == PROGRESS_WAITING;

    if (moved)
        exchange->active = now;
    if (now - exchange->active >= IDLE_SECONDS * NS_PER_SECOND) {
        exchange->abandoned = !waiting;
        exchange->active = now;
        if (waiting)
            fail(exchange, link_refusal(REFUSAL_UPSTREAM, "the host has been silent for too long"));
    } else if (exchange->host && now - exchange->judged >= TICK_MS * NS_PER_MS) {
        const struct message_ruling ruling =
            link_ask(exchange->server->link, question_of(exchange), &exchange->report);

        exchange->judged = clock_boot();
        if (ruling.refusal)
            fail(exchange, ruling);
    }
}

/* Fills what each side has room for, and only then sends, so that few system calls do it. */
static void pump(struct exchange *exchange)
{
    enum {
        STEPS_MAX = 64
    }; /* in a row, so that neither side nor the clock is kept waiting */

    while (!is_over(exchange)) {
        bool moved = false;

        for (int i = 0; i < STEPS_MAX && move_up(exchange); i++)
            moved = true;
        moved |= exchange->host && tls_flush(exchange->host);
        for (int i = 0; i < STEPS_MAX && move_down(exchange); i++)
            moved = true;
        moved |= tls_flush(exchange->client);
        if (!moved && !is_over(exchange))
            wait_for_sockets(exchange);
        keep_time(exchange, moved);
    }
}

/* Returns whether another request may follow on the connection. */
static bool finish(struct exchange *exchange)
{
    const bool whole = exchange->request.stage == WIRE_DONE && !exchange->abandoned &&
                       !exchange->client->broken && exchange->progress == PROGRESS_ANSWERED;
    const struct wire *response = &exchange->response;

    if (!exchange->reported && exchange->request.head.method[0]) {
        describe(exchange);
        report(exchange, exchange->progress == PROGRESS_READING ? REFUSAL_MALFORMED : REFUSAL_NONE,
               MESSAGE_NONE, 0);
    }
    if (exchange->host && whole && response->keep_alive && !exchange->finding.last &&
        !exchange->finding.websocket)
        upstream_keep(&exchange->server->upstream);
    else
        drop_host(exchange);
    wire_free(&exchange->request);
    wire_free(&exchange->response);
    frames_free(&exchange->frames);
    scrub_free(&exchange->scrub);
    link_wipe(&exchange->held);
    return whole && !exchange->delivery.last;
}

static bool serve_request(struct server *server, struct tls *client)
{
    struct exchange exchange = {
        .server = server,
        .client = client,
        .finding.route = MESSAGE_NONE,
        .report = {.slot = server->slot, .route = MESSAGE_NONE, .request = MESSAGE_NONE},
        .active = clock_boot(),
    };

    tls_server_name(client, exchange.report.host, sizeof(exchange.report.host));
    wire_init(&exchange.request, WIRE_REQUEST, on_request_piece, &exchange);
    pump(&exchange);
    return finish(&exchange);
}

void exchange_serve(struct server *server, int client)
{
    cleanup(tls_freep) struct tls *tls = NULL;
    struct error ignored;

    if (tls_open(server->setup, client, NULL, &tls, &ignored) < 0)
        return;
    while (serve_request(server, tls))
        continue;
    tls_finish(tls);
}
