#include "kernel/reset.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "kernel/diag.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

static int destroy(const struct site *site, uint8_t family, const struct inet_diag_sockid *id)
{
    const struct inet_diag_req_v2 request = {
        .sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .id = *id};
    cleanup_close int fd = diag_ask(site, SOCK_DESTROY, NLM_F_ACK, &request);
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

static int consider(void *context, const struct inet_diag_msg *socket, uint64_t cgroup)
{
    struct sweep *sweep = context;
    struct connection connection = {.peer = address_from_v4(socket->id.idiag_dst),
                                    .port = ntohs(socket->id.idiag_dport),
                                    .local_port = ntohs(socket->id.idiag_sport)};
    uint8_t *listening = &sweep->listening[connection.local_port / CHAR_BIT];
    const uint8_t bit = (uint8_t)(1U << connection.local_port % CHAR_BIT);

    if (socket->idiag_state == TCP_CLOSE || !is_ours(sweep, cgroup))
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

int reset_connections(const struct site *site, const struct cgroup_group *group,
                      bool (*chosen)(void *context, const struct connection *connection),
                      void *context)
{
    struct sweep sweep = {.site = site, .chosen = chosen, .context = context};
    const int rc = cgroup_group_ids(group, &sweep.groups)
                       ?: diag_each(site, AF_INET, IPPROTO_TCP, consider, &sweep) ?: diag_each(site, AF_INET6, IPPROTO_TCP, consider, &sweep);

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
