#include "container/restart_watch.h"

#include "attach/target.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/spawn.h"
#include "base/uncounted.h"
#include "container/attached.h"
#include "container/pause.h"
#include "protocol/launch.h"
#include "store/background.h"
#include "store/catalog.h"

#include <cordon/session.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define WATCHER_NAME "cordon-rewall"

/* A runtime sets a container up in some tens of milliseconds, and systemd a service in a few. */
#define QUICK_LOOK    (NS_PER_MS / 2)
#define QUICK_PERIOD  (2 * NS_PER_SECOND)
#define SLOW_LOOK     (20 * NS_PER_MS)
#define RETRY_FIRST   (50 * NS_PER_MS)
#define RETRY_LAST    (300 * NS_PER_SECOND)
#define REMOVAL_FIRST (2 * NS_PER_SECOND)
#define REMOVAL_LAST  (86400 * NS_PER_SECOND)
#define FOR_EVER      UINT64_MAX

enum subject {
    SUBJECT_ATTACHMENT,
    SUBJECT_EVENTS, /* the target's cgroup.events */
    SUBJECT_SESSION,
    SUBJECT_ROOT, /* and then each cgroup on the way down to the target's */
    SUBJECTS = SUBJECT_ROOT + SESSION_LEVEL_MAX,
};

/* Something that is tried ever more rarely. */
struct backoff {
    uint64_t due; /* on clock_boot() */
    uint64_t step;
};

struct restart_watch {
    const struct places *places;
    struct attached attachment;
    char program[PATH_MAX];
    int inotify;
    int watches[SUBJECTS];
    bool blind; /* a watch could not be added */

    struct cgroup_group group;     /* the target's; closed while there is none */
    char session[SESSION_ID_SIZE]; /* whose walls are on `group`, or "" */
    uint64_t bare_since;           /* when `group` was first seen as it is, without walls */
    bool populated;
    struct pause pause; /* its pid is 0 unless the target is paused */
    struct backoff retry;
    struct backoff removal;
};

static void watch_free(struct restart_watch *watch)
{
    attached_free(&watch->attachment);
    cgroup_group_close(&watch->group);
    closep(&watch->inotify);
}

/* Returns the time until it is due again. */
static uint64_t back_off(struct backoff *backoff, uint64_t first, uint64_t last)
{
    backoff->step = MIN(MAX(first, 4 * backoff->step), last);
    backoff->due = clock_boot() + backoff->step;
    return backoff->step;
}

/* Has a change to `name` in `directory` end the next sleep. */
static void subscribe(struct restart_watch *watch, size_t subject, int directory, const char *name,
                      uint32_t events)
{
    char path[PATH_MAX];
    const int before = watch->watches[subject];

    path_format(path, "/proc/self/fd/%d/%s", directory, name);
    watch->watches[subject] = inotify_add_watch(watch->inotify, path, events);
    watch->blind |= watch->watches[subject] < 0;
    if (before > 0 && before != watch->watches[subject])
        inotify_rm_watch(watch->inotify, before);
}

/* Watches each cgroup above the target's, since any of them may be removed and made again. It goes
 * down the path, so one that is made meanwhile is either found or announced. */
static void watch_parents(struct restart_watch *watch)
{
    const char *whole = watch->attachment.container.cgroup;
    const char *slash = whole;
    struct error ignored;

    for (size_t subject = SUBJECT_ROOT; slash && subject < SUBJECTS; subject++) {
        cleanup(cgroup_group_close) struct cgroup_group above = CGROUP_GROUP_NONE;
        char path[PATH_MAX];

        path_format(path, "%.*s", (int)MAX(slash - whole, 1), whole);
        if (cgroup_group_open(path, &above, &ignored) < 0)
            break;
        subscribe(watch, subject, above.fd, ".", IN_CREATE | IN_DELETE);
        slash = strchr(slash + 1, '/');
    }
}

static void find_session(struct restart_watch *watch)
{
    if (watch->group.fd < 0 || !target_find_walls(watch->places, &watch->group, watch->session))
        watch->session[0] = '\0';
}

/* A cgroup that was removed and made again is another one, without walls. */
static void find_group(struct restart_watch *watch)
{
    struct cgroup_group now = CGROUP_GROUP_NONE;
    struct error ignored;

    cgroup_group_open(watch->attachment.container.cgroup, &now, &ignored);
    if (now.id != watch->group.id) {
        watch->session[0] = '\0';
        watch->pause.pid = 0;
        watch->bare_since = clock_boot();
        watch->retry = watch->removal = (struct backoff){0};
        back_off(&watch->removal, REMOVAL_FIRST, REMOVAL_LAST);
    }
    cgroup_group_close(&watch->group);
    watch->group = now;
}

/* A session stops standing before it lowers its walls. */
static bool is_walled(struct restart_watch *watch)
{
    struct error ignored;

    if (!watch->session[0])
        return false;

    cleanup_close int live = catalog_open_live(watch->places, watch->session, &ignored);
    if (live >= 0)
        subscribe(watch, SUBJECT_SESSION, live, ".", IN_DELETE);
    if (live >= 0 && attach_state_is_standing(live))
        return true;
    watch->session[0] = '\0';
    watch->bare_since = clock_boot();
    return false;
}

static void run_cordon(const struct restart_watch *watch)
{
    char operand[PATH_MAX];
    const pid_t pid = spawn(&(struct spawn){0});

    if (pid == 0) {
        path_format(operand, RESTART_OPERAND, watch->attachment.id, watch->pause.pid,
                    (unsigned long long)howmany(watch->pause.gap, NS_PER_MS));
        launch_exec(open(watch->program, O_PATH | O_CLOEXEC), "cordon", watch->places,
                    LAUNCH_REWALL, operand, NULL, 0);
        _exit(SPAWN_FAILED);
    }
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

static void release(struct restart_watch *watch, bool frozen)
{
    if (frozen)
        cgroup_group_thaw(&watch->group);
    pause_release(&watch->group);
    watch->pause.pid = 0;
}

/* For a target that is paused. If it cannot be walled it stays so, and a container is frozen too,
 * so that its engine starts nothing else in it. Returns how long to sleep. */
static uint64_t wall(struct restart_watch *watch)
{
    const struct attached *attachment = &watch->attachment;
    const bool freezes = attachment->own_pids && !attachment->audit;
    struct error problem;
    const bool failed_before = attached_get_problem(watch->places, attachment->id, &problem);

    find_session(watch);
    if (!watch->session[0]) {
        run_cordon(watch);
        find_session(watch);
    }
    if (watch->session[0] || !attached_exists(watch->places, attachment->id)) {
        attached_set_problem(watch->places, attachment->id, NULL);
        release(watch, freezes && failed_before);
        watch->retry = (struct backoff){0};
        return 0;
    }
    if (!attached_get_problem(watch->places, attachment->id, &problem))
        attached_set_problem(watch->places, attachment->id, "cordon did not run, or died");
    if (freezes)
        cgroup_group_freeze(&watch->group);
    if (attachment->audit)
        release(watch, false);
    return back_off(&watch->retry, RETRY_FIRST, RETRY_LAST);
}

static uint64_t attend_bare(struct restart_watch *watch)
{
    const struct attached *attachment = &watch->attachment;

    subscribe(watch, SUBJECT_EVENTS, watch->group.fd, "cgroup.events", IN_MODIFY);

    cleanup_close int events = cgroup_group_watch(&watch->group);
    const bool populated = events >= 0 && cgroup_is_populated(events);
    const uint64_t now = clock_boot();
    if (populated != watch->populated) {
        watch->populated = populated;
        watch->bare_since = now;
        watch->retry = (struct backoff){0};
        watch->pause.pid = 0;
    }

    const bool fresh = now < watch->bare_since + QUICK_PERIOD;
    if (!populated)
        return fresh ? QUICK_LOOK : FOR_EVER;
    if (now < watch->retry.due)
        return watch->retry.due - now;

    const struct pause_target target = {&watch->group, attachment->own_pids, attachment->uid != 0};
    /* A service's processes may change while it waits, so it is looked at anew. */
    if ((!watch->pause.pid || !attachment->own_pids) && pause_catch(&target, &watch->pause) < 0)
        return fresh ? QUICK_LOOK : SLOW_LOOK;
    return wall(watch);
}

static uint64_t attend_absent(struct restart_watch *watch)
{
    const uint64_t now = clock_boot();

    attached_set_problem(watch->places, watch->attachment.id, NULL);
    if (!watch->attachment.engine)
        return FOR_EVER;
    if (now < watch->removal.due)
        return watch->removal.due - now;
    /* An engine may be slow to answer, and this process must not miss a start meanwhile. */
    const pid_t pid = spawn(&(struct spawn){0});
    if (pid == 0) {
        if (spawn(&(struct spawn){SPAWN_KEEP(-1), .null_stdio = true}) == 0)
            run_cordon(watch);
        _exit(EXIT_SUCCESS);
    }
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return back_off(&watch->removal, REMOVAL_FIRST, REMOVAL_LAST);
}

static void sleep_for(const struct restart_watch *watch, uint64_t time)
{
    time = watch->blind ? MIN(time, SLOW_LOOK) : time;

    const struct timespec limit = {(time_t)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND)};
    ppoll(&(struct pollfd){watch->inotify, POLLIN, 0}, 1, time == FOR_EVER ? NULL : &limit, NULL);
}

/* What changed does not matter, since each turn looks at everything. */
static void forget_events(const struct restart_watch *watch)
{
    char events[4096];

    while (read(watch->inotify, events, sizeof(events)) > 0)
        continue;
}

static int make_inotify(void)
{
    return inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

static void keep_watch(struct restart_watch *watch)
{
    const char *id = watch->attachment.id;

    find_group(watch);
    find_session(watch);
    back_off(&watch->removal, REMOVAL_FIRST, REMOVAL_LAST);
    for (;;) {
        forget_events(watch);
        watch->blind = false;
        subscribe(watch, SUBJECT_ATTACHMENT, LAUNCH_FD, ".", IN_DELETE);
        if (!attached_exists(watch->places, id))
            break;
        watch_parents(watch);
        find_group(watch);
        sleep_for(watch, watch->group.fd < 0 ? attend_absent(watch)
                         : is_walled(watch)  ? FOR_EVER
                                             : attend_bare(watch));
    }
    if (watch->pause.pid)
        release(watch, watch->attachment.own_pids);
}

int restart_watch_run(const struct places *places, const char *id, struct error *err)
{
    cleanup(watch_free) struct restart_watch watch = {
        .places = places, .group = CGROUP_GROUP_NONE, .inotify = uncounted_open(make_inotify)};
    const int rc = attached_read(places, id, &watch.attachment, err);

    if (rc < 0)
        return rc;
    if (!realpath("/proc/self/exe", watch.program))
        return error_errno(err, "cannot find cordon's own executable");
    prctl(PR_SET_NAME, WATCHER_NAME);
    fcntl(LAUNCH_FD, F_SETFD, FD_CLOEXEC);
    /* It races a starting container, on a host that may be busy. Its children get no such lead. */
    if (sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){0}) == 0)
        setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    keep_watch(&watch);
    return 0;
}

struct summons {
    const struct places *places;
    const char *id;
    int lock;
};

/* The exec leaves behind whatever the command that starts the watcher had in its memory. */
static void become_watcher(void *context, struct background *background)
{
    const struct summons *summons = context;
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGCHLD, SIG_DFL);
    background_report(background, 0, (char[SESSION_ID_SIZE]){0}, NULL, NULL);
    launch_exec(open("/proc/self/exe", O_PATH | O_CLOEXEC), WATCHER_NAME, summons->places,
                LAUNCH_WATCH, summons->id, &summons->lock, 1);
}

int restart_watch_start(const struct places *places, const char *id, struct error *err)
{
    cleanup_close int lock = attached_open(places, id);
    cleanup(strings_free) struct strings notes = {0};
    char none[SESSION_ID_SIZE];

    /* The watcher holds the lock on the attachment's directory. */
    const int rc = lock < 0 ? lock : lock_try(lock);
    if (rc == -EWOULDBLOCK || rc == -ENOENT)
        return 0;
    if (rc < 0)
        return error_code(err, rc, "cannot open the attachment %s", id);
    return background_start_keeping((int[]){-1, lock, -1, -1}, become_watcher,
                                    &(struct summons){places, id, lock}, none, &notes, err);
}
