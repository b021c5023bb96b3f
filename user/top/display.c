#include "top/display.h"

#include "audit/describe.h"
#include "audit/line.h"
#include "audit/who.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/word.h"
#include "top/screen.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#define KEYS "/ filter  v denials  a allow  d deny  c changes  s stop  Tab next pane  q quit"

enum {
    CELL_SIZE = 48,
    WAITING_ROWS_MAX = 4,
    TITLE_WIDTH = 13,
    TIME_WIDTH = sizeof("10:00:00"),
};

/* The rows of one pane that pass the filter. Nothing here is owned but the array. */
struct rows {
    struct row {
        const char *id;
        json_t *start;
        json_t *line;
        const struct grant_order *order;
    } * items;
    size_t count;
};

static void rows_free(struct rows *rows)
{
    free(rows->items);
}

const char *display_title(const json_t *start, const char *id)
{
    return who_name(start) ?: id;
}

void display_row_set(struct display_row *row, const char *id, json_t *start, json_t *line)
{
    struct display_row new = {"", json_incref(start), json_incref(line)};

    snprintf(new.id, sizeof(new.id), "%s", id);
    json_decref(row->start);
    json_decref(row->line);
    *row = new;
}

static void add_label(void *out, const char *key, const char *value)
{
    buffer_printf(out, "%s=%s\n", key, value);
}

static bool passes(const struct display *display, const struct row *row)
{
    cleanup(buffer_free) struct buffer text = {0};

    if (display->filter.size == 0)
        return true;
    buffer_printf(&text, "%s\n%s\n%s\n%s\n", row->id, display_title(row->start, ""),
                  line_text(row->start, "user"), line_text(row->start, "policy"));
    who_each_label(row->start, add_label, &text);
    if (row->line)
        describe_briefly(&text, row->line);
    return strcasestr(buffer_text(&text), display->filter.data) != NULL;
}

static void offer(const struct display *display, struct rows *rows, struct row row)
{
    struct row *added =
        passes(display, &row) ? array_push(&rows->items, &rows->count, sizeof(row)) : NULL;

    if (added)
        *added = row;
}

static struct row row_of(const struct board_line *line, const struct grant_order *order)
{
    return (struct row){line_text(line->line, "session"), line->start, line->line, order};
}

/* Sessions and decisions have the newest first, and questions the oldest. */
static void list(const struct display *display, const struct board *board, enum pane pane,
                 struct rows *rows)
{
    const struct board_feed *feed = display->denials_only ? &board->denials : &board->all;

    for (size_t i = board->session_count; pane == PANE_SESSIONS && i-- > 0;)
        offer(display, rows,
              (struct row){board->sessions[i].id, board->sessions[i].start, NULL, NULL});
    for (size_t i = 0; pane == PANE_WAITING && i < board->question_count; i++)
        if (!board->questions[i].declined)
            offer(display, rows, row_of(&board->questions[i].denial, &board->questions[i].order));
    for (size_t i = feed->added; pane == PANE_FEED && i > 0 && feed->added - i < BOARD_FEED; i--)
        offer(display, rows, row_of(&feed->lines[(i - 1) % BOARD_FEED], NULL));
}

static bool is_selected(const struct display *display, const struct row *row)
{
    return row->line == display->selected.line && strcmp(row->id, display->selected.id) == 0;
}

/* The selection stays with its row while others come and go. Returns the first row to show. */
static size_t scroll(struct display *display, enum pane pane, const struct rows *rows,
                     size_t height)
{
    size_t *first = &display->first[pane];
    size_t place = 0;

    if (pane != display->focus)
        return *first = 0;
    while (place < rows->count && !is_selected(display, &rows->items[place]))
        place++;
    place = place == rows->count ? 0 : (size_t)MAX((long)place + display->move, 0);
    display->move = 0;
    if (rows->count == 0) {
        display_row_set(&display->selected, "", NULL, NULL);
        return *first = 0;
    }
    place = MIN(place, rows->count - 1);
    display_row_set(&display->selected, rows->items[place].id, rows->items[place].start,
                    rows->items[place].line);
    return *first = MIN(place, MAX(*first + height, place + 1) - height);
}

/* In at most four characters, such as 512K or 1.5G. */
static void add_size(struct buffer *out, uint64_t bytes)
{
    const char *unit = "KMGTP";
    double amount = (double)bytes / 1024;

    for (; amount >= 999.5 && unit[1]; unit++)
        amount /= 1024;
    buffer_printf(out, amount < 9.95 ? "%.1f%c" : "%.0f%c", amount, *unit);
}

static void add_count(struct buffer *out, uint64_t count)
{
    buffer_printf(out, "%" PRIu64, count);
}

static void add_percent(struct buffer *out, uint64_t millicpus)
{
    add_count(out, (millicpus + 5) / 10);
}

static void add_use(struct buffer *out, void (*add)(struct buffer *out, uint64_t amount),
                    uint64_t used, uint64_t limit)
{
    if (used == GAUGE_NONE)
        buffer_puts(out, "-");
    else
        add(out, used);
    if (limit == GAUGE_NONE)
        return;
    buffer_puts(out, "/");
    add(out, limit);
}

static void add_age(struct buffer *out, const struct board_session *session)
{
    const uint64_t now = clock_wall();
    const uint64_t seconds = now > session->began ? (now - session->began) / NS_PER_SECOND : 0;

    if (seconds < 120)
        buffer_printf(out, "%" PRIu64 "s", seconds);
    else if (seconds < 7200)
        buffer_printf(out, "%" PRIu64 "m", seconds / 60);
    else
        buffer_printf(out, "%" PRIu64 "h", seconds / 3600);
    if (session->time_limit)
        buffer_printf(out, "/%s", session->time_limit);
}

static void add_rate(struct buffer *out, double rate)
{
    buffer_printf(out, rate > 0 && rate < 10 ? "%.1f" : "%.0f", rate);
}

enum column {
    COLUMN_SESSION,
    COLUMN_USER,
    COLUMN_POLICY,
    COLUMN_AGE,
    COLUMN_CPU,
    COLUMN_MEMORY,
    COLUMN_PROCESSES,
    COLUMN_DECISIONS,
    COLUMN_DENIALS,
    COLUMN_WHAT, /* shows on a terminal that is wider than 80 columns */
    COLUMN_COUNT,
};

static const struct {
    const char *heading;
    int width; /* as for screen_put() */
} columns[COLUMN_COUNT] = {
    {"SESSION", 13}, {"USER", 7},   {"POLICY", 10}, {"AGE", -7},    {"CPU%", -7},
    {"MEMORY", -9},  {"PROCS", -8}, {"DEC/s", -5},  {"DENY/s", -6}, {" COMMAND", INT_MAX},
};

static void put_cells(int y, enum style style, const struct buffer *cells)
{
    screen_put(y, 0, INT_MAX, style, "");
    for (int i = 0, x = 0; i < COLUMN_COUNT; i++) {
        screen_put(y, x, columns[i].width, style,
                   cells ? buffer_text(&cells[i]) : columns[i].heading);
        x += i < COLUMN_WHAT ? abs(columns[i].width) + 1 : 0;
    }
}

static void draw_session(int y, struct board_session *session, bool selected)
{
    const struct gauge *gauge = &session->gauge;
    const json_t *start = session->start;
    struct buffer cells[COLUMN_COUNT] = {0};

    board_gauge(session);
    buffer_puts(&cells[COLUMN_SESSION], display_title(start, session->id));
    buffer_puts(&cells[COLUMN_USER], line_text(start, "user"));
    buffer_printf(&cells[COLUMN_POLICY], "%s%s",
                  strcmp(line_text(start, "mode"), "audit") == 0 ? "AUDIT " : "",
                  line_text(start, "policy"));
    add_age(&cells[COLUMN_AGE], session);
    add_use(&cells[COLUMN_CPU], add_percent, session->millicpus, gauge->millicpus_max);
    add_use(&cells[COLUMN_MEMORY], add_size, gauge->memory, gauge->memory_max);
    add_use(&cells[COLUMN_PROCESSES], add_count, gauge->processes, gauge->processes_max);
    add_rate(&cells[COLUMN_DECISIONS], board_rate(session, false));
    add_rate(&cells[COLUMN_DENIALS], board_rate(session, true));
    if (*line_text(start, "image"))
        buffer_printf(&cells[COLUMN_WHAT], " (%s)", line_text(start, "image"));
    describe_words(&cells[COLUMN_WHAT], json_object_get(start, "command"));
    put_cells(y,
              selected                        ? STYLE_SELECTED
              : board_rate(session, true) > 0 ? STYLE_DENIED
                                              : STYLE_PLAIN,
              cells);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        buffer_free(&cells[i]);
}

static void draw_line(int y, const struct row *row, bool selected)
{
    cleanup(buffer_free) struct buffer text = {0};
    const char *time = strchr(line_text(row->line, "time"), 'T');
    const enum style style = selected                                               ? STYLE_SELECTED
                             : row->order                                           ? STYLE_WAITING
                             : strcmp(line_text(row->line, "verdict"), "deny") == 0 ? STYLE_DENIED
                                                                                    : STYLE_PLAIN;

    if (row->order) {
        word_add(&text, row->order->text);
        buffer_puts(&text, *line_text(row->line, "program") ? " for " : "");
        buffer_puts(&text, line_text(row->line, "program"));
    } else {
        describe_briefly(&text, row->line);
    }
    screen_put(y, 0, INT_MAX, style, "");
    screen_put(y, 0, TIME_WIDTH - 1, style, time ? time + 1 : "");
    screen_put(y, TIME_WIDTH, TITLE_WIDTH, style, display_title(row->start, row->id));
    screen_put(y, TIME_WIDTH + TITLE_WIDTH + 1, INT_MAX, style, buffer_text(&text));
}

static void draw_rows(struct display *display, struct board *board, enum pane pane,
                      const struct rows *rows, int y, int height)
{
    size_t next = scroll(display, pane, rows, (size_t)MAX(height, 1));

    for (const int end = y + height; y < end && next < rows->count; y++) {
        const struct row *row = &rows->items[next++];
        const bool selected = pane == display->focus && is_selected(display, row);

        if (row->line)
            draw_line(y, row, selected);
        else
            draw_session(y, board_find(board, row->id), selected);
    }
}

static void draw_title(const struct display *display, size_t shown, size_t sessions)
{
    cleanup(buffer_free) struct buffer text = {0};

    buffer_puts(&text, "cordon top: ");
    if (display->filter.size > 0)
        buffer_printf(&text, "%zu of ", shown);
    buffer_printf(&text, "%zu session%s", sessions, sessions == 1 ? "" : "s");
    if (display->filter.size > 0)
        buffer_printf(&text, ", with \"%s\"", display->filter.data);
    screen_put(0, 0, INT_MAX, STYLE_HEADING, buffer_text(&text));
}

void display_draw(struct display *display, struct board *board)
{
    cleanup(rows_free) struct rows sessions = {0};
    cleanup(rows_free) struct rows waiting = {0};
    cleanup(rows_free) struct rows feed = {0};
    char heading[CELL_SIZE];

    list(display, board, PANE_SESSIONS, &sessions);
    list(display, board, PANE_WAITING, &waiting);
    list(display, board, PANE_FEED, &feed);
    if (display->focus == PANE_WAITING && waiting.count == 0)
        display->focus = PANE_SESSIONS;

    const int last = screen_rows() - 1;
    const int session_rows = (int)MIN(MAX(sessions.count, 1), (size_t)MAX(last * 2 / 5, 1));
    const int waiting_rows = (int)MIN(waiting.count, WAITING_ROWS_MAX);
    int y = 2 + session_rows + 1;

    screen_clear();
    draw_title(display, sessions.count, board->session_count);
    put_cells(1, STYLE_HEADING, NULL);
    draw_rows(display, board, PANE_SESSIONS, &sessions, 2, session_rows);
    if (waiting_rows > 0) {
        snprintf(heading, sizeof(heading), "WAITING FOR APPROVAL: %zu", waiting.count);
        screen_put(y, 0, INT_MAX, STYLE_HEADING, heading);
        draw_rows(display, board, PANE_WAITING, &waiting, y + 1, waiting_rows);
        y += waiting_rows + 2;
    }
    screen_put(y, 0, INT_MAX, STYLE_HEADING,
               display->denials_only ? "DENIALS (UTC)" : "DECISIONS (UTC)");
    draw_rows(display, board, PANE_FEED, &feed, y + 1, last - y - 1);
    screen_put(last, 0, INT_MAX, STYLE_SELECTED,
               display->footer.size ? display->footer.data : KEYS);
    screen_show();
}

void display_next_pane(struct display *display, const struct board *board)
{
    cleanup(rows_free) struct rows waiting = {0};

    list(display, board, PANE_WAITING, &waiting);
    display->focus = (display->focus + 1) % PANE_COUNT;
    if (display->focus == PANE_WAITING && waiting.count == 0)
        display->focus = PANE_FEED;
    display_row_set(&display->selected, "", NULL, NULL);
}

void display_free(struct display *display)
{
    buffer_free(&display->filter);
    buffer_free(&display->footer);
    display_row_set(&display->selected, "", NULL, NULL);
}
