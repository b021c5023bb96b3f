#include "base/acceptor.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <sys/socket.h>

enum {
    PAUSE_MS = 100
};

static int on_pause_end(void *acceptor, struct error *err)
{
    return acceptor_start(acceptor, err);
}

static int on_connection(void *context, uint32_t events, struct error *err)
{
    struct acceptor *acceptor = context;
    const int fd = accept4(acceptor->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    (void)events;
    if (fd >= 0)
        return acceptor->accepted(acceptor->context, fd, err);
    /* Out of descriptors, the socket would stay readable. */
    loop_watch(acceptor->loop, &acceptor->listener, 0);
    loop_schedule(acceptor->loop, &acceptor->pause, clock_boot() + PAUSE_MS * NS_PER_MS);
    return 0;
}

void acceptor_open(struct acceptor *acceptor, struct loop *loop, int listener,
                   int (*accepted)(void *context, int connection, struct error *err), void *context)
{
    *acceptor = (struct acceptor){.accepted = accepted,
                                  .context = context,
                                  .loop = loop,
                                  .listener = {on_connection, acceptor, listener, 0},
                                  .pause = {.due = on_pause_end, .context = acceptor}};
}

bool acceptor_is_open(const struct acceptor *acceptor)
{
    return acceptor->listener.fd >= 0;
}

int acceptor_start(struct acceptor *acceptor, struct error *err)
{
    const int rc =
        acceptor_is_open(acceptor) ? loop_watch(acceptor->loop, &acceptor->listener, EPOLLIN) : 0;

    return rc < 0 ? error_code(err, rc, "cannot watch for connections") : 0;
}

void acceptor_close(struct acceptor *acceptor)
{
    if (!acceptor_is_open(acceptor))
        return;
    loop_watch(acceptor->loop, &acceptor->listener, 0);
    loop_schedule(acceptor->loop, &acceptor->pause, 0);
    closep(&acceptor->listener.fd);
}
