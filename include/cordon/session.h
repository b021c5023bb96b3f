/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the BPF programs know of a session. A session is named by the low half of its cgroup's
 * id, which the kernel keeps unique among live cgroups and never makes 0. */
#pragma once

#include <linux/types.h>

/* In network byte order; IPv4 in its v4-mapped form. */
struct ip_address {
    __be32 words[4];
};

/* Stored with the cgroup. All zero, as it starts, denies everything. */
struct session_network {
    __u32 session;
    __u32 generation; /* raised when a rule is withdrawn, so that open sockets are judged again */
    __be32 own_v4;    /* stands in for 127.0.0.1 */
    __be32 own_v6;    /* stands in for ::1: an IPv4 address, since IPv6 has only one loopback */
    __be32 resolver;
    __be16 resolver_udp;
    __be16 resolver_tcp;
    __be16 resolver_udp6; /* on ::1 */
    __be16 broker_port;   /* on 127.0.0.1; 0 without a broker */
    __be32 broker;        /* what brokered names resolve to */
};

/* Its presence puts a session under the LSM programs. */
struct session_guard {
    __u32 exec_any;
};

/* Stored with a credential's inode. */
struct secret_guard {
    __u64 deadline; /* CLOCK_BOOTTIME */
    __u32 session;
    __u32 index;
};

enum {
    SESSIONS_MAX = 16384
};

_Static_assert(sizeof(struct session_network) == 32, "no hidden padding");
_Static_assert(sizeof(struct secret_guard) == 16, "no hidden padding");
