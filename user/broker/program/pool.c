#include "broker/program/pool.h"

#include "base/cleanup.h"

#include <poll.h>
#include <sys/socket.h>

enum {
    SHORTAGE_PAUSE_MS = 20,
    STACK_BYTES = 512 * 1024,
};

static void *work(void *context)
{
    struct worker *worker = context;

    while (TEMP_FAILURE_RETRY(sem_wait(&worker->called)) == 0) {
        exchange_serve(&worker->server, worker->client);
        atomic_store(&worker->busy, false);
    }
    return NULL;
}

static bool start_worker(struct pool *pool, int32_t slot)
{
    struct worker *worker = &pool->workers[slot];
    pthread_attr_t attributes;
    pthread_t thread;

    worker->server = (struct server){.setup = pool->setup, .link = pool->link, .slot = slot};
    if (sem_init(&worker->called, 0, 0) < 0 || pthread_attr_init(&attributes) != 0)
        return false;
    worker->started = pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0 &&
                      pthread_create(&thread, &attributes, work, worker) == 0;
    pthread_attr_destroy(&attributes);
    return worker->started;
}

/* The first that is idle, whose connection to a host is the likeliest to be open still. */
static struct worker *find_idle(struct pool *pool)
{
    for (int32_t slot = 0; slot < MESSAGE_CONNECTIONS_MAX; slot++) {
        struct worker *worker = &pool->workers[slot];

        if (!atomic_load(&worker->busy))
            return worker->started || start_worker(pool, slot) ? worker : NULL;
    }
    return NULL;
}

void pool_accept(struct pool *pool)
{
    cleanup_close int client = accept4(pool->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (client < 0) {
        if (errno != EAGAIN && errno != ECONNABORTED)
            poll(NULL, 0, SHORTAGE_PAUSE_MS);
        return;
    }

    struct worker *worker = find_idle(pool);
    if (!worker)
        return;
    atomic_store(&worker->busy, true);
    worker->client = take_fd(&client);
    sem_post(&worker->called);
}
