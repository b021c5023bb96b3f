/* Feeds one sink in rounds. A cursor moves only after a commit, and a failure goes back to the
 * cursors, so a line may come twice but is never passed over. */
#include "sink/forward.h"

#include "audit/cursor.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "sink/renderer.h"
#include "store/catalog.h"
#include "store/store.h"

#include <poll.h>
#include <string.h>
#include <sys/inotify.h>

enum {
    ROUND_MS = 100,
    QUIET_MS = 1000,   /* a slow commit waits for this long a silence, */
    COMMIT_MS = 10000, /* but no longer than this */
    RETRY_MIN_MS = 250,
    RETRY_MAX_MS = 15000,
    SHARE_BYTES = 4 << 20, /* of one record in a round, so that a flood starves no other */
    PACED_SHARE_BYTES = 64 << 10,
};

struct source {
    char id[SESSION_ID_SIZE];
    off_t committed;
    off_t sent;
    bool complete; /* its session has ended, and all was sent */
};

struct feed {
    const struct forwarding *forwarding;
    struct sink sink;
    struct renderer renderer;
    char cursor[SINK_CURSOR_SIZE];
    int births;
    struct source *sources;
    size_t count;
    uint64_t first_sent; /* since the last commit; or 0 */
    uint64_t last_sent;
    struct error failure;
    /* of this round */
    bool backlog;
    bool live;
};

static void feed_free(struct feed *feed)
{
    sink_close(&feed->sink);
    renderer_close(&feed->renderer);
    closep(&feed->births);
    free(feed->sources);
}

static int add_source(struct feed *feed, const char *id, struct error *err)
{
    cleanup_close int kept = store_open_kept(feed->forwarding->places, id, err);

    if (kept < 0)
        return kept == -ENOENT ? 0 : kept;
    struct source *source = array_push(&feed->sources, &feed->count, sizeof(*source));
    if (!source)
        return error_memory(err);
    memcpy(source->id, id, SESSION_ID_SIZE);
    source->committed = source->sent = cursor_load(kept, feed->cursor);
    return 0;
}

/* Starts from the cursors. The watch comes before the list, so that no session falls between. */
static int survey(struct feed *feed, struct error *err)
{
    const struct places *places = feed->forwarding->places;
    cleanup(strings_free) struct strings ids = {0};
    cleanup_close int sessions = store_open_sessions(places, err);
    char path[PATH_MAX];

    if (sessions < 0)
        return sessions;
    free(take_pointer(&feed->sources));
    feed->count = 0;
    feed->births = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (feed->births < 0 || path_format(path, "%s/sessions", places->lib) < 0 ||
        inotify_add_watch(feed->births, path, IN_CREATE) < 0)
        return error_errno(err, "cannot watch %s/sessions", places->lib);

    int rc = store_list(places, true, &ids, err);
    for (size_t i = 0; rc == 0 && i < ids.count; i++)
        rc = add_source(feed, ids.items[i], err);
    return rc;
}

static int on_birth(struct feed *feed, const struct inotify_event *event, struct error *err)
{
    if (event->mask & (IN_Q_OVERFLOW | IN_IGNORED))
        return error_set(err, ENOBUFS, "lost track of new sessions");
    if (!event->len || !store_is_id(event->name))
        return 0;
    for (size_t i = 0; i < feed->count; i++)
        if (strcmp(feed->sources[i].id, event->name) == 0)
            return 0;
    return add_source(feed, event->name, err);
}

static int find_sources(struct feed *feed, struct error *err)
{
    _Alignas(struct inotify_event) char events[16384];
    int rc = feed->births < 0 ? survey(feed, err) : 0;

    for (ssize_t size; rc == 0 && (size = read(feed->births, events, sizeof(events))) > 0;)
        for (ssize_t at = 0; rc == 0 && at < size;) {
            const struct inotify_event *event = (const struct inotify_event *)(events + at);
            rc = on_birth(feed, event, err);
            at += (ssize_t)(sizeof(*event) + event->len);
        }
    if (rc < 0)
        closep(&feed->births);
    return rc;
}

/* Fails if the sink does. What became of the reading is in `out`. */
static int send_share(struct feed *feed, struct source *source, struct rendering *out,
                      struct error *err)
{
    cleanup_close int kept = store_open_kept(feed->forwarding->places, source->id, &out->error);
    const off_t size = kept < 0 ? kept : reader_size(kept, false, &out->error);

    out->result = size < 0 ? (int32_t)size : 0;
    if (size <= source->sent)
        return 0;
    catalog_make_readable(kept);

    const int rc = renderer_read(&feed->renderer, kept, source->sent,
                                 feed->sink.paced ? PACED_SHARE_BYTES : SHARE_BYTES, out, err)
                       ?: renderer_deliver(out, &feed->sink, err);
    closep(&out->entries);
    if (rc == 0 && out->offset > source->sent) {
        source->sent = out->offset;
        feed->last_sent = clock_boot();
        feed->first_sent = feed->first_sent ?: feed->last_sent;
    }
    return rc;
}

static int send_source(struct feed *feed, struct source *source, struct error *err)
{
    const struct places *places = feed->forwarding->places;
    /* Asked first, so that the last lines are read. A crashed session's end is still to come. */
    const bool live = store_is_live(places, source->id);
    cleanup_close int lingers = live ? -1 : catalog_open_live(places, source->id, err);
    struct rendering read = {.entries = -1};
    const int rc = send_share(feed, source, &read, err);

    feed->live |= live;
    if (rc < 0)
        return rc;
    feed->backlog |= read.result > 0;
    source->complete = read.result <= 0 && !live && lingers < 0;
    /* One unreadable record must not silence the others. */
    if (read.result < 0 && read.result != -ENOENT && source->complete) {
        error_wrap(&read.error, read.result, "session %s", source->id);
        feed->forwarding->tell(feed->sink.spec->name, read.error.text);
    }
    return 0;
}

static int save_cursor(struct feed *feed, struct source *source, struct error *err)
{
    cleanup_close int kept = store_open_kept(feed->forwarding->places, source->id, err);
    const int rc = kept < 0 ? kept : cursor_save(kept, feed->cursor, source->sent, err);

    if (rc < 0 && rc != -ENOENT)
        return rc;
    source->committed = source->sent;
    return 0;
}

static int commit(struct feed *feed, struct error *err)
{
    struct error *remark = &feed->sink.remark;
    int rc = sink_commit(&feed->sink, err);

    for (size_t i = 0; rc == 0 && i < feed->count; i++)
        if (feed->sources[i].sent != feed->sources[i].committed)
            rc = save_cursor(feed, &feed->sources[i], err);
    if (rc < 0)
        return rc;
    if (feed->failure.text[0])
        feed->forwarding->tell(feed->sink.spec->name, "delivering again");
    if (remark->text[0])
        feed->forwarding->tell(feed->sink.spec->name, remark->text);
    forward_note_failure(feed->forwarding->places, feed->sink.spec->name,
                         remark->text[0] ? remark : NULL);
    remark->text[0] = '\0';
    feed->failure.text[0] = '\0';
    feed->first_sent = 0;
    return 0;
}

static bool commit_is_due(const struct feed *feed)
{
    const uint64_t now = clock_boot();

    return feed->first_sent &&
           (!sink_commit_is_slow(&feed->sink) || now - feed->last_sent >= QUIET_MS * NS_PER_MS ||
            now - feed->first_sent >= COMMIT_MS * NS_PER_MS ||
            (feed->forwarding->mode == FORWARD_ONCE && !feed->backlog));
}

static void drop_delivered(struct feed *feed)
{
    size_t kept = 0;

    for (size_t i = 0; i < feed->count; i++)
        if (!feed->sources[i].complete || feed->sources[i].sent != feed->sources[i].committed)
            feed->sources[kept++] = feed->sources[i];
    feed->count = kept;
}

static int play_round(struct feed *feed, struct error *err)
{
    int rc = find_sources(feed, err);

    feed->backlog = feed->live = false;
    for (size_t i = 0; rc == 0 && i < feed->count; i++)
        if (!feed->sources[i].complete)
            rc = send_source(feed, &feed->sources[i], err);
    rc = rc ?: commit_is_due(feed) ? commit(feed, err) : sink_flush(&feed->sink, err);
    if (rc == 0)
        drop_delivered(feed);
    return rc;
}

static void fall_back(struct feed *feed, const struct error *err)
{
    sink_close(&feed->sink);
    feed->first_sent = 0;
    for (size_t i = 0; i < feed->count; i++) {
        feed->sources[i].sent = feed->sources[i].committed;
        feed->sources[i].complete = false;
    }
    if (strcmp(feed->failure.text, err->text) == 0)
        return;
    feed->failure = *err;
    feed->forwarding->tell(feed->sink.spec->name, err->text);
    forward_note_failure(feed->forwarding->places, feed->sink.spec->name, err);
}

static bool is_done(const struct feed *feed)
{
    const enum forward_mode mode = feed->forwarding->mode;

    return !feed->backlog && !feed->first_sent &&
           (mode == FORWARD_ONCE || (mode == FORWARD_UNTIL_IDLE && !feed->live));
}

int forward_feed(const struct forwarding *forwarding, const struct sink_spec *spec,
                 const struct proxy *proxy)
{
    cleanup(feed_free) struct feed feed = {
        .forwarding = forwarding, .renderer = {spec, -1, 0}, .births = -1};
    int retry = RETRY_MIN_MS;
    struct error err;

    sink_init(&feed.sink, spec);
    feed.sink.proxy = proxy;
    /*
     * A summoned forwarder runs in the unit of whoever started a session, which journald
     * rate-limits. Only the service's unit has no limit.
     */
    feed.sink.paced = spec->type == SINK_JOURNALD && forwarding->mode == FORWARD_UNTIL_IDLE;
    sink_cursor(spec, feed.cursor);
    for (;;) {
        const int rc = play_round(&feed, &err);

        if (rc < 0)
            fall_back(&feed, &err);
        if (rc < 0 ? forwarding->mode == FORWARD_ONCE : is_done(&feed))
            return rc;
        if (rc < 0) {
            poll(NULL, 0, retry);
            retry = retry < RETRY_MAX_MS / 2 ? retry * 2 : RETRY_MAX_MS;
        } else if (!feed.backlog) {
            poll(&(struct pollfd){.fd = feed.births, .events = POLLIN}, 1,
                 feed.count > 0 ? ROUND_MS : -1);
        }
        if (!feed.failure.text[0])
            retry = RETRY_MIN_MS;
    }
}
