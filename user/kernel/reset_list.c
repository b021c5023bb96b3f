/* The part of reset.h that lists, which needs no root. */
#include "kernel/reset.h"

#include "kernel/diag.h"

#include <netinet/tcp.h>
#include <string.h>

struct sweep {
    const struct buffer *groups;
    uint8_t listening[(UINT16_MAX + 1) / CHAR_BIT];
    struct buffer *out;
};

static int consider(void *context, const struct inet_diag_msg *socket, uint64_t cgroup)
{
    struct sweep *sweep = context;
    struct connection connection = {.id = socket->id,
                                    .family = socket->idiag_family,
                                    .peer = address_from_v4(socket->id.idiag_dst),
                                    .port = ntohs(socket->id.idiag_dport),
                                    .local_port = ntohs(socket->id.idiag_sport)};
    uint8_t *listening = &sweep->listening[connection.local_port / CHAR_BIT];
    const uint8_t bit = (uint8_t)(1U << connection.local_port % CHAR_BIT);

    if (socket->idiag_state == TCP_CLOSE || !reset_has_group(sweep->groups, cgroup))
        return 0;
    if (socket->idiag_state == TCP_LISTEN) {
        *listening |= bit;
        return 0;
    }
    if (socket->idiag_family == AF_INET6)
        memcpy(&connection.peer, socket->id.idiag_dst, sizeof(connection.peer));
    connection.accepted = (*listening & bit) != 0;
    buffer_add(sweep->out, &connection, sizeof(connection));
    return 0;
}

int reset_list(int diag, const struct buffer *groups, struct buffer *out)
{
    struct sweep sweep = {.groups = groups, .out = out};
    int rc = diag_each_on(diag, AF_INET, IPPROTO_TCP, consider, &sweep);

    rc = rc ?: diag_each_on(diag, AF_INET6, IPPROTO_TCP, consider, &sweep);
    return rc ?: out->failed ? -ENOMEM : 0;
}
