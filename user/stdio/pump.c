#include "stdio/pump.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>

enum {
    STACK_BYTES = 512 << 10,
    STIR_MS = 250, /* between two */
};

static int on_bell(void *context, uint32_t events, struct error *err)
{
    struct pump *pump = context;
    eventfd_t rings;

    (void)events;
    (void)err;
    eventfd_read(pump->bell.fd, &rings);
    pthread_mutex_lock(&pump->lock);

    cleanup(buffer_free) struct buffer mail = pump->mail;
    pump->mail = (struct buffer){0};
    pump->stopped = pump->stopping;
    pthread_mutex_unlock(&pump->lock);
    if (mail.size > 0)
        flow_insert(&pump->flow, mail.data, mail.size);
    return 0;
}

static int on_stir(void *context, uint32_t events, struct error *err)
{
    const struct pump *pump = context;

    (void)events;
    (void)err;
    eventfd_read(pump->stir.fd, &(eventfd_t){0});
    return 0;
}

static void *work(void *context)
{
    struct pump *pump = context;
    struct error ignored;
    int rc = 0;

    for (uint64_t due = 0; rc == 0 && !pump->stopped;) {
        rc = loop_turn(&pump->loop, &ignored);
        if (clock_boot() >= due && eventfd_write(pump->stir.fd, 1) == 0)
            due = clock_boot() + STIR_MS * NS_PER_MS;
    }
    if (rc < 0) {
        pump->flow.error = -rc;
        flow_close(&pump->flow);
    }
    return NULL;
}

/* The thread takes no signal, so each still reaches the process's signalfd. */
static int create_thread(struct pump *pump)
{
    pthread_attr_t attributes;
    sigset_t all;

    sigfillset(&all);
    pthread_attr_init(&attributes);

    int rc = pthread_attr_setstacksize(&attributes, STACK_BYTES);
    rc = rc ?: pthread_attr_setsigmask_np(&attributes, &all);
    rc = rc ?: pthread_create(&pump->thread, &attributes, work, pump);
    pthread_attr_destroy(&attributes);
    return -rc;
}

static void take_flow_back(struct pump *pump)
{
    flow_move(&pump->flow, pump->home);
    closep(&pump->bell.fd);
    loop_watch(pump->home, &pump->stir, 0);
    closep(&pump->stir.fd);
    loop_close(&pump->loop);
}

static int start_thread(struct pump *pump, struct error *err)
{
    int rc = loop_open(&pump->loop, err);

    if (rc < 0)
        return rc;
    pump->bell = (struct watch){on_bell, pump, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), 0};
    pump->stir = (struct watch){on_stir, pump, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), 0};
    rc = pump->bell.fd < 0 || pump->stir.fd < 0 ? -errno
                                                : loop_watch(&pump->loop, &pump->bell, EPOLLIN);
    rc = rc ?: loop_watch(pump->home, &pump->stir, EPOLLIN);
    rc = rc ?: flow_move(&pump->flow, &pump->loop);
    rc = rc ?: create_thread(pump);
    pump->running = rc == 0;
    if (pump->running)
        return 0;
    take_flow_back(pump);
    return error_code(err, rc, "cannot start a thread for the command's stdio");
}

/* A pipe that ends empty needs no thread. It stays open, since closing it takes its lock too. */
static int on_first_event(void *context, uint32_t events, struct error *err)
{
    struct pump *pump = context;
    struct flow *flow = &pump->flow;

    if (events != EPOLLHUP || !flow->hung_up || flow->pending.size > 0)
        return start_thread(pump, err);
    flow_pause(flow, true);
    flow->hung_up(flow->context);
    return 0;
}

static void wait_for_work(struct pump *pump)
{
    struct flow *flow = &pump->flow;

    flow->from.ready = flow->to.ready = on_first_event;
    flow->from.context = flow->to.context = pump;
}

int pump_start(struct pump *pump, struct loop *loop, int from, int to)
{
    const int rc = flow_start(&pump->flow, loop, from, to);

    pump->home = loop;
    wait_for_work(pump);
    return rc;
}

void pump_insert(struct pump *pump, const char *data, size_t size)
{
    struct error ignored;

    /* What the command has written comes first. Polling takes no lock. */
    if (!pump->running) {
        struct pollfd source = {pump->flow.from.fd, POLLIN, 0};

        if (poll(&source, 1, 0) <= 0 || !(source.revents & POLLIN) ||
            start_thread(pump, &ignored) < 0) {
            flow_append(&pump->flow, data, size);
            return;
        }
    }
    pthread_mutex_lock(&pump->lock);
    if (pump->mail.size <= FLOW_INSERTED_MAX)
        buffer_add(&pump->mail, data, size);
    pthread_mutex_unlock(&pump->lock);
    eventfd_write(pump->bell.fd, 1);
}

void pump_stop(struct pump *pump)
{
    if (!pump->running)
        return;
    pthread_mutex_lock(&pump->lock);
    pump->stopping = true;
    pthread_mutex_unlock(&pump->lock);
    eventfd_write(pump->bell.fd, 1);
    pthread_join(pump->thread, NULL);
    pump->running = pump->stopping = pump->stopped = false;
    buffer_free(&pump->mail);
    take_flow_back(pump);
}
