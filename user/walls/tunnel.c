/* A tunnel's two flows close their own descriptors as they end. Its memory is freed later, at the
 * next connection, so that no flow is freed in its own callback. */
#include "walls/tunnel.h"

#include "base/cleanup.h"
#include "base/socket_name.h"
#include "stdio/flow.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

struct tunnel {
    struct tunnel *next;
    struct flow inward;
    struct flow outward;
};

/* A half-close is passed on as one. A failure ends both directions. */
static bool pass_on_end(void *context, int error)
{
    struct flow *flow = context;

    shutdown(flow->to.fd, error ? SHUT_RDWR : SHUT_WR);
    flow_close(flow);
    return true;
}

static int start_flow(struct flow *flow, struct loop *loop, int from, int to)
{
    flow->ended = pass_on_end;
    flow->context = flow;
    setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    const int rc =
        flow_start(flow, loop, fcntl(from, F_DUPFD_CLOEXEC, 3), fcntl(to, F_DUPFD_CLOEXEC, 3));
    return flow->from.fd < 0 || flow->to.fd < 0 ? -EMFILE : rc;
}

static int dial(const struct address *address, uint16_t port)
{
    struct sockaddr_storage name;
    const socklen_t size = socket_name_of(address, port, &name);
    cleanup_close int fd = socket(name.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || (connect(fd, (struct sockaddr *)&name, size) < 0 && errno != EINPROGRESS))
        return -errno;
    return take_fd(&fd);
}

static void remove_tunnel(struct tunnel **link)
{
    struct tunnel *tunnel = *link;

    *link = tunnel->next;
    flow_close(&tunnel->inward);
    flow_close(&tunnel->outward);
    free(tunnel);
}

/* Returns how many are still open. */
static size_t remove_ended(struct tunnel **link)
{
    size_t open = 0;

    while (*link) {
        if ((*link)->inward.to.fd < 0 && (*link)->outward.to.fd < 0) {
            remove_tunnel(link);
        } else {
            link = &(*link)->next;
            open++;
        }
    }
    return open;
}

void tunnels_add(struct tunnel **list, struct loop *loop, int client, const struct address *server,
                 uint16_t port)
{
    cleanup_close int outer = client;
    cleanup_close int inner = remove_ended(list) < TUNNELS_MAX ? dial(server, port) : -1;
    struct tunnel *tunnel = inner < 0 ? NULL : malloc(sizeof(*tunnel));

    if (!tunnel)
        return;
    *tunnel = (struct tunnel){*list, FLOW_NONE, FLOW_NONE};
    *list = tunnel;
    if (start_flow(&tunnel->inward, loop, outer, inner) < 0 ||
        start_flow(&tunnel->outward, loop, inner, outer) < 0)
        remove_tunnel(list);
}

void tunnels_close(struct tunnel **list)
{
    enum {
        LAST_PIECES = 128 /* more than a socket holds, and a bound if the server goes on sending */
    };

    while (*list) {
        for (int i = 0; i < LAST_PIECES && flow_step(&(*list)->outward); i++)
            continue;
        remove_tunnel(list);
    }
}
