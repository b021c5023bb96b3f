#include "proxy/program/pump.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>

enum {
    SPLICE_BYTES = 1 << 20,
    BULK_BYTES = 256 << 10, /* one way, with nothing coming back */
    BATCH_BYTES = 128 << 10,
    BATCH_US = 400,
    LAST_WORD_MS = 100, /* once the session has ended, a client that is silent this long is done */
};

/* One way. */
struct flow {
    int from;
    int to;
    int pipe[2];
    size_t pending; /* in the pipe */
    bool reset;     /* by `to` */
    bool ended;
    size_t latest; /* how much the last read brought */
    size_t run;    /* how much has come since the other way last moved */
};

static void flow_close(struct flow *flow)
{
    closep(&flow->pipe[0]);
    closep(&flow->pipe[1]);
}

/* splice() stops at an urgent byte, and may take it for the end. A plain read gets past it. */
static ssize_t fill(const struct flow *flow)
{
    char byte;
    ssize_t size = splice(flow->from, NULL, flow->pipe[1], NULL, SPLICE_BYTES, SPLICE_F_NONBLOCK);

    if (size > 0 || (size < 0 && errno != EAGAIN))
        return size;
    size = recv(flow->from, &byte, 1, 0);
    return size > 0 ? write(flow->pipe[1], &byte, 1) : size;
}

static int advance(struct flow *flow, const struct flow *other)
{
    if (!flow->pending) {
        const ssize_t size = fill(flow);

        if (size < 0)
            return errno == EAGAIN ? 0 : -errno;
        /* A socket tells of a reset only once, and the other way's write may have heard it. */
        if (size == 0 && other->reset)
            return -ECONNRESET;
        flow->pending = flow->latest = (size_t)size;
        flow->run += flow->latest;
        flow->ended = size == 0;
        if (flow->ended) {
            shutdown(flow->to, SHUT_WR);
            return 0;
        }
    }

    const ssize_t sent =
        splice(flow->pipe[0], NULL, flow->to, NULL, flow->pending, SPLICE_F_NONBLOCK);
    if (sent > 0)
        flow->pending -= (size_t)sent;
    /* A peer that reads no more may have answered first, so the other way goes on. */
    flow->ended = sent < 0 && errno != EAGAIN;
    flow->reset = sent < 0 && errno == ECONNRESET;
    return 0;
}

/* Some proxies send a download in pieces of 2 KiB, and waking this thread for each would take a
 * fifth of their time. So in a long transfer the pieces are left to gather for a moment. */
static int take_turn(struct flow *flow, struct flow *other)
{
    if (!flow->pending && flow->run > BULK_BYTES && flow->latest < BATCH_BYTES)
        usleep(BATCH_US);
    other->run = 0;
    return advance(flow, other);
}

static struct pollfd wait_of(const struct flow *flow)
{
    if (flow->ended)
        return (struct pollfd){.fd = -1};
    return flow->pending ? (struct pollfd){.fd = flow->to, .events = POLLOUT}
                         : (struct pollfd){.fd = flow->from, .events = POLLIN};
}

static int prepare(struct flow *flow)
{
    return fcntl(flow->to, F_SETFL, O_NONBLOCK) < 0 || pipe2(flow->pipe, O_CLOEXEC) < 0 ? -errno
                                                                                        : 0;
}

int pump_run(int client, int server, int lease)
{
    cleanup(flow_close) struct flow up = {client, server, .pipe = {-1, -1}};
    cleanup(flow_close) struct flow down = {server, client, .pipe = {-1, -1}};
    int rc = prepare(&up) ?: prepare(&down);

    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    while (rc == 0 && !(up.ended && (down.ended || lease < 0))) {
        struct pollfd ready[] = {wait_of(&up), wait_of(&down), {.fd = lease}};
        const int count =
            poll(ready, ARRAY_SIZE(ready), lease < 0 && !up.pending ? LAST_WORD_MS : -1);

        if (count == 0)
            break;
        if (ready[0].revents)
            rc = take_turn(&up, &down);
        if (rc == 0 && ready[1].revents)
            rc = take_turn(&down, &up);
        if (ready[2].revents)
            lease = -1;
    }
    return rc;
}
