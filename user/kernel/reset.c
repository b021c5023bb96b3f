#include "kernel/reset.h"

#include "base/cleanup.h"
#include "kernel/diag.h"

#include <linux/sock_diag.h>
#include <string.h>
#include <sys/socket.h>

bool reset_has_group(const struct buffer *groups, uint64_t cgroup)
{
    for (size_t at = 0; at < groups->size; at += sizeof(cgroup))
        if (memcmp(groups->data + at, &cgroup, sizeof(cgroup)) == 0)
            return true;
    return false;
}

/* The id that the kernel gives has the socket's cookie, so no other can take its place meanwhile.
 */
int reset_connections(const struct site *site, const struct cgroup_group *group,
                      const struct connection *connections, size_t count)
{
    cleanup(buffer_free) struct buffer groups = {0};
    cleanup_close int diag = diag_open(site);
    int rc = cgroup_group_ids(group, &groups);

    for (size_t i = 0; rc == 0 && i < count; i++) {
        const uint8_t family = connections[i].family == AF_INET ? AF_INET : AF_INET6;
        struct inet_diag_sockid id = connections[i].id;
        uint64_t cgroup = 0;

        rc = diag_ask_about(diag, SOCK_DIAG_BY_FAMILY, family, &id, &cgroup);
        if (rc == 0 && reset_has_group(&groups, cgroup))
            rc = diag_ask_about(diag, SOCK_DESTROY, family, &id, &cgroup);
        rc = rc == -ENOENT || rc == -ESTALE ? 0 : rc;
    }
    return rc;
}

int reset_probe(void)
{
    cleanup_close int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in local = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(local);
    cleanup_close int diag = diag_open(NULL);

    if (fd < 0 || bind(fd, (struct sockaddr *)&local, size) < 0 || listen(fd, 1) < 0 ||
        getsockname(fd, (struct sockaddr *)&local, &size) < 0)
        return -errno;

    struct inet_diag_sockid id = {.idiag_sport = local.sin_port,
                                  .idiag_src = {local.sin_addr.s_addr},
                                  .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    return diag_ask_about(diag, SOCK_DESTROY, AF_INET, &id, &(uint64_t){0});
}
