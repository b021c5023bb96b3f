#include "kernel/reset.h"

#include "base/buffer.h"
#include "base/cleanup.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

/* Returns the netlink socket, on which the answer waits. */
static int ask(const struct site *site, uint16_t type, uint16_t flags,
               const struct inet_diag_req_v2 *request)
{
    cleanup_close int fd = site_socket(site, AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
    const struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 request;
    } message = {{sizeof(message), type, NLM_F_REQUEST | flags, 0, 0}, *request};

    if (fd < 0)
        return fd;
    return send(fd, &message, sizeof(message), 0) < 0 ? -errno : take_fd(&fd);
}

static int destroy(const struct site *site, uint8_t family, const struct inet_diag_sockid *id)
{
    const struct inet_diag_req_v2 request = {
        .sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .id = *id};
    cleanup_close int fd = ask(site, SOCK_DESTROY, NLM_F_ACK, &request);
    struct {
        struct nlmsghdr header;
        struct nlmsgerr result;
    } reply;

    if (fd < 0)
        return fd;
    return recv(fd, &reply, sizeof(reply), 0) < 0 ? -errno : reply.result.error;
}

int reset_connection(const struct site *site, const struct decision *decision)
{
    /* The kernel looks up mapped addresses as IPv4, and the cookie rules out any other socket. */
    struct inet_diag_sockid id = {
        .idiag_sport = decision->local_port,
        .idiag_dport = decision->port,
        .idiag_if = decision->interface,
        .idiag_cookie = {(uint32_t)decision->cookie, (uint32_t)(decision->cookie >> 32)},
    };
    struct address peer;

    memcpy(&peer, &decision->address, sizeof(peer));
    if (address_is_v4(&peer)) {
        id.idiag_src[0] = decision->local_address.words[3];
        id.idiag_dst[0] = decision->address.words[3];
        return destroy(site, AF_INET, &id);
    }
    memcpy(id.idiag_src, &decision->local_address, sizeof(id.idiag_src));
    memcpy(id.idiag_dst, &decision->address, sizeof(id.idiag_dst));
    return destroy(site, AF_INET6, &id);
}

static uint64_t cgroup_of(const struct nlmsghdr *header)
{
    const char *next = (const char *)header + NLMSG_SPACE(sizeof(struct inet_diag_msg));
    const char *end = (const char *)header + header->nlmsg_len;
    uint64_t id = 0;

    while (end - next >= (ptrdiff_t)RTA_LENGTH(sizeof(id))) {
        const struct rtattr *attribute = (const void *)next;
        if (attribute->rta_type == INET_DIAG_CGROUP_ID)
            memcpy(&id, next + RTA_LENGTH(0), sizeof(id));
        next += RTA_ALIGN(attribute->rta_len > sizeof(*attribute) ? attribute->rta_len
                                                                  : sizeof(*attribute));
    }
    return id;
}

struct sweep {
    const struct site *site;
    struct buffer groups; /* ids */
    uint8_t listening[(UINT16_MAX + 1) / CHAR_BIT];
    bool (*chosen)(void *context, const struct connection *connection);
    void *context;
};

static bool is_ours(const struct sweep *sweep, uint64_t cgroup)
{
    for (size_t at = 0; at < sweep->groups.size; at += sizeof(cgroup))
        if (memcmp(sweep->groups.data + at, &cgroup, sizeof(cgroup)) == 0)
            return true;
    return false;
}

static int consider(struct sweep *sweep, const struct nlmsghdr *header)
{
    const struct inet_diag_msg *socket = NLMSG_DATA(header);
    struct connection connection = {.peer = address_from_v4(socket->id.idiag_dst),
                                    .port = ntohs(socket->id.idiag_dport),
                                    .local_port = ntohs(socket->id.idiag_sport)};
    uint8_t *listening = &sweep->listening[connection.local_port / CHAR_BIT];
    const uint8_t bit = (uint8_t)(1U << connection.local_port % CHAR_BIT);

    if (!is_ours(sweep, cgroup_of(header)))
        return 0;
    if (socket->idiag_state == TCP_LISTEN) {
        *listening |= bit;
        return 0;
    }
    if (socket->idiag_family == AF_INET6)
        memcpy(&connection.peer, socket->id.idiag_dst, sizeof(connection.peer));
    connection.accepted = *listening & bit;
    if (!sweep->chosen(sweep->context, &connection))
        return 0;

    const int rc = destroy(sweep->site, socket->idiag_family, &socket->id);
    return rc == -ENOENT ? 0 : rc;
}

/* The kernel lists listeners first. */
static int sweep_family(struct sweep *sweep, uint8_t family)
{
    const struct inet_diag_req_v2 request = {
        .sdiag_family = family,
        .sdiag_protocol = IPPROTO_TCP,
        .idiag_states = ~(1U << TCP_TIME_WAIT | 1U << TCP_CLOSE),
    };
    cleanup_close int fd = ask(sweep->site, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &request);
    _Alignas(struct nlmsghdr) char batch[32768];
    int rc = fd < 0 ? fd : 0;

    while (rc == 0) {
        const ssize_t size = recv(fd, batch, sizeof(batch), 0);
        if (size <= 0)
            return size < 0 ? -errno : -EIO;
        for (size_t at = 0; rc == 0 && at < (size_t)size;) {
            const struct nlmsghdr *header = (const void *)(batch + at);
            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return *(const int *)NLMSG_DATA(header); /* the end and an error both carry one */
            rc = consider(sweep, header);
            at += NLMSG_ALIGN(header->nlmsg_len);
        }
    }
    return rc;
}

int reset_connections(const struct site *site, const struct cgroup_group *group,
                      bool (*chosen)(void *context, const struct connection *connection),
                      void *context)
{
    struct sweep sweep = {.site = site, .chosen = chosen, .context = context};
    const int rc = cgroup_group_ids(group, &sweep.groups)
                       ?: sweep_family(&sweep, AF_INET) ?: sweep_family(&sweep, AF_INET6);

    buffer_free(&sweep.groups);
    return rc;
}

int reset_probe(void)
{
    cleanup_close int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in local = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(local);
    uint64_t cookie;

    if (fd < 0 || bind(fd, (struct sockaddr *)&local, size) < 0 || listen(fd, 1) < 0 ||
        getsockname(fd, (struct sockaddr *)&local, &size) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof(cookie)}) < 0)
        return -errno;

    const struct inet_diag_sockid id = {
        .idiag_sport = local.sin_port,
        .idiag_src = {local.sin_addr.s_addr},
        .idiag_cookie = {(uint32_t)cookie, (uint32_t)(cookie >> 32)},
    };
    return destroy(NULL, AF_INET, &id);
}
