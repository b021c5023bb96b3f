/* A follower only reads the records' files, so it cannot slow a session. It keeps an offset and an
 * inotify watch for each, and no descriptor. */
#include "sink/follow.h"

#include "audit/chain.h"
#include "audit/cursor.h"
#include "audit/line.h"
#include "audit/summary.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "protocol/leave_root.h"
#include "protocol/session.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/inotify.h>

/* A supervisor's death closes its record, which inotify tells at once. The sweep is for an end
 * that leaves no trace there, such as one before the record began. It takes the sessions that are
 * in doubt, and a few of the others in turn. */
enum {
    SWEEP_MS = 1000,
    SWEEP_SOURCES = 32,
    RUN_BYTES = 1 << 20, /* a backlog is delivered in runs of about this size */
};

struct source {
    char id[SESSION_ID_SIZE];
    int watch;
    off_t offset;
    bool written;
    bool wanted;  /* it is known to match `who` */
    bool absent;  /* it had no record when last read */
    bool closed;  /* its supervisor may be gone, so check */
    bool doubted; /* its record was closed once, and its lock may have outlasted that */
    bool orphan;  /* its supervisor died, and recovery did not help */
};

struct follower {
    const struct follow *owner;
    const struct places *places;
    /*
     * Two inotify queues. Lost write events can be made up for, but lost new sessions cannot, so a
     * flood of writes must not crowd them out.
     */
    int writes;
    int births; /* -1 when following one session */
    struct source *sources;
    size_t count;
    size_t sweeps;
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

/* Watches the directory `opened`, and closes it. `opened` may be a negative errno. */
static int watch(int queue, int opened, uint32_t mask, struct error *err)
{
    cleanup_close int directory = opened;
    char path[PATH_MAX];

    if (directory < 0)
        return directory;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", directory);
    const int number = inotify_add_watch(queue, path, mask | IN_ONLYDIR);
    if (number < 0 && errno == ENOSPC)
        return error_set(err, ENOSPC, "cannot follow; raise fs.inotify.max_user_watches");
    return number < 0 ? error_errno(err, "cannot follow") : number;
}

static bool is_followed(const struct follower *follower, const char *id)
{
    for (size_t i = 0; i < follower->count; i++)
        if (strcmp(follower->sources[i].id, id) == 0)
            return true;
    return false;
}

static const char *cursor_of(const struct follow *owner, char name[NAME_MAX])
{
    snprintf(name, NAME_MAX, "%s%s", owner->request->places.tenant ? CURSOR_OF_USER : "",
             owner->cursor);
    return name;
}

static struct source new_source(const struct follow *owner, const char *id, int number)
{
    struct source source = {.watch = number, .closed = true};
    struct error absent;
    char cursor[NAME_MAX];
    cleanup_close int kept =
        owner->cursor ? store_open_kept(&owner->request->places, id, &absent) : -1;

    memcpy(source.id, id, SESSION_ID_SIZE);
    if (kept >= 0)
        source.offset = cursor_load(kept, cursor_of(owner, cursor));
    return source;
}

static int move_cursor(const struct follow *follow, const char *id, off_t offset, struct error *err)
{
    const int rc = store_move_cursor(id, follow->cursor, offset, err);

    return rc == -ENOENT ? 0 : rc; /* the session was removed */
}

static int leave(const struct follow *follow, struct error *err)
{
    return leave_root(follow->request, follow->powers | (follow->cursor ? POWER_CURSORS : 0), NULL,
                      err);
}

/* One reading of one record. */
struct pass {
    const struct follow *owner;
    const char *id;
    off_t delivered;
    struct chain chain;
    bool ended;
    bool refused; /* a callback failed, and not the reader */
};

static int deliver(struct pass *pass, off_t offset, struct error *err)
{
    const struct follow *owner = pass->owner;

    if (offset == pass->delivered)
        return 0;
    pass->delivered = offset;

    const int rc = owner->deliver ? owner->deliver(owner->context, err) : 0;
    return rc == 0 && owner->cursor && offset > 0 ? move_cursor(owner, pass->id, offset, err) : rc;
}

/* Parsing takes most of the time. It can be left out for a line whose hash shows that it is as it
 * was written. Returns false if that is not so, or if the owner needs the object. */
static bool skim(struct pass *pass, const struct reader_line *line, int *rc, struct error *err)
{
    const struct follow *owner = pass->owner;
    struct line_head head;

    if ((!owner->filter && !owner->as_text) ||
        !chain_follows(&pass->chain, line->text, line->size) ||
        !line_head_read(line->text, line->size, &head))
        return false;
    pass->ended |= strcmp(head.type, "session.end") == 0;
    if (owner->filter && !filter_passes_head(owner->filter, &head))
        return true;
    if (owner->as_text)
        *rc = owner->line(owner->context, pass->id, line, err);
    return owner->as_text;
}

static int hand_over(void *context, const struct reader_line *text, struct error *err)
{
    struct pass *pass = context;
    const struct follow *owner = pass->owner;
    struct reader_line line = *text;
    const off_t end = line.offset + (off_t)line.size;
    int rc = 0;

    if (!skim(pass, &line, &rc, err)) {
        rc = reader_parse(&line, err);
        if (rc < 0)
            return rc;
        if (!line.object && owner->damaged)
            owner->damaged(owner->context, pass->id, line.offset);
        if (line.object && (!owner->filter || filter_passes(owner->filter, line.object)))
            rc = owner->line(owner->context, pass->id, &line, err);
        pass->ended |= line_is(line.object, "session.end");
        json_decref(line.object);
    }
    if (rc == 0 && end - pass->delivered >= RUN_BYTES)
        rc = deliver(pass, end, err);
    pass->refused = rc < 0;
    return rc;
}

/* Returns whether the session is wanted, and -ENOENT while it has no line to tell by. */
static int take_up(const struct follow *owner, struct source *source, int kept, struct error *err)
{
    const struct who *who = owner->who ?: &(struct who){0};
    cleanup(json_decrefp) json_t *start = NULL;
    cleanup(json_decrefp) json_t *last = NULL;

    if (source->wanted || (who_is_anyone(who) && !owner->begin))
        return true;

    const int rc = reader_ends(kept, &start, &last, err);
    if (!start && rc < 0)
        return rc;
    source->wanted = who_matches(who, start);
    if (source->wanted && owner->recent)
        source->offset = reader_recent(kept, owner->recent);
    if (!source->wanted || !owner->begin)
        return source->wanted;
    return owner->begin(owner->context, source->id, start, err) ?: true;
}

/* Returns 1 when the record has no more to give. As one `of_many`, a record that is broken, or
 * newer than this cordon, must not silence the others. */
static int read_on(const struct follow *owner, struct source *source, bool of_many,
                   struct error *err)
{
    cleanup_close int kept = store_open_kept(&owner->request->places, source->id, err);
    struct pass pass = {.owner = owner, .id = source->id, .delivered = source->offset};
    int rc = kept < 0 ? kept : take_up(owner, source, kept, err);

    if (rc == 0)
        return 1;
    if (rc > 0)
        rc = reader_each_text(kept, false, &source->offset, hand_over, &pass, err);
    source->absent = rc == -ENOENT && !pass.refused;
    if (pass.refused)
        return rc;
    if (rc < 0)
        error_wrap(err, rc, "session %s", source->id);
    const bool unreadable = rc == -ENOTSUP || rc == -EBADMSG;
    if (unreadable && of_many)
        owner->say(owner->context, err->text, true);
    else if (rc < 0 && !source->absent)
        return rc;
    return deliver(&pass, source->offset, err) ?: pass.ended || unreadable;
}

/*
 * Blocks SIGTERM and SIGINT, so that neither comes between a line's delivery and the move of its
 * cursor.
 */
static int read_new(const struct follow *owner, struct source *source, bool of_many,
                    struct error *err)
{
    sigset_t ending;
    sigset_t mask;

    if (!owner->cursor)
        return read_on(owner, source, of_many, err);
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigprocmask(SIG_BLOCK, &ending, &mask);

    const int rc = read_on(owner, source, of_many, err);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return rc;
}

int follow_once(const struct follow *follow, const char *id, struct error *err)
{
    cleanup(strings_free) struct strings ids = {0};
    int rc = leave(follow, err);

    if (rc == 0 && !id)
        rc = summary_list(&follow->request->places, true, &ids, err);
    if (rc == 0 && id) {
        struct source source = new_source(follow, id, -1);
        rc = read_new(follow, &source, false, err);
        if (source.absent)
            return -ENOENT;
    }
    for (size_t i = 0; rc >= 0 && i < ids.count; i++) {
        struct source source = new_source(follow, ids.items[i], -1);
        rc = read_new(follow, &source, true, err);
    }
    return rc < 0 ? rc : 0;
}

static int add_source(struct follower *follower, const char *id, struct error *err)
{
    if (is_followed(follower, id))
        return 0;

    const int number = watch(follower->writes, store_open_kept(follower->places, id, err),
                             IN_MODIFY | IN_CLOSE_WRITE, err);
    if (number < 0)
        return number == -ENOENT ? 0 : number;
    struct source *source = array_push(&follower->sources, &follower->count, sizeof(*source));
    if (!source)
        return error_memory(err);
    *source = new_source(follower->owner, id, number);
    return 0;
}

/* Follows the running sessions. With a cursor or `ended_too` it also reads what the others have
 * left, which needs no watch. */
static int add_present(struct follower *follower, struct error *err)
{
    cleanup(strings_free) struct strings all = {0};
    cleanup(strings_free) struct strings running = {0};
    const bool ended_too = follower->owner->cursor || follower->owner->ended_too;
    int rc = ended_too ? summary_list(follower->places, true, &all, err) : 0;

    rc = rc ?: store_list(follower->places, false, &running, err);
    for (size_t i = 0; rc == 0 && i < running.count; i++)
        rc = add_source(follower, running.items[i], err);
    for (size_t i = 0; rc >= 0 && i < all.count; i++) {
        struct source ended = new_source(follower->owner, all.items[i], -1);
        if (!is_followed(follower, ended.id))
            rc = read_new(follower->owner, &ended, true, err);
    }
    return rc < 0 ? rc : 0;
}

static int on_birth(struct follower *follower, const struct inotify_event *event, struct error *err)
{
    if (event->mask & IN_Q_OVERFLOW && follower->owner->cursor)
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
            source->doubted |= source->closed;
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

static void recover(const struct follow *owner)
{
    cleanup(strings_free) struct strings notes = {0};
    struct error trouble;
    const int rc = session_recover(&owner->request->places, &notes, &trouble);

    if (rc < 0) {
        error_wrap(&trouble, rc, "cannot clear away a crashed session");
        owner->say(owner->context, trouble.text, false);
    }
    for (size_t i = 0; i < notes.count; i++)
        owner->say(owner->context, notes.items[i], false);
}

/* Recovery ends a crashed session's record, and gives a container a new keeper. Where it fails, a
 * later command may succeed, and a follower of all sessions waits for that. */
static int outlive(struct follower *follower, struct source *source, struct error *err)
{
    if (!source->orphan)
        recover(follower->owner);
    if (follower->births < 0)
        session_await_recovery(follower->places, source->id);
    source->orphan = !store_is_live(follower->places, source->id);
    const bool goes_on = !source->orphan || (follower->births >= 0 &&
                                             store_state(follower->places, source->id).lingers);
    return read_new(follower->owner, source, follower->births >= 0, err) ?: !goes_on;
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
    return read_new(follower->owner, source, follower->births >= 0, err)
               ?: gone ? outlive(follower, source, err)
                       : 0;
}

static void drop_source(const struct follower *follower, const struct source *source)
{
    inotify_rm_watch(follower->writes, source->watch);
    if (follower->owner->end)
        follower->owner->end(follower->owner->context, source->id);
}

static int catch_up_all(struct follower *follower, bool sweep, struct error *err)
{
    const size_t turns = follower->count / SWEEP_SOURCES + 1;
    size_t kept = 0;

    follower->sweeps += sweep;
    for (size_t i = 0; i < follower->count; i++) {
        struct source *source = &follower->sources[i];
        source->closed |= sweep && (source->absent || source->doubted || source->orphan ||
                                    (i + follower->sweeps) % turns == 0);
        const int rc = catch_up(follower, source, err);
        if (rc < 0)
            return rc;
        if (rc == 0)
            follower->sources[kept++] = *source;
        else
            drop_source(follower, source);
    }
    follower->count = kept;
    return 0;
}

/* The watch comes before the list, so that no session falls between them. Only root can watch
 * for every user's sessions. */
static int add_all(struct follower *follower, struct error *err)
{
    follower->births = open_queue(err);
    if (follower->births < 0)
        return follower->births;
    const int rc =
        watch(follower->births, store_open_sessions(follower->places, err), IN_CREATE, err);
    return rc < 0 ? rc : leave(follower->owner, err) ?: add_present(follower, err);
}

/* Returns 1 when the owner has had enough, or its reader has gone, as after `| head`. */
static int wait_for_news(const struct follower *follower, struct error *err)
{
    const struct follow *owner = follower->owner;
    const bool timed = follower->count > 0 || owner->idle;
    const int rc = owner->idle ? owner->idle(owner->context, err) : 0;
    struct pollfd fds[] = {
        {.fd = owner->output},
        {.fd = follower->writes, .events = POLLIN},
        {.fd = follower->births, .events = POLLIN},
        {.fd = owner->wakes_on_input ? STDIN_FILENO : -1, .events = POLLIN},
    };

    if (rc != 0)
        return rc;
    if (poll(fds, ARRAY_SIZE(fds), timed ? SWEEP_MS : -1) < 0 && errno != EINTR)
        return error_errno(err, "cannot follow");
    return fds[0].revents != 0;
}

int follow_live(const struct follow *follow, const char *id, struct error *err)
{
    cleanup(follower_free) struct follower follower = {.owner = follow,
                                                       .places = &follow->request->places,
                                                       .writes = open_queue(err),
                                                       .births = -1};
    uint64_t next_sweep = 0;

    if (follower.writes < 0)
        return follower.writes;
    int rc = id ? leave(follow, err) ?: add_source(&follower, id, err) : add_all(&follower, err);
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
