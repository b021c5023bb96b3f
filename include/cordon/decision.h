/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the BPF programs write to a session's ring. Ring memory is not cleared, so a reader
 * trusts text only up to its stated end. */
#pragma once

#include <cordon/session.h>

enum decision_kind {
    DECISION_CONNECT,
    DECISION_EXEC,   /* text: the path */
    DECISION_SECRET, /* rule: the credential's index */
    DECISION_UNIX,   /* text: the socket's name, "@" first if abstract */
};

enum decision_cause {
    CAUSE_UNDECLARED,
    CAUSE_RULE,
    CAUSE_OWN_LOOPBACK,
    CAUSE_HOST_SERVICE,
    CAUSE_INBOUND,
    CAUSE_MULTICAST,
    CAUSE_PACKET,
    CAUSE_SOCKET_KIND,
    CAUSE_TLS_NAME, /* text: the name backwards */
    CAUSE_TLS_NO_NAME,
    CAUSE_TLS_UNREADABLE,
    CAUSE_CHANGED,
    CAUSE_LIBRARY,
    CAUSE_LOADER,
    CAUSE_OUTSIDE_SESSION,
    CAUSE_EXPIRED,
    CAUSE_ANY,    /* exec: any */
    CAUSE_LISTEN, /* network.listen */
    CAUSE_MEMBER, /* a credential read in its session */
    CAUSE_BROKER,
    CAUSE_NAME_SERVER,
    CAUSE_SOCKET_FAMILY, /* protocol: the family */
    CAUSE_UNREACHABLE,   /* a bind to a port that is closed to the host */
    CAUSE_SOURCE_PORT,
};

enum decision_flag {
    DECISION_ALLOWED = 1 << 0,
    DECISION_HAS_RULE = 1 << 1,
    DECISION_RESET = 1 << 2,  /* TCP would retry for minutes, so the socket is to be reset */
    DECISION_REPEAT = 1 << 3, /* no line: it asks for the reset again, or names a program */
    DECISION_UNENFORCED = 1 << 4,
    DECISION_BY_PROCESS = 1 << 5, /* the running process caused it; not sure for a packet */
    DECISION_URGENT = 1 << 6,     /* the reader was woken for it */
    DECISION_RELAYED = 1 << 8,    /* the socket's real peer is the relay */
    DECISION_HELD = 1 << 9,       /* the connection waits for an approval, unless it is reset */
};

enum {
    PROGRAM_ROOM = 192, /* no component starts past this */
    PROGRAM_COMPONENT = 64,
    DECISION_TEXT_SIZE = 1024,
    RING_BYTES = 1024 * 1024,
    REPEAT_SLOTS = 448, /* with the map's own header, within a page */
};

/* The components of a program's path, last first, each ending in a NUL. */
struct program_path {
    __u32 size;
    __u32 whole;
    char components[PROGRAM_ROOM + PROGRAM_COMPONENT];
};

struct decision {
    __u64 time; /* CLOCK_BOOTTIME */
    /* With the local end and the interface, finds the socket to reset. With DECISION_BY_PROCESS it
     * is the id of the process's cgroup instead, or 0. */
    __u64 cookie;
    struct ip_address address;
    struct ip_address local_address;
    __be16 port;
    __be16 local_port;
    __u32 interface;
    __u32 pid;
    __u32 rule;
    __u16 protocol;
    __u8 kind;
    __u8 cause;
    __u16 flags;
    __u16 slot; /* where its repeats are counted, from 1; or 0 */
    struct program_path program;
};

struct decision_with_text {
    struct decision decision;
    char text[DECISION_TEXT_SIZE];
};

/* Where a query to the resolver came from: see bpf/askers.h. */
struct asker_key {
    __u32 session;
    __be16 port;
    __u16 protocol;
};

/* bpf/repeats.h explains. */
struct repeats {
    __u64 key; /* random, so that a session cannot pass one denial off as a repeat of another */
    __u64 slots[REPEAT_SLOTS];
};

struct repeats_request {
    __u32 session;
    __u32 slot;
};

_Static_assert(sizeof(struct decision) == 336, "no hidden padding");
_Static_assert(sizeof(struct decision_with_text) % 8 == 0, "the ring adds no padding");
