#include "kernel/diag.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>

int diag_open(const struct site *site)
{
    return site_socket(site, AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
}

int diag_ask(int diag, uint16_t type, uint16_t flags, const struct inet_diag_req_v2 *request)
{
    const struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 request;
    } message = {{sizeof(message), type, NLM_F_REQUEST | flags, 0, 0}, *request};

    return diag < 0 ? diag : send(diag, &message, sizeof(message), 0) < 0 ? -errno : 0;
}

uint64_t diag_cgroup_of(const struct nlmsghdr *header)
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

int diag_ask_about(int diag, uint16_t type, uint8_t family, struct inet_diag_sockid *id,
                   uint64_t *cgroup)
{
    const struct inet_diag_req_v2 request = {
        .sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = ~0U, .id = *id};
    _Alignas(struct nlmsghdr) char reply[4096];
    const struct nlmsghdr *header = (const void *)reply;
    const int rc = diag_ask(diag, type, type == SOCK_DESTROY ? NLM_F_ACK : 0, &request);

    if (rc < 0 || recv(diag, reply, sizeof(reply), 0) <= 0)
        return rc ?: -EIO;
    if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return *(const int *)NLMSG_DATA(header);
    *id = ((const struct inet_diag_msg *)NLMSG_DATA(header))->id;
    *cgroup = diag_cgroup_of(header);
    return 0;
}
