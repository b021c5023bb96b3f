/*
 * Under --ask, the queries that have no reply yet. An approval ends the child, so they lie in
 * memory that the supervisor keeps, and the next child takes them up. The supervisor never reads
 * it.
 */
#pragma once

#include "resolver/transport.h"

enum {
    BACKLOG_SLOTS = 256
};

struct backlog_entry {
    _Atomic bool used;
    uint64_t held_until; /* on clock_boot(); 0 unless it waits for an approval */
    enum listener listener;
    struct query query;
    struct sender sender;
};

struct backlog {
    struct backlog_entry entries[BACKLOG_SLOTS];
};

/* In the supervisor. Returns the descriptor of an empty one, for the caller to close. */
int backlog_create(void);
/* In the child. It lasts as long as the process; NULL if it cannot be mapped. Queries that came
 * over TCP are dropped, since their connections ended with the last child. */
struct backlog *backlog_join(int fd, const int listeners[LISTENER_COUNT]);
/* Returns the entry's number, from 1, for sender.entry; or 0 if there is no room. */
uint16_t backlog_add(struct backlog *backlog, const int listeners[LISTENER_COUNT],
                     const struct query *query, const struct sender *sender);
/* NULL if the sender has none. */
struct backlog_entry *backlog_find(struct backlog *backlog, const struct sender *sender);
