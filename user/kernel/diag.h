/* Lists IP sockets through sock_diag. `site` is a target's, or NULL for this process's network. */
#pragma once

#include "base/site.h"

#include <netinet/in.h>
#include <stdint.h>

#include <linux/inet_diag.h>
#include <linux/netlink.h>

/* Returns a netlink socket, or a negative errno, which the functions below pass on. */
int diag_open(const struct site *site);
/* Sends a request. The answer then waits on `diag`. */
int diag_ask(int diag, uint16_t type, uint16_t flags, const struct inet_diag_req_v2 *request);
/* Sends SOCK_DIAG_BY_FAMILY or SOCK_DESTROY for one TCP socket, and reads the answer. The former
 * replaces `id` with the kernel's, and gives the id of the socket's cgroup. */
int diag_ask_about(int diag, uint16_t type, uint8_t family, struct inet_diag_sockid *id,
                   uint64_t *cgroup);
/* The id of the cgroup in which the socket that an answer describes was made. */
uint64_t diag_cgroup_of(const struct nlmsghdr *header);
/* Visits each socket with the id of the cgroup in which it was made; TCP's listeners come first.
 * -ENOENT if the kernel cannot list the protocol. */
int diag_each(const struct site *site, uint8_t family, uint8_t protocol,
              int (*visit)(void *context, const struct inet_diag_msg *socket, uint64_t cgroup),
              void *context);
/* The same on a socket from diag_open(). */
int diag_each_on(int fd, uint8_t family, uint8_t protocol,
                 int (*visit)(void *context, const struct inet_diag_msg *socket, uint64_t cgroup),
                 void *context);

/* SOCK_DIAG_BY_FAMILY for one TCP socket, on a netlink socket of its own. */
int diag_find(const struct site *site, uint8_t family, struct inet_diag_sockid *id,
              uint64_t *cgroup);
