/* The part of diag.h that lists, which needs no root. */
#include "kernel/diag.h"

#include "base/cleanup.h"

#include <linux/sock_diag.h>
#include <netinet/tcp.h>

int diag_each_on(int fd, uint8_t family, uint8_t protocol,
                 int (*visit)(void *context, const struct inet_diag_msg *socket, uint64_t cgroup),
                 void *context)
{
    const struct inet_diag_req_v2 request = {
        .sdiag_family = family,
        .sdiag_protocol = protocol,
        .idiag_states = ~(1U << TCP_TIME_WAIT),
    };
    _Alignas(struct nlmsghdr) char batch[32768];
    int rc = diag_ask(fd, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &request);

    while (rc == 0) {
        const ssize_t size = recv(fd, batch, sizeof(batch), 0);
        if (size <= 0)
            return size < 0 ? -errno : -EIO;
        for (size_t at = 0; rc == 0 && at < (size_t)size;) {
            const struct nlmsghdr *header = (const void *)(batch + at);
            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return *(const int *)NLMSG_DATA(header); /* the end and an error both carry one */
            rc = visit(context, NLMSG_DATA(header), diag_cgroup_of(header));
            at += NLMSG_ALIGN(header->nlmsg_len);
        }
    }
    return rc;
}

int diag_each(const struct site *site, uint8_t family, uint8_t protocol,
              int (*visit)(void *context, const struct inet_diag_msg *socket, uint64_t cgroup),
              void *context)
{
    cleanup_close int fd = diag_open(site);

    return diag_each_on(fd, family, protocol, visit, context);
}

int diag_find(const struct site *site, uint8_t family, struct inet_diag_sockid *id,
              uint64_t *cgroup)
{
    cleanup_close int fd = diag_open(site);

    return diag_ask_about(fd, SOCK_DIAG_BY_FAMILY, family, id, cgroup);
}
