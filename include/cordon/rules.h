/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The rule tables. Each is a longest-prefix trie that all sessions share: a trie costs nothing
 * until it is filled, and a session's keys lie together, so they can be removed without a list.
 *
 * A rule has two ranges, of hosts and of ports, and a trie matches one. So each distinct network
 * or name pattern gets a number, and its ports are filed under that number. A decision visits
 * every network that holds the address, longest first: usually one. */
#pragma once

#include <cordon/session.h>

enum {
    TRIE_ENTRIES_MAX = 1 << 24
};

/* No table has the number 0, because trie_remove() starts from a key that is all zero after the
 * session. */
enum rule_table {
    TABLE_NETWORK_V4 = 1, /* subject: a network; gives its number */
    TABLE_NETWORK_V6,
    TABLE_PORTS,     /* subject: a number; gives the rule */
    TABLE_RESOLVED,  /* subject: an address that a declared name resolved to; gives the rule */
    TABLE_LISTEN,    /* no subject; gives an enum listening */
    TABLE_BROKER,    /* no subject: the ports that lead to the broker */
    TABLE_DIRECT,    /* subject: a network that is reached without the proxy */
    TABLE_DEADLINES, /* subject: a timed allow's index; gives its end, in seconds since boot */
};

/* How the host reaches a port of the session. */
enum listening {
    LISTEN_DIRECT,  /* the server takes the host's own port */
    LISTEN_RELAYED, /* the server is moved as usual, and the supervisor relays to it */
    LISTEN_CLOSED,
};

enum rule_effect {
    EFFECT_NONE, /* with no protocol or port, marks an address of TABLE_RESOLVED as answered */
    EFFECT_ALLOW,
    EFFECT_ALLOW_TLS,
    EFFECT_DENY,
};

struct rule_key {
    __u32 prefix; /* in bits, from `session` on */
    __u32 session;
    __u32 table;
    struct ip_address subject;
    __u8 protocol;
    __u8 effect;
    __be16 port;
};

struct rule_value {
    __u32 number; /* of the network or pattern, or the rule's index in the policy */
    __u32 prefix; /* of the key, which a lookup does not return */
};

enum {
    PREFIX_SESSION = 32,
    PREFIX_TABLE = 64,
    PREFIX_SUBJECT = 192,
    PREFIX_EFFECT = 208,
    PREFIX_PORT = 224,
};

/* A trie key has at most 256 bytes, so the two longest legal lengths of name are compared
 * without their first letters. */
enum {
    NAME_KEY_SIZE = 252
};

/* A name backwards. A wildcard's prefix ends with its dot, a whole name's with a NUL. */
struct name_key {
    __u32 prefix;
    __u32 session;
    __u8 reversed[NAME_KEY_SIZE];
};

enum file_role {
    FILE_PROGRAM = 1, /* a file, or a directory and all below it */
    FILE_DENIED,
    FILE_SOCKET,
    FILE_LOADER, /* it starts whatever it is given, so no directory rule covers it */
    /* A directory that the session can remove and make again is declared by its path. FILE_TOP is
     * the writable mount that it lies on. FILE_BELOW has that mount's identity, with the sum of
     * path_name_hash() over the names from there down as its `number`. */
    FILE_TOP,
    FILE_BELOW,
};

/* One name of a path: its first 63 bytes, padded with zeros. */
struct path_name {
    __u64 words[8];
};

/* It need not resist a forger, who could as well write in the declared directory. */
static inline __attribute__((always_inline)) __u64 path_name_hash(const struct path_name *name,
                                                                  __u64 depth)
{
    __u64 hash = depth;

    for (unsigned i = 0; i < sizeof(name->words) / sizeof(name->words[0]); i++) {
        hash = (hash ^ (hash >> 29) ^ 0x9e3779b97f4a7c15ULL) * 0xbf58476d1ce4e5b9ULL;
        hash ^= name->words[i];
    }
    return (hash ^ (hash >> 32)) * 0x94d049bb133111ebULL;
}

/* A file as the LSM hooks see it, which stat() does not always show. What `inode` holds depends on
 * the rule. As a rule it is the kernel's address of the inode, which is unique while the monitor
 * holds the file open. For a deny it is 0, so that the deny outlasts the monitor and the inode
 * cache. A target's rules must outlast its keeper, so those other than denies have the file's type
 * there. */
struct file_identity {
    __u64 inode;
    __u64 number;
    __u32 device;
    __u32 generation;
};

struct file_key {
    __u32 prefix;
    __u32 session;
    __u32 role;
    __u32 unused;
    struct file_identity identity;
};

enum {
    PREFIX_FILE = 8 * (sizeof(struct file_key) - sizeof(__u32))
};

/* A change in these shows that the file was written, even from outside the session. */
struct file_version {
    __u64 size;
    __u64 modified;
};

struct file_value {
    struct file_version version;
    __u32 rule;
    __u16 written;  /* the session opened it for writing */
    __u16 frozen;   /* a directory that covers only what is older than the wall */
    __u32 deadline; /* of a timed allow, in seconds since boot; or 0 */
    __u32 unused;
};

/* The argument of the `identify` program. */
struct file_query {
    struct file_identity identity;
    struct file_version version;
    __u32 fd;
    __u32 type;
};

_Static_assert(sizeof(struct rule_key) == 4 + PREFIX_PORT / 8, "no hidden padding");
_Static_assert(sizeof(struct name_key) == 260, "no hidden padding");
_Static_assert(sizeof(struct file_key) == 40, "no hidden padding");
_Static_assert(sizeof(struct file_value) == 32, "no hidden padding");
_Static_assert(sizeof(struct file_query) == 48, "no hidden padding");
