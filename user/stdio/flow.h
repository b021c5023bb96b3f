/* Moves bytes from one descriptor to another without ever blocking the loop. */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"
#include "stdio/escape.h"

enum {
    FLOW_CAREFUL_BYTES = 65536,
    FLOW_INSERTED_MAX = 4 * 65536,
};

struct flow {
    struct loop *loop;
    struct watch from; /* both descriptors are the flow's own; -1 when it has ended */
    struct watch to;
    struct buffer pending;
    struct escape_filter *filter; /* for what is read, if `to` is a real terminal; else NULL */
    bool paused;
    /* Set if that end blocks: another user's pipe or terminal cannot be reopened with
     * O_NONBLOCK. */
    bool from_blocks;
    bool to_blocks;
    int error; /* the errno of a write that failed */
    /* For this many more bytes, data is copied out of `from`, a pipe or a stream, and consumed
     * there only once it has been read from `to`. So a command that reads nothing leaves its input
     * for the next command. `lent` is how much is copied and not yet consumed. */
    size_t careful;
    size_t lent;
    /* Optional. `ended` runs at the end of `from`; if it returns true, the flow goes on. */
    size_t (*trim)(void *context, char *data, size_t size);     /* in place; returns the new size */
    void (*seen)(void *context, const char *data, size_t size); /* before it is written */
    bool (*may_read)(void *context);                            /* if not, it must pause the flow */
    void (*moved)(void *context);
    bool (*ended)(void *context, int error);
    void (*hung_up)(void *context); /* in place of `ended`, if a pump's `from` ends unread */
    void *context;
};

#define FLOW_NONE ((struct flow){.from.fd = -1, .to.fd = -1})

/* Takes both descriptors. `from` may be
 * -1, for a flow that carries only what flow_insert() is given. */
int flow_start(struct flow *flow, struct loop *loop, int from, int to);
int flow_pause(struct flow *flow, bool paused);
/* Has `loop` serve the flow from now on. */
int flow_move(struct flow *flow, struct loop *loop);
/* Adds bytes of cordon's own, after what the source has ready. They are dropped rather than
 * queued without bound. */
void flow_insert(struct flow *flow, const char *data, size_t size);
/* Moves one piece, if that needs no wait. Returns whether another might follow. */
bool flow_step(struct flow *flow);
/* The same, but at once, and without touching `from`. */
void flow_append(struct flow *flow, const char *data, size_t size);
/* Moves what is left, once `from` has no writer. Gives up when `interrupt` is readable. */
void flow_finish(struct flow *flow, int interrupt);
/* Settles the input at the end. `reader` is the other end of `to`. While `careful`, it consumes
 * from the source what the command has read of the last piece. Returns how many bytes were consumed
 * from the source and never read. */
size_t flow_give_back(struct flow *flow, int reader);
/* The negative errno of a failed write, unless the reader merely left. */
int flow_loss(const struct flow *flow);
/* An `ended` callback whose context is the flow. It closes both ends, so that the reader of `to`
 * sees the end of its input. */
bool flow_close_at_end(void *context, int error);
void flow_close_target(struct flow *flow);
void flow_close(struct flow *flow);
