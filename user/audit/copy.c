#include "audit/copy.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

enum {
    BACKLOG_LIMIT = 1 << 20,
    STALL_MS = 100,
};

static int on_writable(void *context, uint32_t events, struct error *err)
{
    (void)events;
    (void)err;
    copy_flush(context);
    return 0;
}

void copy_open(struct copy *copy, int fd)
{
    struct stat status;

    *copy = (struct copy){.watch = {.ready = on_writable, .context = copy, .fd = fd}};
    if (fd < 0)
        return;
    const int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0 || fstat(fd, &status) < 0)
        copy->broken = true;
    else
        copy->pipe = S_ISFIFO(status.st_mode);
}

static size_t waiting(const struct copy *copy)
{
    return copy->backlog.size - copy->sent;
}

void copy_add_last(struct copy *copy, const char *line, size_t size)
{
    if (copy->watch.fd < 0)
        return;
    if (!copy->broken)
        buffer_add(&copy->backlog, line, size);
    if (copy->broken || copy->backlog.failed)
        copy->lost++;
}

void copy_add(struct copy *copy, const char *line, size_t size)
{
    if (waiting(copy) < BACKLOG_LIMIT)
        copy_add_last(copy, line, size);
    else
        copy->lost++;
}

/* A pipe takes up to PIPE_BUF bytes whole or not at all. Ending there at a line's end keeps lines
 * whole when the reader stalls, and when several sessions share the pipe. */
static size_t next_size(const struct copy *copy)
{
    const char *next = copy->backlog.data + copy->sent;

    if (!copy->pipe || waiting(copy) <= PIPE_BUF)
        return waiting(copy);
    const char *end = memrchr(next, '\n', PIPE_BUF);
    return end ? (size_t)(end + 1 - next) : PIPE_BUF;
}

static int write_backlog(struct copy *copy)
{
    while (waiting(copy) > 0) {
        const ssize_t put = write(copy->watch.fd, copy->backlog.data + copy->sent, next_size(copy));
        if (put <= 0)
            return put < 0 ? -errno : -EIO;
        copy->sent += (size_t)put;
    }
    return 0;
}

static int write_without_sigpipe(struct copy *copy)
{
    sigset_t sigpipe;
    sigset_t before;

    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    sigprocmask(SIG_BLOCK, &sigpipe, &before);
    const int rc = write_backlog(copy);
    if (rc == -EPIPE)
        sigtimedwait(&sigpipe, NULL, &(struct timespec){0});
    sigprocmask(SIG_SETMASK, &before, NULL);
    return rc;
}

static void drop_backlog(struct copy *copy)
{
    for (size_t i = copy->sent; i < copy->backlog.size; i++)
        copy->lost += copy->backlog.data[i] == '\n';
    buffer_free(&copy->backlog);
    copy->sent = 0;
}

/* Returns whether the reader is only slow, so that waiting would help. */
static bool send_some(struct copy *copy)
{
    const int rc = waiting(copy) > 0 ? write_without_sigpipe(copy) : 0;

    if (copy->sent >= waiting(copy)) {
        buffer_consume(&copy->backlog, copy->sent);
        copy->sent = 0;
    }
    /* A full disk may have room again later. */
    if (rc < 0 && rc != -EAGAIN && rc != -EINTR && rc != -ENOSPC && rc != -EDQUOT) {
        copy->broken = true;
        drop_backlog(copy);
    }
    return rc == -EAGAIN || rc == -EINTR;
}

void copy_flush(struct copy *copy)
{
    const bool slow = send_some(copy);

    if (copy->loop)
        loop_watch(copy->loop, &copy->watch, slow ? EPOLLOUT : 0);
}

void copy_finish(struct copy *copy)
{
    struct pollfd writable = {.fd = copy->watch.fd, .events = POLLOUT};
    const uint64_t deadline = clock_boot() + NS_PER_SECOND;

    while (send_some(copy) && clock_boot() < deadline && poll(&writable, 1, STALL_MS) != 0)
        continue;
    drop_backlog(copy);
    copy_flush(copy);
}

void copy_close(struct copy *copy)
{
    if (copy->watch.events)
        loop_watch(copy->loop, &copy->watch, 0);
    closep(&copy->watch.fd);
    buffer_free(&copy->backlog);
}
