#include "stdio/flow.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    CHUNK = 65536
};

static ssize_t take(int fd, void *data, size_t size)
{
    const ssize_t got = recv(fd, data, size, MSG_DONTWAIT);

    return got < 0 && errno == ENOTSOCK ? read(fd, data, size) : got;
}

static ssize_t give(int fd, const void *data, size_t size)
{
    const ssize_t put = send(fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);

    return put < 0 && errno == ENOTSOCK ? write(fd, data, size) : put;
}

/* A pipe or a terminal that polls as writable takes this much without a wait. */
static ssize_t give_without_waiting(int fd, const void *data, size_t size)
{
    if (poll(&(struct pollfd){fd, POLLOUT, 0}, 1, 0) > 0)
        return write(fd, data, size < PIPE_BUF ? size : PIPE_BUF);
    errno = EAGAIN;
    return -1;
}

static bool can_block(int fd)
{
    struct stat info;

    return !(fcntl(fd, F_GETFL) & O_NONBLOCK) && fstat(fd, &info) == 0 &&
           (S_ISFIFO(info.st_mode) || isatty(fd));
}

static void shut(struct flow *flow, struct watch *end)
{
    if (end->fd >= 0)
        loop_watch(flow->loop, end, 0);
    closep(&end->fd);
}

static ssize_t give_pending(const struct flow *flow)
{
    return (flow->to_blocks ? give_without_waiting : give)(flow->to.fd, flow->pending.data,
                                                           flow->pending.size);
}

static void write_pending(struct flow *flow)
{
    while (flow->pending.size > 0 && flow->to.fd >= 0) {
        const ssize_t put = give_pending(flow);
        if (put == 0 || (put < 0 && errno == EAGAIN))
            return;
        if (put > 0) {
            buffer_consume(&flow->pending, (size_t)put);
        } else if (errno != EINTR) {
            flow->error = errno;
            flow_close(flow); /* so the writer gets its SIGPIPE */
        }
    }
}

static void end_source(struct flow *flow, int error)
{
    if (!flow->ended || !flow->ended(flow->context, error))
        shut(flow, &flow->from);
}

static void settle_loan(struct flow *flow, size_t size)
{
    char chunk[CHUNK];

    if (size > 0 && take(flow->from.fd, chunk, size < CHUNK ? size : CHUNK) < 0)
        size = 0; /* another reader of the pipe was quicker */
    flow->careful -= size < flow->careful ? size : flow->careful;
    flow->lent = 0;
}

/* Copies a piece, and leaves it in the source. */
static ssize_t copy_piece(const struct flow *flow)
{
    char piece[PIPE_BUF];
    const ssize_t size = tee(flow->from.fd, flow->to.fd, CHUNK, SPLICE_F_NONBLOCK);

    if (size >= 0 || errno != EINVAL)
        return size;

    const ssize_t seen = recv(flow->from.fd, piece, sizeof(piece), MSG_PEEK | MSG_DONTWAIT);
    return seen > 0 ? write(flow->to.fd, piece, (size_t)seen) : seen;
}

/* `to` has room for one piece, so it is writable only once that piece was read. */
static void lend(struct flow *flow)
{
    settle_loan(flow, flow->lent);
    if (!flow->careful) {
        fcntl(flow->to.fd, F_SETPIPE_SZ, CHUNK);
        return;
    }

    const ssize_t size = copy_piece(flow);
    if (size > 0)
        flow->lent = (size_t)size;
    else if (size == 0 || errno != EAGAIN)
        end_source(flow, 0);
}

/* Returns whether it got anything. */
static bool read_more(struct flow *flow)
{
    char chunk[CHUNK];

    if (flow->from_blocks && poll(&(struct pollfd){flow->from.fd, POLLIN, 0}, 1, 0) <= 0)
        return false;

    const ssize_t got = take(flow->from.fd, chunk, sizeof(chunk));
    if (got > 0) {
        const size_t size =
            flow->trim ? flow->trim(flow->context, chunk, (size_t)got) : (size_t)got;

        if (flow->filter)
            escape_filter_add(flow->filter, chunk, size, &flow->pending);
        else
            buffer_add(&flow->pending, chunk, size);
        if (flow->seen)
            flow->seen(flow->context, chunk, size);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        end_source(flow, got == 0 ? 0 : errno);
    }
    return got > 0;
}

static int watch_ends(struct flow *flow)
{
    bool wait_for_room = flow->pending.size > 0 || flow->lent > 0;
    const bool reading = flow->from.fd >= 0 && !flow->paused && !wait_for_room;
    int rc = flow->from.fd < 0 ? 0 : loop_watch(flow->loop, &flow->from, reading ? EPOLLIN : 0);

    /* epoll refuses files, which are always ready. */
    if (rc == -EPERM) {
        wait_for_room = true;
        rc = 0;
    }
    if (rc == 0 && flow->to.fd >= 0)
        rc = loop_watch(flow->loop, &flow->to, wait_for_room ? EPOLLOUT : 0);
    return rc == -EPERM ? 0 : rc;
}

static int on_ready(void *context, uint32_t events, struct error *err)
{
    struct flow *flow = context;
    bool moved = false;

    (void)events;
    if (flow->careful)
        lend(flow);
    else if (flow->pending.size == 0 && flow->from.fd >= 0 &&
             (!flow->may_read || flow->may_read(flow->context)))
        moved = read_more(flow);
    write_pending(flow);
    if (moved && flow->moved)
        flow->moved(flow->context);

    const int rc = flow->pending.failed ? -ENOMEM : watch_ends(flow);
    return rc < 0 ? error_code(err, rc, "cannot relay the command's stdio") : 0;
}

int flow_start(struct flow *flow, struct loop *loop, int from, int to)
{
    flow->loop = loop;
    flow->from_blocks = can_block(from);
    flow->to_blocks = can_block(to);
    flow->from = (struct watch){.ready = on_ready, .context = flow, .fd = from};
    flow->to = (struct watch){.ready = on_ready, .context = flow, .fd = to};
    /* A FIFO that was opened after its last writer left never signals its end. */
    if (flow->careful)
        lend(flow);
    return watch_ends(flow);
}

int flow_pause(struct flow *flow, bool paused)
{
    flow->paused = paused;
    return watch_ends(flow);
}

int flow_move(struct flow *flow, struct loop *loop)
{
    struct watch *const ends[] = {&flow->from, &flow->to};

    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        loop_watch(flow->loop, ends[i], 0);
        *ends[i] = (struct watch){.ready = on_ready, .context = flow, .fd = ends[i]->fd};
    }
    flow->loop = loop;
    return watch_ends(flow);
}

void flow_append(struct flow *flow, const char *data, size_t size)
{
    if (flow->to.fd < 0 || flow->pending.size > FLOW_INSERTED_MAX)
        return;
    buffer_add(&flow->pending, data, size);
    /* A failure is met again from the loop, which then closes both ends. */
    const ssize_t put = give_pending(flow);
    if (put > 0)
        buffer_consume(&flow->pending, (size_t)put);
    watch_ends(flow);
}

void flow_insert(struct flow *flow, const char *data, size_t size)
{
    if (flow->to.fd >= 0 && flow->from.fd >= 0 && flow->pending.size == 0)
        read_more(flow);
    flow_append(flow, data, size);
    write_pending(flow);
    watch_ends(flow);
}

bool flow_step(struct flow *flow)
{
    const bool moved = flow->pending.size > 0 || (flow->from.fd >= 0 && read_more(flow));

    write_pending(flow);
    return moved && flow->pending.size == 0;
}

void flow_finish(struct flow *flow, int interrupt)
{
    while (flow->to.fd >= 0 &&
           (flow->pending.size > 0 || (flow->from.fd >= 0 && read_more(flow)))) {
        struct pollfd waits[] = {{flow->to.fd, POLLOUT, 0}, {interrupt, POLLIN, 0}};
        if (TEMP_FAILURE_RETRY(poll(waits, ARRAY_SIZE(waits), -1)) < 0 || !waits[0].revents)
            break;
        write_pending(flow);
    }
}

size_t flow_give_back(struct flow *flow, int reader)
{
    int unread = 0;

    if (ioctl(reader, FIONREAD, &unread) < 0)
        return 0;
    if (!flow->careful)
        return (size_t)unread + flow->pending.size;
    if (flow->from.fd >= 0 && flow->lent > (size_t)unread)
        settle_loan(flow, flow->lent - (size_t)unread);
    return 0;
}

int flow_loss(const struct flow *flow)
{
    return flow->error == EPIPE || flow->error == ECONNRESET ? 0 : -flow->error;
}

bool flow_close_at_end(void *context, int error)
{
    (void)error;
    flow_close(context);
    return true;
}

void flow_close_target(struct flow *flow)
{
    shut(flow, &flow->to);
}

void flow_close(struct flow *flow)
{
    shut(flow, &flow->from);
    shut(flow, &flow->to);
    buffer_free(&flow->pending);
    flow->lent = 0;
}
