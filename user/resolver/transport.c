#include "resolver/transport.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <netinet/tcp.h>

enum {
    STREAM_IDLE_SECONDS = 10
};

struct stream {
    struct transport *transport;
    struct watch watch; /* no events once the client has finished sending */
    struct timer idle;
    uint64_t serial; /* 0 for a free slot */
    union socket_name peer;
    size_t replies_owed;
    size_t received;
    uint8_t message[NS_INT16SZ + QUERY_MAX_SIZE];
};

struct port {
    struct transport *transport;
    struct watch watch;
};

struct transport {
    struct loop *loop;
    transport_handler *handler;
    void *context;
    uint64_t serials;
    struct port ports[LISTENER_COUNT];
    struct stream streams[TRANSPORT_MAX_STREAMS];
};

static void close_stream(struct stream *stream)
{
    loop_watch(stream->transport->loop, &stream->watch, 0);
    loop_schedule(stream->transport->loop, &stream->idle, 0);
    closep(&stream->watch.fd);
    stream->serial = 0;
}

static void keep_stream(struct stream *stream)
{
    loop_schedule(stream->transport->loop, &stream->idle,
                  clock_boot() + STREAM_IDLE_SECONDS * NS_PER_SECOND);
}

static struct stream *find_stream(struct transport *transport, uint64_t serial)
{
    for (size_t i = 0; i < TRANSPORT_MAX_STREAMS; i++)
        if (transport->streams[i].serial == serial)
            return &transport->streams[i];
    return NULL;
}

void transport_reply(struct transport *transport, const struct query *query,
                     const struct sender *sender, const struct answer *answer)
{
    uint8_t framed[NS_INT16SZ + QUERY_MAX_REPLY];
    const size_t size = query_reply(query, answer, !sender->stream, &framed[NS_INT16SZ]);

    if (!sender->stream) {
        sendto(sender->fd, &framed[NS_INT16SZ], size, 0, &sender->address.any,
               sender->address_size);
        return;
    }

    struct stream *stream = find_stream(transport, sender->stream);
    if (!stream)
        return;
    ns_put16((unsigned)size, framed);
    stream->replies_owed--;
    /* The socket's buffer is the only queue: a client that lets it fill is not reading. */
    const ssize_t sent = send(stream->watch.fd, framed, NS_INT16SZ + size, MSG_NOSIGNAL);
    if (sent != (ssize_t)(NS_INT16SZ + size) || (!stream->watch.events && !stream->replies_owed))
        close_stream(stream);
}

/* Returns false for a message that gets no reply. */
static bool dispatch(struct transport *transport, const uint8_t *message, size_t size,
                     const struct sender *sender)
{
    struct query query;
    struct answer refusal;
    const int rcode = query_parse(message, size, &query);

    if (rcode == ns_r_noerror) {
        transport->handler(transport->context, &query, sender);
    } else if (rcode > 0) {
        answer_reset(&refusal, (uint16_t)rcode, 0);
        transport_reply(transport, &query, sender, &refusal);
    }
    return rcode >= 0;
}

static int on_datagram(void *context, uint32_t events, struct error *err)
{
    const struct port *port = context;
    struct sender sender = {.fd = port->watch.fd, .address_size = sizeof(sender.address)};
    uint8_t message[QUERY_MAX_SIZE + 1];

    (void)events;
    (void)err;
    const ssize_t size =
        recvfrom(sender.fd, message, sizeof(message), 0, &sender.address.any, &sender.address_size);
    if (size > 0)
        dispatch(port->transport, message, (size_t)size, &sender);
    return 0;
}

/* The size of the message being read, with its length field, as far as that is known yet. */
static size_t frame_size(const struct stream *stream)
{
    return NS_INT16SZ + (stream->received < NS_INT16SZ ? 0 : ns_get16(stream->message));
}

/* Returns false when the stream is of no more use. */
static bool read_stream(struct stream *stream)
{
    const ssize_t got = recv(stream->watch.fd, &stream->message[stream->received],
                             frame_size(stream) - stream->received, 0);

    if (got < 0)
        return errno == EAGAIN;
    if (got == 0)
        return stream->replies_owed && loop_watch(stream->transport->loop, &stream->watch, 0) == 0;
    stream->received += (size_t)got;

    const size_t size = frame_size(stream);
    if (stream->received < size)
        return size <= sizeof(stream->message);
    stream->received = 0;
    stream->replies_owed++;
    keep_stream(stream);
    return dispatch(stream->transport, &stream->message[NS_INT16SZ], size - NS_INT16SZ,
                    &(struct sender){.stream = stream->serial, .address = stream->peer});
}

static int on_stream(void *context, uint32_t events, struct error *err)
{
    (void)events;
    (void)err;
    if (!read_stream(context))
        close_stream(context);
    return 0;
}

static int on_idle(void *context, struct error *err)
{
    (void)err;
    close_stream(context);
    return 0;
}

/* With every slot taken, the stream that has gone longest without a query makes way. */
static struct stream *free_stream(struct transport *transport)
{
    struct stream *stream = find_stream(transport, 0);

    if (stream)
        return stream;
    stream = &transport->streams[0];
    for (size_t i = 1; i < TRANSPORT_MAX_STREAMS; i++)
        if (transport->streams[i].idle.deadline < stream->idle.deadline)
            stream = &transport->streams[i];
    close_stream(stream);
    return stream;
}

static int on_connection(void *context, uint32_t events, struct error *err)
{
    const struct port *port = context;
    struct transport *transport = port->transport;
    union socket_name peer = {0};
    const int fd = accept4(port->watch.fd, &peer.any, &(socklen_t){sizeof(peer)},
                           SOCK_NONBLOCK | SOCK_CLOEXEC);

    (void)events;
    (void)err;
    if (fd < 0)
        return 0;
    /* Without this, the second of two replies would wait for the first one's delayed ACK. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    struct stream *stream = free_stream(transport);
    *stream = (struct stream){
        .transport = transport,
        .watch = {.ready = on_stream, .context = stream, .fd = fd},
        .idle = {.due = on_idle, .context = stream},
        .serial = ++transport->serials,
        .peer = peer,
    };
    keep_stream(stream);
    if (loop_watch(transport->loop, &stream->watch, EPOLLIN) < 0)
        close_stream(stream);
    return 0;
}

struct transport *transport_new(struct loop *loop, const int listeners[LISTENER_COUNT],
                                transport_handler *handler, void *context)
{
    cleanup_free struct transport *transport = calloc(1, sizeof(*transport));

    if (!transport)
        return NULL;
    transport->loop = loop;
    transport->handler = handler;
    transport->context = context;
    for (size_t i = 0; i < LISTENER_COUNT; i++) {
        struct port *port = &transport->ports[i];

        port->transport = transport;
        port->watch = (struct watch){
            .ready = i == LISTENER_TCP ? on_connection : on_datagram,
            .context = port,
            .fd = listeners[i],
        };
        if (listeners[i] >= 0 && loop_watch(loop, &port->watch, EPOLLIN) < 0)
            return NULL;
    }
    return take_pointer(&transport);
}
