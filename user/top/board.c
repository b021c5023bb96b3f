#include "top/board.h"

#include "audit/line.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/timestamp.h"
#include "kernel/share.h"
#include "walls/grant_offer.h"

#include <string.h>

static void line_free(struct board_line *line)
{
    json_decrefp(&line->line);
    json_decrefp(&line->start);
}

static void session_free(struct board_session *session)
{
    json_decref(session->start);
    free(session->time_limit);
    free(session->group);
}

struct board_session *board_find(const struct board *board, const char *id)
{
    const json_t *place = json_object_get(board->index, id);

    return place ? &board->sessions[json_integer_value(place)] : NULL;
}

static void index_from(struct board *board, size_t first)
{
    for (size_t i = first; i < board->session_count; i++)
        json_integer_set(json_object_get(board->index, board->sessions[i].id), (json_int_t)i);
}

static uint64_t time_of(const json_t *line)
{
    uint64_t time = 0;

    timestamp_parse(line_text(line, "time"), &time);
    return time;
}

static char *find_time_limit(const struct places *places, const char *id, const json_t *start)
{
    struct error ignored;
    char name[PATH_MAX];
    cleanup_close int kept = store_open_kept(places, id, &ignored);
    cleanup_close int fd = path_format(name, "policy-%s.json", line_text(start, "policy_sha256"))
                               ?: strchr(name, '/') ? -EINVAL
                                                    : file_open_regular(kept, name);
    cleanup(buffer_free) struct buffer text = {0};

    if (fd < 0 || file_read_fd(fd, INT_MAX, &text) < 0)
        return NULL;

    cleanup(json_decrefp) json_t *policy = json_loadb(buffer_text(&text), text.size, 0, NULL);
    const char *limit = line_text(json_object_get(policy, "limits"), "time");
    return *limit ? strdup(limit) : NULL;
}

static char *find_group(const struct places *places, const char *id, const json_t *start)
{
    char name[SHARE_NAME_SIZE];
    char *path;

    if (json_object_get(start, "cgroup"))
        return strdup(line_text(start, "cgroup"));
    share_name(places, store_owner(places, id), id, name);
    return asprintf(&path, "/" CGROUP_PARENT "/%s", name) < 0 ? NULL : path;
}

int board_begin(struct board *board, const char *id, json_t *start, struct error *err)
{
    const struct places *places = &board->request->places;
    struct board_session new = {.began = time_of(start), .asks = -1};
    size_t place = board->session_count;

    board->index = board->index ?: json_object();
    if (board_find(board, id))
        return 0;
    if (json_object_set_new(board->index, id, json_integer(0)) < 0 ||
        !array_push(&board->sessions, &board->session_count, sizeof(new)))
        return error_memory(err);
    memcpy(new.id, id, SESSION_ID_SIZE);
    new.start = json_incref(start);
    new.time_limit = find_time_limit(places, id, start);
    new.group = find_group(places, id, start);
    for (; place > 0 && board->sessions[place - 1].began > new.began; place--)
        board->sessions[place] = board->sessions[place - 1];
    board->sessions[place] = new;
    index_from(board, place);
    return 0;
}

static void forget_question(struct board *board, size_t index)
{
    struct board_question *question = &board->questions[index];

    line_free(&question->denial);
    memmove(question, question + 1, (--board->question_count - index) * sizeof(*question));
}

static bool is_of(const struct board_question *question, const char *id)
{
    return strcmp(line_text(question->denial.line, "session"), id) == 0;
}

void board_end(struct board *board, const char *id)
{
    struct board_session *session = board_find(board, id);

    if (!session)
        return;
    for (size_t i = board->question_count; i-- > 0;)
        if (is_of(&board->questions[i], id))
            forget_question(board, i);
    json_object_del(board->index, id);
    session_free(session);

    const size_t place = (size_t)(session - board->sessions);
    memmove(session, session + 1, (--board->session_count - place) * sizeof(*session));
    index_from(board, place);
}

/* Whether a rule would still change anything, and may be given. */
static bool is_open(const struct board *board, const char *id, struct grant_order order)
{
    struct error ignored;

    order.trial = true;

    const int rc = control_grant(board->request, id, &order, &ignored);
    return rc >= 0 && rc != GRANT_NEEDLESS;
}

static void note_question(struct board *board, struct board_session *session, json_t *line)
{
    struct board_question new = {0};
    struct error ignored;

    if (board->question_count == BOARD_WAITING || !grant_offer(line, &new.order))
        return;
    if (session->asks < 0)
        session->asks = control_grant(board->request, session->id,
                                      &(struct grant_order){.kind = GRANT_ASKS}, &ignored) >= 0;
    for (size_t i = 0, own = 0; session->asks && i < board->question_count; i++)
        if (is_of(&board->questions[i], session->id) &&
            (++own == BOARD_WAITING_EACH ||
             strcmp(board->questions[i].order.text, new.order.text) == 0))
            return;
    if (!session->asks || !is_open(board, session->id, new.order))
        return;
    new.denial = (struct board_line){json_incref(line), json_incref(session->start)};
    board->questions[board->question_count++] = new;
}

/* After a change of rules, by whomever. */
static void review_questions(struct board *board, const char *id)
{
    for (size_t i = board->question_count; i-- > 0;)
        if (is_of(&board->questions[i], id) && !is_open(board, id, board->questions[i].order))
            forget_question(board, i);
}

static void feed_add(struct board_feed *feed, json_t *line, json_t *start)
{
    struct board_line *oldest = &feed->lines[feed->added++ % BOARD_FEED];

    line_free(oldest);
    *oldest = (struct board_line){json_incref(line), json_incref(start)};

    /* Sessions are read one after another, and the feed is in the order of time. */
    for (size_t i = feed->added - 1; i > 0 && feed->added - i < BOARD_FEED; i--) {
        struct board_line *later = &feed->lines[i % BOARD_FEED];
        struct board_line *earlier = &feed->lines[(i - 1) % BOARD_FEED];
        const struct board_line moved = *later;

        if (strcmp(line_text(earlier->line, "time"), line_text(later->line, "time")) <= 0)
            break;
        *later = *earlier;
        *earlier = moved;
    }
}

static void count(struct board_session *session, const json_t *line, bool denied)
{
    const json_int_t folded = json_integer_value(json_object_get(line, "count"));
    const uint64_t times = folded > 0 ? (uint64_t)folded : 1;
    const uint64_t second = time_of(line) / NS_PER_SECOND;
    __auto_type slot = &session->recent[second % ARRAY_SIZE(session->recent)];

    if (slot->second > second)
        return;
    if (slot->second < second)
        *slot = (__typeof__(*slot)){.second = second};
    slot->decisions += times;
    slot->denials += denied ? times : 0;
}

void board_take(struct board *board, const char *id, json_t *line)
{
    struct board_session *session = board_find(board, id);
    const bool denied = strcmp(line_text(line, "verdict"), "deny") == 0;

    if (!session || line_is(line, "seal") || strcmp(line_text(line, "session"), id) != 0)
        return;
    feed_add(&board->all, line, session->start);
    if (json_object_get(line, "verdict"))
        count(session, line, denied);
    if (denied) {
        feed_add(&board->denials, line, session->start);
        note_question(board, session, line);
    }
    if (line_is(line, "grant"))
        review_questions(board, id);
}

double board_rate(const struct board_session *session, bool denials)
{
    const uint64_t now = clock_wall() / NS_PER_SECOND;
    uint64_t sum = 0;

    for (size_t i = 0; i < ARRAY_SIZE(session->recent); i++)
        if (session->recent[i].second + BOARD_SECONDS > now)
            sum += denials ? session->recent[i].denials : session->recent[i].decisions;
    return (double)sum / BOARD_SECONDS;
}

void board_gauge(struct board_session *session)
{
    const uint64_t now = clock_boot();
    const uint64_t before = session->gauged ? session->gauge.cpu_us : GAUGE_NONE;
    const uint64_t elapsed = now - session->gauged;

    if (session->gauged && elapsed < NS_PER_SECOND)
        return;
    session->gauge = gauge_read(session->group ?: "");
    session->gauged = now;
    session->millicpus = before == GAUGE_NONE || session->gauge.cpu_us == GAUGE_NONE
                             ? GAUGE_NONE
                             : (session->gauge.cpu_us - before) * NS_PER_MS / elapsed;
}

void board_free(struct board *board)
{
    for (size_t i = 0; i < board->session_count; i++)
        session_free(&board->sessions[i]);
    for (size_t i = 0; i < BOARD_FEED; i++) {
        line_free(&board->all.lines[i]);
        line_free(&board->denials.lines[i]);
    }
    for (size_t i = 0; i < board->question_count; i++)
        line_free(&board->questions[i].denial);
    free(board->sessions);
    json_decref(board->index);
}
