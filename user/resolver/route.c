#include "resolver/route.h"

#include "base/cleanup.h"

#include <linux/rtnetlink.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>

struct route_request {
    struct nlmsghdr header;
    struct rtmsg route;
    struct rtattr destination;
    uint8_t bytes[16];
};

/* The start of a reply; the kernel discards what does not fit. */
struct route_reply {
    struct nlmsghdr header;
    union {
        struct rtmsg route;
        int error;
    };
};

int route_open(void)
{
    return route_open_in(NULL);
}

int route_open_in(const struct site *site)
{
    const struct sockaddr_nl kernel = {.nl_family = AF_NETLINK};
    cleanup_close int fd = site_socket(site, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);

    if (fd < 0)
        return fd;
    /* Once connected, it takes messages from the kernel alone. */
    if (connect(fd, (const struct sockaddr *)&kernel, sizeof(kernel)) < 0)
        return -errno;
    return take_fd(&fd);
}

/* What the kernel says for no route, for an `unreachable`, `prohibit` or `blackhole` one, and for
 * a family that it lacks. */
static bool means_no_route(int code)
{
    return code == ENETUNREACH || code == EHOSTUNREACH || code == EACCES || code == EINVAL ||
           code == EOPNOTSUPP;
}

int route_is_own(int fd, const struct address *address)
{
    const bool v4 = address_is_v4(address);
    const uint8_t size = v4 ? 4 : 16;
    struct route_request request = {
        .header = {.nlmsg_len = (uint32_t)offsetof(struct route_request, bytes) + size,
                   .nlmsg_type = RTM_GETROUTE,
                   .nlmsg_flags = NLM_F_REQUEST},
        .route = {.rtm_family = v4 ? AF_INET : AF_INET6, .rtm_dst_len = (uint8_t)(8 * size)},
        .destination = {.rta_len = (uint16_t)RTA_LENGTH(size), .rta_type = RTA_DST},
    };
    struct route_reply reply;

    memcpy(request.bytes, &address->bytes[sizeof(address->bytes) - size], size);
    if (send(fd, &request, request.header.nlmsg_len, 0) < 0)
        return -errno;

    /* rtnetlink queues its reply before send() returns. */
    const ssize_t got = recv(fd, &reply, sizeof(reply), MSG_DONTWAIT);
    if (got != sizeof(reply))
        return got < 0 ? -errno : -EPROTO;
    if (reply.header.nlmsg_type == RTM_NEWROUTE)
        return reply.route.rtm_type != RTN_UNICAST;
    if (reply.header.nlmsg_type != NLMSG_ERROR || reply.error >= 0)
        return -EPROTO;
    return means_no_route(-reply.error) ? 0 : reply.error;
}
