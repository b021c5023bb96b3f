/* libyaml writes no comments, so the layout is made here. Each value is a JSON string. */
#include "learn/draft.h"

#include "audit/line.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/text_json.h"

#include <inttypes.h>
#include <string.h>

enum {
    COMMENT_COLUMN = 36,
    COMMENT_WORD_MAX = 200,
};

/* YAML ends a comment at more characters than a newline, so only printable ASCII goes in. */
static void add_comment_text(struct buffer *out, const char *text)
{
    for (size_t i = 0; text[i] && i < COMMENT_WORD_MAX; i++) {
        const unsigned char byte = (unsigned char)text[i];

        buffer_printf(out, byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
    }
}

static void add_value(struct buffer *out, const char *text)
{
    json_t *value = text_json(text);
    cleanup_free char *quoted = json_dumps(value, JSON_ENCODE_ANY);

    json_decref(value);
    out->failed |= !quoted;
    text_add_printable(out, quoted ?: "");
}

static void add_requests(struct buffer *out, const struct need *need)
{
    buffer_puts(out, "{to: ");
    add_value(out, need->text);
    for (size_t i = 0; i < need->requests.count; i++) {
        buffer_puts(out, i ? ", " : ", requests: [");
        add_value(out, need->requests.items[i]);
    }
    buffer_puts(out, "]}");
}

static void add_use(struct buffer *out, const struct need *need)
{
    if (need->count)
        buffer_printf(out, "%" PRIu64 " time%s", need->count, need->count == 1 ? "" : "s");
    else
        buffer_puts(out, "ran as an interpreter");
    for (size_t i = 0; i < need->users.count; i++) {
        buffer_puts(out, i ? ", " : " by ");
        add_comment_text(out, need->users.items[i]);
    }
    buffer_printf(out, "%s%s%s\n", need->more_users ? " and others" : "", need->why ? "; " : "",
                  need->why ?: "");
}

static void add_need(struct buffer *out, const struct need *need)
{
    const size_t start = out->size;

    if (need->kind == NEED_REMARK) {
        buffer_puts(out, "#   ");
        add_comment_text(out, need->text);
        buffer_puts(out, ": ");
    } else {
        buffer_puts(out, need->kind == NEED_PRESET ? "  - " : "    - ");
        if (need->kind == NEED_LISTEN)
            buffer_puts(out, need->text);
        else if (need->kind == NEED_REQUESTS)
            add_requests(out, need);
        else
            add_value(out, need->text);

        const int width = (int)(out->size - start);
        buffer_printf(out, "%*s  # ", width < COMMENT_COLUMN ? COMMENT_COLUMN - width : 0, "");
    }
    add_use(out, need);
}

static int compare_needs(const void *a, const void *b)
{
    return strcmp((*(struct need *const *)a)->text, (*(struct need *const *)b)->text);
}

/* Returns whether there were any; the heading is written only then. */
static bool add_section(struct buffer *out, struct need *const *sorted, enum need_kind kind,
                        const char *heading)
{
    bool any = false;

    for (; *sorted; sorted++) {
        if (!need_is(*sorted, kind))
            continue;
        buffer_puts(out, any ? "" : heading);
        add_need(out, *sorted);
        any = true;
    }
    return any;
}

static void add_head(struct buffer *out, const struct observed *observed,
                     const struct strings *includes)
{
    buffer_printf(out, "# What session %s %s. The session chose these names: read each rule.\n",
                  line_text(observed->start, "session"),
                  observed->denials_only ? "was, or would have been, denied" : "used");
    if (observed->lost)
        buffer_printf(out, "# INCOMPLETE: %" PRIu64 " events were lost.\n", observed->lost);
    buffer_puts(out, "version: 1\n");
    for (size_t i = 0; i < includes->count; i++) {
        buffer_puts(out, i ? "  - " : "mode: enforce\n\ninclude:\n  - ");
        add_value(out, includes->items[i]);
        buffer_puts(out, "\n");
    }
}

int draft_write(const struct observed *observed, const struct strings *includes, struct buffer *out,
                struct error *err)
{
    cleanup_free struct need **sorted = calloc(observed->count + 1, sizeof(struct need *));

    if (!sorted)
        return error_memory(err);
    for (size_t i = 0; i < observed->count; i++)
        sorted[i] = observed->needs[i];
    qsort(sorted, observed->count, sizeof(struct need *), compare_needs);

    add_head(out, observed, includes);
    add_section(out, sorted, NEED_PRESET, includes->count ? "" : "\ninclude:\n");

    const char *const allow = "\nnetwork:\n  allow:\n";
    bool opened = add_section(out, sorted, NEED_DESTINATION, allow);
    opened |= add_section(out, sorted, NEED_REQUESTS, opened ? "" : allow);
    add_section(out, sorted, NEED_LISTEN, opened ? "  listen:\n" : "\nnetwork:\n  listen:\n");
    add_section(out, sorted, NEED_PROGRAM, "\nexec:\n  allow:\n");
    add_section(out, sorted, NEED_REMARK, "\n# Left out, and so still denied:\n");
    return out->failed ? error_memory(err) : 0;
}
