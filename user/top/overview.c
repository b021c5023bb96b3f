#include "top/overview.h"

#include "audit/describe.h"
#include "audit/line.h"
#include "audit/reader.h"
#include "audit/summary.h"
#include "audit/who.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/ranking.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "base/word.h"
#include "policy/quantity.h"

#include <inttypes.h>
#include <string.h>

enum {
    HEADING_WIDTH = 13,
    SECTION_LINES = 3,
    CALLS_SHOWN = 5,
};

enum topic {
    TOPIC_PROGRAMS,
    TOPIC_REACHED,
    TOPIC_DENIED,
    TOPIC_UNENFORCED,
    TOPIC_CREDENTIALS,
    TOPIC_GRANTS,
    TOPIC_COUNT,
};

static const char *const headings[TOPIC_COUNT] = {"programs",    "reached",     "denied",
                                                  "let through", "credentials", "rules"};

struct overview {
    struct ranking topics[TOPIC_COUNT];
    json_t *calls; /* the latest, each as its latest line */
    uint64_t call_count;
    uint64_t lost;
    uint64_t damaged;
};

static void overview_free(struct overview *overview)
{
    for (size_t i = 0; i < TOPIC_COUNT; i++)
        ranking_free(&overview->topics[i]);
    json_decref(overview->calls);
}

static bool has(const json_t *line, const char *key, const char *value)
{
    return strcmp(line_text(line, key), value) == 0;
}

static void note_call(struct overview *overview, json_t *line)
{
    if (has(line, "action", "start")) {
        overview->call_count++;
        json_array_append(overview->calls, line);
        if (json_array_size(overview->calls) > CALLS_SHOWN)
            json_array_remove(overview->calls, 0);
    }
    for (size_t i = json_array_size(overview->calls); i-- > 0;)
        if (has(json_array_get(overview->calls, i), "call", line_text(line, "call"))) {
            json_array_set(overview->calls, i, line);
            break;
        }
}

/* What a decision was about, in a word or two. */
static void add_object(struct buffer *out, const json_t *line, bool denied)
{
    const char *host =
        *line_text(line, "host") ? line_text(line, "host") : line_text(line, "address");
    const char *path = line_text(line, "path");

    if (line_is(line, "http") && denied)
        buffer_printf(out, "%s %s%s", line_text(line, "method"), host, path);
    else if (line_is(line, "credential"))
        buffer_printf(out, "%s %s", line_text(line, "name"), line_text(line, "action"));
    else if (line_is(line, "grant"))
        buffer_printf(out, "%s %s", line_text(line, "action"), line_text(line, "rule"));
    else if (*host)
        word_add_endpoint(out, host, (unsigned)json_integer_value(json_object_get(line, "port")));
    else
        word_add_short(out, line_is(line, "exec") && !denied ? basename(path)
                            : *path                          ? path
                                                             : line_text(line, "reason"));
}

/* TOPIC_COUNT for a line that is of no interest here. */
static enum topic topic_of(const json_t *line)
{
    if (has(line, "verdict", "deny"))
        return line_is_unenforced(line) ? TOPIC_UNENFORCED : TOPIC_DENIED;
    if (line_is(line, "exec"))
        return TOPIC_PROGRAMS;
    if (line_is(line, "connect") && has(line, "verdict", "allow"))
        return has(line, "reason", "own-loopback") || has(line, "reason", "unreachable")
                   ? TOPIC_COUNT
                   : TOPIC_REACHED;
    return line_is(line, "credential") ? TOPIC_CREDENTIALS
           : line_is(line, "grant")    ? TOPIC_GRANTS
                                       : TOPIC_COUNT;
}

static int take_line(void *context, const struct reader_line *line, struct error *err)
{
    cleanup(buffer_free) struct buffer object = {0};
    struct overview *overview = context;
    const json_int_t folded = json_integer_value(json_object_get(line->object, "count"));
    const uint64_t count = folded > 0 ? (uint64_t)folded : 1;
    const enum topic topic = topic_of(line->object);

    overview->damaged += !line->object;
    overview->lost += line_is(line->object, "lost") ? count : 0;
    if (line_is(line->object, "call"))
        note_call(overview, line->object);
    if (topic == TOPIC_COUNT)
        return 0;
    add_object(&object, line->object, topic == TOPIC_DENIED || topic == TOPIC_UNENFORCED);
    ranking_add(&overview->topics[topic], count, RANKING_CELLS("what", buffer_text(&object)));
    return object.failed ? error_memory(err) : 0;
}

/* Cuts a text that is longer than `width` bytes. */
static void add_cut(struct buffer *out, const char *text, size_t width)
{
    cleanup(buffer_free) struct buffer printable = {0};

    text_add_printable(&printable, text);

    size_t size = printable.size <= width ? printable.size : width - strlen("...");
    while (size < printable.size && (printable.data[size] & 0xc0) == 0x80)
        size--;
    buffer_add(out, buffer_text(&printable), size);
    buffer_puts(out, size < printable.size ? "..." : "");
}

static void add_row(struct buffer *out, size_t width, const char *heading, const char *text)
{
    buffer_printf(out, "%-*s", HEADING_WIDTH, heading);
    add_cut(out, text, width - HEADING_WIDTH);
    buffer_puts(out, "\n");
}

void overview_add_section(struct buffer *out, size_t width, const char *heading,
                          const struct strings *items, size_t count)
{
    const size_t room = width - HEADING_WIDTH - strlen(",");
    const size_t room_for_rest = strlen(", and 1000000 more");
    size_t shown = 0;

    for (int line = 1; line <= SECTION_LINES && shown < items->count; line++) {
        cleanup(buffer_free) struct buffer text = {0};

        for (; shown < items->count; shown++) {
            cleanup(buffer_free) struct buffer item = {0};
            const size_t left =
                room - (line == SECTION_LINES && shown + 1 < count ? room_for_rest : 0);

            add_cut(&item, items->items[shown], left);
            if (text.size > 0 && text.size + strlen(", ") + item.size > left)
                break;
            buffer_printf(&text, "%s%s", text.size > 0 ? ", " : "", buffer_text(&item));
        }
        if (shown < count && (line == SECTION_LINES || shown == items->count))
            buffer_printf(&text, ", and %zu more", count - shown);
        else if (shown < count)
            buffer_puts(&text, ",");
        buffer_printf(out, "%-*s%s\n", HEADING_WIDTH, line == 1 ? heading : "", buffer_text(&text));
    }
}

static void add_topic(struct buffer *out, size_t width, enum topic topic,
                      const struct ranking *ranking)
{
    cleanup(json_decrefp) json_t *ranked = ranking_json(ranking);
    cleanup(strings_free) struct strings items = {0};
    const json_t *rows = json_object_get(ranked, "rows");

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const json_int_t count = json_integer_value(json_object_get(row, "count"));

        out->failed |= (count > 1 ? strings_addf(&items, "%s (%" JSON_INTEGER_FORMAT ")",
                                                 line_text(row, "what"), count)
                                  : strings_add(&items, line_text(row, "what"))) < 0;
    }
    out->failed |= !ranked;
    if (items.count == 0 && (topic == TOPIC_REACHED || topic == TOPIC_DENIED))
        add_row(out, width, headings[topic], "nothing");
    overview_add_section(out, width, headings[topic], &items, json_object_size(ranking->rows));
}

static void add_calls(struct buffer *out, size_t width, const struct overview *overview)
{
    const size_t shown = json_array_size(overview->calls);
    char text[64];

    snprintf(text, sizeof(text), "%" PRIu64 "%s", overview->call_count,
             shown < overview->call_count ? ", of which the last:" : ":");
    if (shown > 0)
        add_row(out, width, "calls", text);
    for (size_t i = 0; i < shown; i++) {
        cleanup(buffer_free) struct buffer row = {0};
        const json_t *call = json_array_get(overview->calls, i);

        buffer_printf(&row, "%-10s",
                      *line_text(call, "outcome") ? line_text(call, "outcome") : "unfinished");
        buffer_printf(&row, " %s", line_text(call, "tool"));
        describe_words(&row, json_object_get(call, "argv"));
        buffer_printf(&row, "%s%s", *line_text(call, "command") ? " " : "",
                      line_text(call, "command"));
        buffer_printf(&row, "%s%s", *line_text(call, "path") ? " " : "", line_text(call, "path"));
        add_row(out, width, "", buffer_text(&row));
    }
}

static void add_label(void *labels, const char *key, const char *value)
{
    strings_addf(labels, "%s=%s", key, value);
}

static void add_life(struct buffer *text, const struct summary *summary)
{
    const json_t *status = json_object_get(summary->last, "status");
    const bool ended = line_is(summary->last, "session.end");
    char duration[QUANTITY_TEXT_SIZE];
    uint64_t began = 0;
    uint64_t last = clock_wall();

    timestamp_parse(line_text(summary->start, "time"), &began);
    if (ended || !summary->live)
        timestamp_parse(line_text(summary->last, "time"), &last);

    const uint64_t took = last > began ? last - began : 0;
    buffer_printf(text, "%s", summary_state(summary));
    if (ended)
        buffer_printf(text, " (%s", line_text(summary->last, "reason"));
    if (ended && status)
        buffer_printf(text, " %" JSON_INTEGER_FORMAT, json_integer_value(status));
    buffer_printf(text, "%s, %s from %.19sZ", ended ? ")" : "",
                  quantity_format_duration(
                      took - took % (took < NS_PER_SECOND ? NS_PER_MS : NS_PER_SECOND), duration),
                  line_text(summary->start, "time"));
}

static void add_head(struct buffer *out, size_t width, const struct summary *summary)
{
    const json_t *start = summary->start;
    cleanup(buffer_free) struct buffer who = {0};
    cleanup(buffer_free) struct buffer life = {0};
    cleanup(buffer_free) struct buffer command = {0};
    cleanup(strings_free) struct strings labels = {0};

    buffer_printf(&who, "%s%s%s, of %s, under %s%s", summary->id, who_name(start) ? " " : "",
                  who_name(start) ?: "", line_text(start, "user"), line_text(start, "policy"),
                  has(start, "mode", "audit") ? " in AUDIT mode" : "");
    add_row(out, width, "session", buffer_text(&who));
    add_life(&life, summary);
    add_row(out, width, "state", buffer_text(&life));
    who_each_label(start, add_label, &labels);
    overview_add_section(out, width, "labels", &labels, labels.count);
    describe_words(&command, json_object_get(start, "command"));
    if (command.size > 0)
        add_row(out, width, "command", command.data + 1);
    if (*line_text(start, "image"))
        add_row(out, width, "image", line_text(start, "image"));
    if (*line_text(start, "workspace"))
        add_row(out, width, "workspace", line_text(start, "workspace"));
}

int overview_add(const struct places *places, const char *id, size_t width, struct buffer *out,
                 struct error *err)
{
    cleanup(summary_free) struct summary summary = {0};
    cleanup(overview_free) struct overview overview = {.calls = json_array()};
    cleanup_close int kept =
        summary_read(places, id, &summary, err) ?: store_open_kept(places, id, err);
    const int rc = kept < 0 ? kept : reader_each(kept, &(off_t){0}, take_line, &overview, err);

    if (rc < 0)
        return rc;
    add_head(out, width, &summary);
    add_calls(out, width, &overview);
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
        add_topic(out, width, topic, &overview.topics[topic]);
    if (overview.lost + overview.damaged > 0)
        buffer_printf(out, "%-*s%" PRIu64 " events were lost, and %" PRIu64 " lines are damaged\n",
                      HEADING_WIDTH, "not counted", overview.lost, overview.damaged);
    return out->failed ? error_memory(err) : overview.damaged > 0;
}
