/* The broker's end of its sockets to the supervisor. Any thread may call. A broker that has lost
 * its supervisor refuses everything. */
#pragma once

#include "broker/message.h"
#include "broker/plan.h"
#include "broker/scrub.h"
#include "config/proxy.h"

#include <pthread.h>

struct held_key {
    struct buffer current; /* empty when there is none */
    struct buffer former;  /* the previous key, still scrubbed after a renewal */
};

struct link {
    const struct plan *plan;
    struct proxy proxy; /* the host's, which may be empty */
    int reports;
    int keys;
    pthread_mutex_t asking;
    pthread_mutex_t holding;
    struct held_key *held; /* one for each route */
};

/* Takes the keys that have arrived. Fails when the supervisor has gone. */
int link_receive(struct link *link);
/* Appends the header that carries the route's key, if it is a route with a key, and fills `scrub`
 * with all the keys that its host has seen. -ENOKEY if the key is missing now. */
int link_lend_key(struct link *link, size_t route, struct buffer *header, struct scrub *scrub);

void link_tell(const struct link *link, const struct message_report *report);
struct message_ruling link_ask(struct link *link, enum message_kind kind,
                               struct message_report *report);
/* For a report whose answer is no ruling. `fd`, unless it is NULL, is a descriptor in `answer`. */
int link_fetch(struct link *link, const struct message_report *report, void *answer, size_t size,
               int *fd);
/* A ruling of the broker's own. */
struct message_ruling link_refusal(enum refusal refusal, const char *why);

/* buffer_free() for one that holds a key. */
void link_wipe(struct buffer *buffer);
