#include "run/tracking.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "workspace/meter.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    START_MS = 10, /* a shorter session needs no tracker */
    FAILURES_MAX = 3,
};

static struct tracker_session describe(const struct tracking *tracking)
{
    const struct limit_watch *watch = tracking->limits;
    const struct walls *walls = watch->walls;

    return (struct tracker_session){
        .group = watch->group,
        .scratch = watch->scratch,
        .disk = walls->policy->limits.disk > 0 ? watch->limits.disk : watch->users.disk,
        .grace = tracking->grace,
        .inherited = walls->request->remote ? walls->request->environment : NULL,
    };
}

static int start_tracker(void *context, struct error *err)
{
    struct tracking *tracking = context;
    const struct tracker_session session = describe(tracking);
    int rc = tracker_start(&tracking->tracker, &session);

    tracking->end.fd = tracking->tracker.pidfd;
    rc = rc ?: loop_watch(&tracking->limits->walls->loop, &tracking->end, EPOLLIN);
    return rc < 0 ? error_code(err, rc, "cannot start watching the workspace") : 0;
}

static int on_tracker_end(void *context, uint32_t events, struct error *err)
{
    struct tracking *tracking = context;
    struct walls *walls = tracking->limits->walls;
    siginfo_t info = {0};

    (void)events;
    loop_watch(&walls->loop, &tracking->end, 0);
    waitid(P_PIDFD, (id_t)tracking->tracker.pidfd, &info, WEXITED);
    closep(&tracking->tracker.pidfd);
    if (info.si_code == CLD_EXITED && info.si_status == TRACKER_DISK_LIMIT && tracking->grace) {
        tracking->on_overrun(tracking->context);
        /* The next tracker lets the session go on. */
        tracking_begin(tracking);
        return 0;
    }
    if (info.si_code == CLD_EXITED &&
        (info.si_status == TRACKER_DISK_LIMIT || info.si_status == TRACKER_DISK_FULL)) {
        tracking->disk_full = info.si_status == TRACKER_DISK_FULL;
        walls_end(walls, (struct outcome){ENDING_DISK_LIMIT, SIGKILL});
        return 0;
    }
    if (++tracking->failures > FAILURES_MAX)
        return error_set(err, EIO, "cannot go on watching the workspace");
    return start_tracker(tracking, err);
}

void tracking_init(struct tracking *tracking, const struct limit_watch *limits)
{
    *tracking = (struct tracking){.tracker = TRACKER_NONE,
                                  .limits = limits,
                                  .start = {.due = start_tracker, .context = tracking},
                                  .end = {on_tracker_end, tracking, -1, 0}};
}

int tracking_allow_overruns(struct tracking *tracking, void (*on_overrun)(void *context),
                            void *context, struct error *err)
{
    const struct limit_watch *watch = tracking->limits;

    if (!tracking->tracker.on_disk || !watch->walls->policy->limits.disk ||
        watch->limits.disk == watch->users.disk)
        return 0;

    void *shared = mmap(NULL, sizeof(*tracking->grace), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return error_memory(err);
    tracking->grace = shared;
    tracking->on_overrun = on_overrun;
    tracking->context = context;
    return 0;
}

uint64_t tracking_measure(const struct tracking *tracking)
{
    return meter_measure(&tracking->tracker, tracking->limits->scratch);
}

void tracking_begin(struct tracking *tracking)
{
    if (tracking->tracker.directory >= 0)
        loop_schedule(&tracking->limits->walls->loop, &tracking->start,
                      clock_boot() + START_MS * NS_PER_MS);
}

bool tracking_explain(struct tracking *tracking)
{
    const struct tracker_session session = describe(tracking);
    const struct walls *walls = tracking->limits->walls;
    struct session_result *result = walls->result;
    const enum ending ending = result->outcome.ending;

    if ((ending == ENDING_EXIT || ending == ENDING_SIGNAL) &&
        meter_is_spent(&tracking->tracker, &session))
        result->outcome = (struct outcome){ENDING_DISK_LIMIT, SIGKILL};
    if (tracking->disk_full)
        strings_addf(&result->errors,
                     "the session was ended because it was filling the disk of %s; make room "
                     "there, and go on with --resume %s",
                     walls->request->places.lib, walls->claim.id);
    return tracking->disk_full;
}

static enum workspace_cut cut_of(enum ending ending)
{
    switch (ending) {
    case ENDING_DISK_LIMIT:
        return WORKSPACE_CUT_DISK;
    case ENDING_TIME_LIMIT:
    case ENDING_MEMORY_LIMIT:
    case ENDING_PROCESS_LIMIT:
    case ENDING_ERROR:
        return WORKSPACE_CUT_SHORT;
    default:
        return WORKSPACE_CUT_NOT;
    }
}

int tracking_finish(struct tracking *tracking, struct error *err)
{
    const struct walls *walls = tracking->limits->walls;
    const bool overrun = tracking->grace && *tracking->grace > 0;
    const struct workspace_end end = {
        walls->claim.kept, walls->claim.id,
        cut_of(overrun ? ENDING_DISK_LIMIT : walls->result->outcome.ending), &tracking->tracker};
    const int rc = walls->workspace ? workspace_finish(&end, &walls->result->notes, err) : 0;

    return rc < 0 ? error_wrap(err, rc,
                               "the changes of session %s are left for the next cordon command to "
                               "complete",
                               walls->claim.id)
                  : 0;
}

void tracking_free(struct tracking *tracking)
{
    tracker_close(&tracking->tracker);
    if (tracking->grace)
        munmap((void *)take_pointer(&tracking->grace), sizeof(*tracking->grace));
}
