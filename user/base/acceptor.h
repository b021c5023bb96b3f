/* Takes the connections of a listening socket, in the loop. */
#pragma once

#include "base/loop.h"

struct acceptor {
    /* Gets each connection, which is non-blocking, and takes it. */
    int (*accepted)(void *context, int connection, struct error *err);
    void *context;

    /* The rest is this module's own. */
    struct loop *loop;
    struct watch listener;
    struct timer pause;
};

#define ACCEPTOR_NONE ((struct acceptor){.listener.fd = -1})

/* Takes `listener`, which is non-blocking. The acceptor must not move afterwards. */
void acceptor_open(struct acceptor *acceptor, struct loop *loop, int listener,
                   int (*accepted)(void *context, int connection, struct error *err),
                   void *context);
/* Starts accepting, unless it has no listener. */
int acceptor_start(struct acceptor *acceptor, struct error *err);
bool acceptor_is_open(const struct acceptor *acceptor);
void acceptor_close(struct acceptor *acceptor);
