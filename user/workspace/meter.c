#include "workspace/meter.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/spawn.h"
#include "base/tree.h"
#include "kernel/cgroup.h"
#include "protocol/ask.h"
#include "workspace/space.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/wait.h>

enum {
    CHECK_MS = 20,
    CHECK_WITHOUT_EVENTS_MS = 500,
    REST_PER_CHECK = 4, /* so that measuring a large layer takes a fifth of the time at most */
    SYNC_MS = 2000,
};

/* One event is enough until the next check, so watching costs the session's writes nothing. */
static void watch_writes(struct meter *meter, uint32_t on)
{
    const struct ask ask = {ASK_DATA(on), .answer_fds = &meter->writes, .answer_fd_count = 1};
    struct error ignored;

    closep(&meter->writes);
    meter->blind = meter->blind || monitor_ask(OP_WATCH_WRITES, &ask, &ignored) < 0;
}

void meter_open(struct meter *meter, const struct tracker *tracker,
                const struct tracker_session *session)
{
    *meter = (struct meter){.tracker = tracker, .session = session, .writes = -1};
    if (!tracker->on_disk)
        return;
    meter->check_at = clock_boot();
    meter->sync_at = meter->check_at + SYNC_MS * NS_PER_MS;
}

uint64_t meter_deadline(const struct meter *meter)
{
    return clock_earlier(meter->check_at, meter->sync_at);
}

/* In a child, since it also waits for what other programs wrote. Returns whether it has begun. */
static bool begin_sync(struct meter *meter)
{
    const int directory = meter->tracker->directory;

    if (meter->syncer > 0 && waitpid(meter->syncer, NULL, WNOHANG) == 0)
        return false;
    meter->syncer = spawn(&(struct spawn){SPAWN_KEEP(directory)});
    if (meter->syncer == 0)
        _exit(syncfs(directory) < 0);
    return meter->syncer > 0;
}

/* A failure counts as more than the limit. */
static uint64_t ask_measure(const struct tree_measure *measure, bool upper)
{
    const struct measure_request request = {measure->limit, measure->since, upper};
    struct error ignored;
    uint64_t sum;

    return monitor_ask(OP_MEASURE, &(struct ask){ASK_DATA(request), ASK_ANSWER(sum)}, &ignored) < 0
               ? measure->limit + 1
               : sum;
}

/* The long walk is made here, so that the monitor stays free. A directory that the session has made
 * unreadable seems to pass any limit, so then the monitor measures all. */
static uint64_t add_layers(const struct tracker *tracker, struct tree_measure measure)
{
    __attribute__((unused)) cleanup(caller_unpin) const bool pinned = caller_pin();
    const uint64_t before = measure.sum;
    char path[PATH_MAX];

    for (enum root_kind kind = 0; kind < ROOT_COUNT; kind++)
        if (path_format(path, "%s/" OVERLAY_UPPER, root_name(kind)) == 0)
            tree_measure(tracker->directory, path, &measure);

    const bool again = measure.sum > measure.limit;
    return (again ? before : measure.sum) + ask_measure(&measure, again);
}

static bool exceeds(const struct tracker *tracker, struct tree_measure measure)
{
    return add_layers(tracker, measure) > measure.limit;
}

uint64_t meter_measure(const struct tracker *tracker, int scratch)
{
    const struct tree_measure measure = {.sum = space_used(scratch), .limit = UINT64_MAX / 4};
    const uint64_t sum = add_layers(tracker, measure);

    return sum > measure.limit ? UINT64_MAX : sum;
}

static bool has_run(struct meter *meter)
{
    return cgroup_group_has_run(&(struct cgroup_group){.fd = meter->session->group},
                                &meter->run_time);
}

bool meter_is_spent(const struct tracker *tracker, const struct tracker_session *session)
{
    const uint64_t limit = session->disk + (session->grace ? *session->grace : 0);

    return tracker->on_disk && session->disk &&
           exceeds(tracker,
                   (struct tree_measure){.limit = limit, .sum = space_used(session->scratch)});
}

/* On a disk that is nearly full, only a session that has just written more than is left ends. */
static int check(struct meter *meter)
{
    const struct tracker *tracker = meter->tracker;
    const uint64_t since = meter->checked;

    meter->checked = clock_wall_coarse();
    watch_writes(meter, true);
    if (meter_is_spent(tracker, meter->session))
        return TRACKER_DISK_LIMIT;
    return !space_can_spare(tracker->directory, 0) &&
                   exceeds(tracker, (struct tree_measure){.limit = space_left(tracker->directory),
                                                          .since = since})
               ? TRACKER_DISK_FULL
               : 0;
}

int meter_turn(struct meter *meter, bool ready, bool written)
{
    const uint64_t now = clock_boot();

    if (!meter->tracker->on_disk)
        return 0;
    if (ready)
        watch_writes(meter, false);
    if (meter->blind && now >= meter->check_at)
        written |= has_run(meter);
    if (ready || written) {
        meter->check_at = meter->check_at ?: MAX(now + CHECK_MS * NS_PER_MS, meter->rest_until);
        meter->sync_at = meter->sync_at ?: now + SYNC_MS * NS_PER_MS;
    }
    /* Until the next check a write goes unnoticed, so a sync counts only after that. */
    if (meter->sync_at && now >= meter->sync_at)
        meter->sync_at =
            begin_sync(meter) && (!meter->check_at || meter->blind) ? 0 : now + SYNC_MS * NS_PER_MS;
    if (!meter->check_at || now < meter->check_at)
        return 0;

    const int limit = check(meter);
    meter->rest_until = now + (clock_boot() - now) * (1 + REST_PER_CHECK);
    meter->check_at =
        meter->blind ? MAX(now + CHECK_WITHOUT_EVENTS_MS * NS_PER_MS, meter->rest_until) : 0;
    return limit;
}
