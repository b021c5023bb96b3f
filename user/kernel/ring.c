#include "kernel/ring.h"

#include "base/cleanup.h"
#include "kernel/bpfcall.h"

#include <cordon/decision.h>
#include <pthread.h>
#include <sys/random.h>
#include <time.h>

struct ring_change {
    int map;
    uint32_t session;
    int ring; /* or -1, to remove the session's */
    int result;
};

static void *make_change(void *context)
{
    struct ring_change *change = context;

    change->result = change->ring < 0
                         ? bpfcall_delete(change->map, &change->session)
                         : bpfcall_update(change->map, &change->session, &change->ring, BPF_ANY);
    return NULL;
}

static bool shows(const struct ring_change *change)
{
    return (bpfcall_lookup(change->map, &change->session, &(uint32_t){0}) == 0) ==
           (change->ring >= 0);
}

/* After a change to a map of maps, the kernel waits until every BPF program that was running has
 * returned. That takes milliseconds, and matters only while the session has processes that run. So
 * a thread waits in place of this one. `change` must outlast it. */
static int change_without_wait(struct ring_change *change)
{
    pthread_t thread;

    if (shows(change) || pthread_create(&thread, NULL, make_change, change) != 0) {
        make_change(change);
        return change->result;
    }
    while (!shows(change)) {
        if (pthread_tryjoin_np(thread, NULL) == 0)
            return change->result;
        nanosleep(&(struct timespec){.tv_nsec = 1}, NULL);
    }
    pthread_detach(thread);
    return 0;
}

int ring_create(const struct kernel *kernel, uint32_t session, bool running, struct error *err)
{
    cleanup_close int fd = bpfcall_make_ring(RING_BYTES);
    static struct ring_change change;
    const uint64_t none = 0;
    struct repeats repeats = {0};

    if (fd < 0)
        return error_code(err, fd, "cannot open the session's ring buffer");
    if (getrandom(&repeats.key, sizeof(repeats.key), 0) < 0)
        return error_errno(err, "cannot get random bytes");

    int rc = bpfcall_update(kernel->maps[MAP_LOSSES], &session, &none, BPF_ANY);
    rc = rc ?: bpfcall_update(kernel->maps[MAP_REPEATS], &session, &repeats, BPF_ANY);
    change = (struct ring_change){kernel->maps[MAP_RINGS], session, fd, 0};
    rc = rc
             ?: running ? bpfcall_update(change.map, &session, &fd, BPF_ANY)
                        : change_without_wait(&change);
    if (rc == -E2BIG)
        return error_set(err, E2BIG, "%d sessions are live, which is the most", SESSIONS_MAX);
    return rc < 0 ? error_code(err, rc, "cannot register the session's ring buffer") : take_fd(&fd);
}

int ring_find(const struct kernel *kernel, uint32_t session)
{
    uint32_t id;

    return bpfcall_lookup(kernel->maps[MAP_RINGS], &session, &id) ?: bpfcall_open_map(id);
}

int ring_collect(const struct kernel *kernel, uint32_t session, uint32_t slot)
{
    struct repeats_request request = {session, slot};

    return slot ? bpfcall_run(kernel->collect, &request, sizeof(request)) : 0;
}

static uint64_t count_of(const struct kernel *kernel, uint32_t session, enum kernel_map map)
{
    uint64_t count = 0;

    bpfcall_lookup(kernel->maps[map], &session, &count);
    return count;
}

static void set_told(const struct kernel *kernel, uint32_t session, uint64_t told)
{
    bpfcall_update(kernel->maps[MAP_LOSSES_TOLD], &session, &told, BPF_ANY);
}

uint64_t ring_take_lost(const struct kernel *kernel, uint32_t session)
{
    const uint64_t told = count_of(kernel, session, MAP_LOSSES_TOLD);
    const uint64_t lost = count_of(kernel, session, MAP_LOSSES);

    if ((int64_t)(lost - told) <= 0)
        return 0;
    set_told(kernel, session, lost);
    return lost - told;
}

/* Only BPF programs may add to MAP_LOSSES. Subtracting from MAP_LOSSES_TOLD has the same effect. */
void ring_add_lost(const struct kernel *kernel, uint32_t session, uint64_t count)
{
    set_told(kernel, session, count_of(kernel, session, MAP_LOSSES_TOLD) - count);
}

int ring_forget(const struct kernel *kernel, uint32_t session)
{
    static const enum kernel_map maps[] = {MAP_REPEATS, MAP_LOSSES_TOLD, MAP_LOSSES};
    static struct ring_change change;

    change = (struct ring_change){kernel->maps[MAP_RINGS], session, -1, 0};

    int rc = change_without_wait(&change);
    for (size_t i = 0; (rc == 0 || rc == -ENOENT) && i < ARRAY_SIZE(maps); i++)
        rc = bpfcall_delete(kernel->maps[maps[i]], &session);
    return rc == -ENOENT ? 0 : rc;
}
