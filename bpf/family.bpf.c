// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* What seccomp does for a session that cordon started, and cannot do for a target: the cgroup
 * hooks see only IP sockets, and no option that a 32-bit system call sets. */
#include "guard.h"
#include "options.h"

#include <linux/netlink.h>

static __always_inline bool is_ip(int family)
{
    return family == AF_INET || family == AF_INET6;
}

/* Only on NETLINK_USERSOCK may a process without CAP_NET_ADMIN send to another. NETLINK_AUDIT
 * leads to the host's audit log, and sudo and sshd take its EINVAL for a kernel without one. */
HOOK("socket_create", "security_socket_create")
int BPF_PROG(family_create, int family, int type, int protocol, int kernels_own, int earlier)
{
    const bool audit = family == AF_NETLINK && protocol == NETLINK_AUDIT;

    if (earlier || kernels_own || is_ip(family) || family == AF_UNIX ||
        (family == AF_NETLINK && protocol != NETLINK_USERSOCK && !audit))
        return earlier;

    const struct ward ward = ward_of(current_session());
    if (!ward.session)
        return 0;

    report_for_process(&(struct report){
        .session = ward.session,
        .kind = DECISION_CONNECT,
        .cause = CAUSE_SOCKET_FAMILY,
        .flags = (__u16)mode_flags(&ward),
        .protocol = (__u16)family,
    });
    return denial(&ward, audit ? EINVAL : EPERM);
}

HOOK("socket_setsockopt", "security_socket_setsockopt")
int BPF_PROG(family_option, struct socket *socket, int level, int name, int earlier)
{
    if (earlier || option_allowed(level, name) ||
        !is_ip(BPF_CORE_READ(socket, sk, __sk_common.skc_family)))
        return earlier;

    const struct ward ward = ward_of(current_session());
    return ward.session ? denial(&ward, EPERM) : 0;
}
