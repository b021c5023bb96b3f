/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the BPF programs know of a session. A session is named by the low half of its cgroup's
 * id, which the kernel keeps unique among live cgroups and never makes 0. */
#pragma once

#include <linux/types.h>

/* In network byte order; IPv4 in its v4-mapped form. */
struct ip_address {
    __be32 words[4];
};

enum network_flag {
    NETWORK_AUDIT = 1 << 0,     /* denials are recorded, and not enforced */
    NETWORK_TARGET = 1 << 1,    /* cordon did not start it, so sockets may be older than the wall */
    NETWORK_OWN_STACK = 1 << 2, /* it has a network namespace, and so a loopback, of its own */
    NETWORK_PROXY = 1 << 6,     /* TCP leaves through the relay: see bpf/relay.h */
    NETWORK_HOLDS = 1 << 7,     /* an undeclared connection waits for an approval */
};

/* Behind a proxy, names resolve to addresses of 198.19.0.0/16, which RFC 2544 reserves. */
#define STAND_IN_FIRST 0xc6130000U
enum {
    STAND_IN_COUNT = 1 << 16
};

/* What the relay gets from getsockopt() with IPPROTO_TCP and RELAY_OPTION, once a connection. */
enum {
    RELAY_OPTION = 0x636f
};

struct relay_destination {
    struct ip_address address;
    __be16 port;
    __u16 unused;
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
    __u32 flags;
    /* With its own stack: the engine's resolver, if that is on a loopback address other than
     * 127.0.0.1. It is closed on every port, since Docker's hides behind DNAT. */
    __be32 name_server;
    __u32 wall;        /* tells a target's walls apart, since its sockets can outlast one */
    __be16 relay_port; /* on 127.0.0.1; 0 without a relay */
    __u16 unused;
};

enum guard_flag {
    GUARD_EXEC_ANY = 1 << 0,
    GUARD_AUDIT = 1 << 1,
    GUARD_BY_PATH = 1 << 8, /* it has a FILE_BELOW rule */
    GUARD_TARGET = 1 << 2,  /* cordon did not start it, so its root may be writable */
    GUARD_OWN_STACK =
        1 << 3, /* a unix socket of its network namespace is its own, or a sidecar's */
};

/* A session is judged by the guard's programs once it has one of these in the map. */
struct session_guard {
    __u32 flags;
    /* For a target with a mount namespace of its own: the inode number of the mount namespace from
     * which its runtime comes. No workload can return there. */
    __u32 runtime_mounts;
    __u64 since; /* for a target: when it was walled, on CLOCK_REALTIME_COARSE */
};

/* Stored with a credential's inode. */
struct secret_guard {
    __u64 deadline; /* CLOCK_BOOTTIME */
    __u32 session;
    __u32 index;
};

enum {
    SESSIONS_MAX = 16384,
    SESSION_LEVEL_MAX = 16, /* how deep its own cgroup may lie; those below, at any depth */
};

_Static_assert(sizeof(struct session_network) == 48, "no hidden padding");
_Static_assert(sizeof(struct session_guard) == 16, "no hidden padding");
_Static_assert(sizeof(struct secret_guard) == 16, "no hidden padding");
