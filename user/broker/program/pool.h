/* Gives each of the session's connections a thread to itself. Threads are started as they are
 * needed, and then kept: GnuTLS 3.7 never frees the random generator of a thread that has ended. */
#pragma once

#include "broker/program/exchange.h"

#include <semaphore.h>
#include <stdatomic.h>

struct worker {
    bool started;
    atomic_bool busy;
    sem_t called; /* posted once `client` is set */
    int client;
    struct server server;
};

/* Starts zeroed, but for the first three. It must last until the process ends. */
struct pool {
    int listener;
    const struct tls_setup *setup;
    struct link *link;
    struct worker workers[MESSAGE_CONNECTIONS_MAX];
};

/* Takes one connection, and closes it if no thread can be had. */
void pool_accept(struct pool *pool);
