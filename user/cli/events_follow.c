/* A follower only reads the records' files, so it cannot slow a session. It keeps an offset and an
 * inotify watch for each, and no descriptor. */
#include "cli/events.h"

#include "audit/cursor.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "cli/summary.h"
#include "cli/verbs.h"
#include "session/store.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/inotify.h>

/* A supervisor's death closes its record, which inotify tells at once. The sweep is for an end
 * that leaves no trace there, such as one before the record began. */
enum {
    SWEEP_MS = 1000
};

struct source {
    char id[SESSION_ID_SIZE];
    int watch;
    off_t offset;
    bool written;
    bool closed; /* perhaps: whether it still lives is worth asking */
    bool orphan; /* its supervisor died, and recovery did not help */
};

struct follower {
    struct view *view;
    const struct places *places;
    /* Two queues. Lost news of writes can be made up for, but not of new sessions, and a flood of
     * the first must not crowd out the second. */
    int writes;
    int births; /* -1 when following one session */
    struct source *sources;
    size_t count;
};

static void follower_free(struct follower *follower)
{
    closep(&follower->writes);
    closep(&follower->births);
    free(follower->sources);
}

static int open_queue(struct error *err)
{
    const int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);

    if (fd < 0 && errno == EMFILE)
        return error_set(err, EMFILE, "cannot follow; raise fs.inotify.max_user_instances");
    return fd < 0 ? error_errno(err, "cannot follow") : fd;
}

static int watch(int queue, const struct places *places, const char *id, uint32_t mask,
                 struct error *err)
{
    char path[PATH_MAX];

    if (path_format(path, "%s/sessions/%s", places->lib, id) < 0)
        return error_code(err, -ENAMETOOLONG, "%s", places->lib);
    const int number = inotify_add_watch(queue, path, mask | IN_ONLYDIR);
    if (number < 0 && errno == ENOSPC)
        return error_set(err, ENOSPC, "cannot follow; raise fs.inotify.max_user_watches");
    return number < 0 ? error_errno(err, "cannot watch %s", path) : number;
}

static bool is_followed(const struct follower *follower, const char *id)
{
    for (size_t i = 0; i < follower->count; i++)
        if (strcmp(follower->sources[i].id, id) == 0)
            return true;
    return false;
}

static struct source new_source(const struct follower *follower, const char *id, int number)
{
    struct source source = {.watch = number, .closed = true};
    struct error absent;
    cleanup_close int kept =
        follower->view->cursor ? store_open_kept(follower->places, id, &absent) : -1;

    memcpy(source.id, id, SESSION_ID_SIZE);
    if (kept >= 0)
        source.offset = cursor_load(kept, follower->view->cursor);
    return source;
}

static int flush(struct error *err)
{
    return fflush(stdout) == 0 ? 0 : error_errno(err, "cannot write the output");
}

/* The lines are out before the cursor moves, and a polite signal cannot come between the two. */
static int print_and_save(struct follower *follower, struct source *source, struct error *err)
{
    cleanup_close int kept = store_open_kept(follower->places, source->id, err);
    const off_t before = source->offset;
    sigset_t ending;
    sigset_t mask;

    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigprocmask(SIG_BLOCK, &ending, &mask);

    int rc = kept < 0 ? kept : events_print(follower->view, source->id, &source->offset, err);
    if (rc >= 0 && source->offset != before)
        rc = flush(err) ?: cursor_save(kept, follower->view->cursor, source->offset, err) ?: rc;
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return rc;
}

/* Returns 1 when there is no more to print. */
static int print_new(struct follower *follower, struct source *source, struct error *err)
{
    const int rc = follower->view->cursor
                       ? print_and_save(follower, source, err)
                       : events_print(follower->view, source->id, &source->offset, err);

    if (rc == -ENOTSUP && follower->births >= 0) {
        cli_say("%s", err->text); /* one newer record must not silence the others */
        follower->view->damaged = true;
        return 1;
    }
    return rc == -ENOENT ? 0 : rc;
}

static int add_source(struct follower *follower, const char *id, struct error *err)
{
    if (is_followed(follower, id))
        return 0;

    const int number =
        watch(follower->writes, follower->places, id, IN_MODIFY | IN_CLOSE_WRITE, err);
    if (number < 0)
        return number == -ENOENT ? 0 : number;
    struct source *source = array_push(&follower->sources, &follower->count, sizeof(*source));
    if (!source)
        return error_memory(err);
    *source = new_source(follower, id, number);
    return 0;
}

/* Follows the running sessions. With a cursor it also prints what the others have left, which needs
 * no watch. */
static int add_present(struct follower *follower, struct error *err)
{
    cleanup(strings_free) struct strings all = {0};
    cleanup(strings_free) struct strings running = {0};
    int rc = follower->view->cursor ? summary_list(follower->places, true, &all, err) : 0;

    rc = rc ?: store_list(follower->places, false, &running, err);
    for (size_t i = 0; rc == 0 && i < running.count; i++)
        rc = add_source(follower, running.items[i], err);
    for (size_t i = 0; rc >= 0 && i < all.count; i++) {
        struct source ended = new_source(follower, all.items[i], -1);
        if (!is_followed(follower, ended.id))
            rc = print_new(follower, &ended, err);
    }
    return rc < 0 ? rc : 0;
}

static int on_birth(struct follower *follower, const struct inotify_event *event, struct error *err)
{
    if (event->mask & IN_Q_OVERFLOW && follower->view->cursor)
        return add_present(follower, err);
    if (event->mask & IN_Q_OVERFLOW)
        return error_set(err, ENOBUFS, "fell too far behind: some sessions were not shown");
    if (event->mask & IN_IGNORED)
        return error_set(err, ENOENT, "%s/sessions was removed", follower->places->lib);
    return event->len && store_is_id(event->name) ? add_source(follower, event->name, err) : 0;
}

static int on_write(struct follower *follower, const struct inotify_event *event, struct error *err)
{
    (void)err;
    for (size_t i = 0; i < follower->count; i++) {
        struct source *source = &follower->sources[i];
        if (source->watch == event->wd || event->mask & IN_Q_OVERFLOW) {
            source->written = true;
            source->closed |= !(event->mask & IN_MODIFY);
        }
    }
    return 0;
}

static int read_queue(struct follower *follower, int queue,
                      int (*each)(struct follower *follower, const struct inotify_event *event,
                                  struct error *err),
                      struct error *err)
{
    _Alignas(struct inotify_event) char events[65536];
    const ssize_t size = queue < 0 ? 0 : read(queue, events, sizeof(events));
    int rc = size < 0 && errno != EAGAIN ? error_errno(err, "cannot follow") : 0;

    for (ssize_t at = 0; rc == 0 && at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        rc = each(follower, event, err);
        at += (ssize_t)(sizeof(*event) + event->len);
    }
    return rc;
}

/* Recovery ends a crashed session's record, and gives a container a new keeper. Where it fails, a
 * later command may succeed, and a follower of all sessions waits for that. */
static int outlive(struct follower *follower, struct source *source, struct error *err)
{
    const int rc = source->orphan ? 0 : cli_need_root(follower->view->request, &verb_events, err);

    source->orphan = !store_is_live(follower->places, source->id);
    const bool goes_on =
        !source->orphan || (follower->births >= 0 && summary_lingers(follower->places, source->id));
    return rc ?: print_new(follower, source, err) ?: !goes_on;
}

/* Returns 1 when nothing more will come. */
static int catch_up(struct follower *follower, struct source *source, struct error *err)
{
    if (!source->written && !source->closed)
        return 0;
    const bool gone = source->closed && !store_is_live(follower->places, source->id);
    if (source->closed && !gone)
        source->orphan = false;
    source->written = source->closed = false;
    return print_new(follower, source, err) ?: gone ? outlive(follower, source, err) : 0;
}

static int catch_up_all(struct follower *follower, bool sweep, struct error *err)
{
    size_t kept = 0;

    for (size_t i = 0; i < follower->count; i++) {
        struct source *source = &follower->sources[i];
        source->closed |= sweep;
        const int rc = catch_up(follower, source, err);
        if (rc < 0)
            return rc;
        if (rc == 0)
            follower->sources[kept++] = *source;
        else
            inotify_rm_watch(follower->writes, source->watch);
    }
    follower->count = kept;
    return flush(err);
}

/* The watch comes before the list, so that no session falls between them. */
static int add_all(struct follower *follower, struct error *err)
{
    cleanup_close int sessions = store_open_sessions(follower->places, err);

    follower->births = sessions < 0 ? sessions : open_queue(err);
    if (follower->births < 0)
        return follower->births;
    const int rc = watch(follower->births, follower->places, "", IN_CREATE, err);
    return rc < 0 ? rc : add_present(follower, err);
}

/* Returns 1 when the reader of stdout has gone, as after `| head`. */
static int wait_for_news(const struct follower *follower, struct error *err)
{
    struct pollfd fds[] = {
        {.fd = STDOUT_FILENO},
        {.fd = follower->writes, .events = POLLIN},
        {.fd = follower->births, .events = POLLIN},
    };

    if (poll(fds, ARRAY_SIZE(fds), follower->count > 0 ? SWEEP_MS : -1) < 0 && errno != EINTR)
        return error_errno(err, "cannot follow");
    return fds[0].revents != 0;
}

int events_follow(struct view *view, const char *id, struct error *err)
{
    cleanup(follower_free) struct follower follower = {
        .view = view, .places = &view->request->places, .writes = open_queue(err), .births = -1};
    uint64_t next_sweep = 0;

    if (follower.writes < 0)
        return follower.writes;
    int rc = id ? add_source(&follower, id, err) : add_all(&follower, err);
    while (rc == 0) {
        const bool sweep = clock_boot() >= next_sweep;
        if (sweep)
            next_sweep = clock_boot() + SWEEP_MS * NS_PER_MS;
        rc = read_queue(&follower, follower.births, on_birth, err);
        if (rc == 0)
            rc = read_queue(&follower, follower.writes, on_write, err);
        if (rc == 0)
            rc = catch_up_all(&follower, sweep, err);
        if (rc == 0)
            rc = id && follower.count == 0 ? 1 : wait_for_news(&follower, err);
    }
    return rc < 0 ? rc : 0;
}
