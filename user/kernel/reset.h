/* Ends a session's TCP connections through sock_diag. A packet program can only drop packets, which
 * TCP then sends again. The wall does not depend on this: it only gives the client a prompt error.
 * It needs CONFIG_INET_DIAG_DESTROY. */
#pragma once

#include "base/site.h"
#include "kernel/cgroup.h"
#include "protocol/network.h"

/* Whether `groups`, from cgroup_group_ids(), has that id. */
bool reset_has_group(const struct buffer *groups, uint64_t cgroup);
/* Appends a struct connection for each TCP connection of `groups`. `diag` is from diag_open(). */
int reset_list(int diag, const struct buffer *groups, struct buffer *out);
/* Ends those of `connections` that are the group's, and passes over the others. `site` is a
 * target's, or NULL for this process's network. */
int reset_connections(const struct site *site, const struct cgroup_group *group,
                      const struct connection *connections, size_t count);
/* Returns 0 if this kernel can end a socket, which it tries on one of its own. */
int reset_probe(void);
