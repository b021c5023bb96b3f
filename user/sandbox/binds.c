#include "sandbox/binds.h"

#include "base/cleanup.h"

#include <netinet/in.h>

struct name {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    socklen_t size;
};

static bool is_port_on_every_address(const struct name *name)
{
    static const struct in6_addr mapped = {.s6_addr = {[10] = 0xff, 0xff}};

    if (name->any.sa_family == AF_INET)
        return name->v4.sin_port && name->v4.sin_addr.s_addr == INADDR_ANY;
    return name->any.sa_family == AF_INET6 && name->v6.sin6_port &&
           (IN6_IS_ADDR_UNSPECIFIED(&name->v6.sin6_addr) ||
            IN6_ARE_ADDR_EQUAL(&name->v6.sin6_addr, &mapped));
}

/* The call's first argument, if that is a TCP socket. */
static int borrow_socket(const struct stopped_call *call)
{
    cleanup_close int fd = tracee_borrow((pid_t)call->notice.pid, (int)call->notice.data.args[0]);
    int protocol = 0;

    if (fd < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof(protocol)}) < 0)
        return -ENOTSOCK;
    return protocol == IPPROTO_TCP && stopped_is_waiting(call) ? take_fd(&fd) : -ENOTSOCK;
}

static void allow_deferring(int fd, int allowed)
{
    setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &allowed, sizeof(allowed));
}

int binds_bind(struct tracee *tracee, const struct stopped_call *call)
{
    const struct seccomp_data *data = &call->notice.data;
    struct name name = {.size = (socklen_t)data->args[2]};

    if (name.size > sizeof(name.v6) || !tracee_begin(tracee, (pid_t)call->notice.pid, NULL) ||
        !tracee_read(tracee, data->args[1], &name.any, name.size))
        return CALL_PROCEED;

    /* Also switched off, since an earlier bind of this socket may have failed. */
    cleanup_close int fd = borrow_socket(call);
    if (fd >= 0)
        allow_deferring(fd, is_port_on_every_address(&name));
    return CALL_PROCEED;
}

/* A deferred socket shows the name that it asked for. EINVAL says that it is bound already. */
int binds_listen(const struct stopped_call *call)
{
    cleanup_close int fd = borrow_socket(call);
    struct name name = {.size = sizeof(name.v6)};

    if (fd < 0 || getsockname(fd, &name.any, &name.size) < 0 || !is_port_on_every_address(&name))
        return CALL_PROCEED;
    allow_deferring(fd, false);
    return bind(fd, &name.any, name.size) == 0 || errno == EINVAL ? CALL_PROCEED : -errno;
}
