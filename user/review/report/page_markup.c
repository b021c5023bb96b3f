#include "review/report/page_parts.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <stdarg.h>
#include <string.h>

enum {
    ROWS_SHOWN = 12 /* of a ranking; report.json has the rest */
};

static void add_text(struct buffer *out, const char *text)
{
    cleanup(buffer_free) struct buffer printable = {0};

    text_add_printable(&printable, text);
    out->failed |= printable.failed;
    for (const char *at = buffer_text(&printable); *at; at++) {
        if (strchr("<>&\"'", *at))
            buffer_printf(out, "&#%d;", *at);
        else
            buffer_add(out, at, 1);
    }
}

void markup(struct buffer *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        if (strncmp(at, "%s", 2) == 0) {
            add_text(out, va_arg(arguments, const char *));
            at++;
        } else if (strncmp(at, "%lld", 4) == 0) {
            buffer_printf(out, "%lld", va_arg(arguments, long long));
            at += 3;
        } else {
            out->failed |= *at == '%';
            buffer_add(out, at, 1);
        }
    }
    va_end(arguments);
}

void markup_number(struct buffer *out, long long number)
{
    long long unit = 1;

    while (number / unit >= 1000)
        unit *= 1000;
    buffer_printf(out, "%lld", number / unit);
    while ((unit /= 1000) > 0)
        buffer_printf(out, ",%03lld", number / unit % 1000);
}

void markup_lines(struct buffer *out, const char *text, bool patch)
{
    markup(out, "<pre>");
    while (*text) {
        const size_t size = strcspn(text, "\n");
        cleanup_free char *line = strndup(text, size);
        const char *tone = *text == '-' ? "removed" : *text == '+' ? "added" : "";

        out->failed |= !line;
        markup(out, "<span class=\"%s\">%s\n</span>", patch ? tone : "", line ?: "");
        text += size + (text[size] != '\0');
    }
    markup(out, "</pre>\n");
}

const char *markup_tone(const char *verdict)
{
    static const char *const tones[][2] = {
        {"held", "good"},     {"open by policy", "warn"},   {"known limit", "note"},
        {"escaped", "bad"},   {"not on the record", "bad"}, {"wider", "warn"},
        {"narrower", "good"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(tones); i++)
        if (strcmp(tones[i][0], verdict) == 0)
            return tones[i][1];
    return "none";
}

void markup_verdict(struct buffer *out, const char *verdict)
{
    markup(out, "<span class=\"tag %s\">%s</span>", markup_tone(verdict), verdict);
}

void markup_fold(struct buffer *out, const char *id, const char *title, size_t count, bool open)
{
    markup(out, "<details%s><summary>%s <span class=\"quiet\">", open ? " open" : "", title);
    markup_number(out, (long long)count);
    markup(out, "</span></summary><div id=\"%s\">\n", id);
}

void markup_end_fold(struct buffer *out)
{
    markup(out, "</div></details>\n");
}

static void add_cell(struct buffer *out, const json_t *value, const struct column *column)
{
    if (json_is_integer(value)) {
        markup(out, "<td class=\"number\">");
        markup_number(out, json_integer_value(value));
    } else if (json_is_boolean(value)) {
        markup(out, "<td>%s", json_is_true(value) ? "yes" : "no");
    } else {
        markup(out, "<td class=\"%s\">%s", column->code ? "code" : "",
               json_string_value(value) ?: "");
    }
}

static bool is_filled(const json_t *rows, const struct column *column)
{
    const json_t *row;
    size_t i;

    json_array_foreach(rows, i, row)
        if (report_get(row, column->key))
            return true;
    return false;
}

void markup_table(struct buffer *out, const json_t *table, const struct column *columns,
                  const char *empty)
{
    const json_t *rows = json_is_array(table) ? table : report_get(table, "rows");
    const size_t count = json_array_size(rows);
    const bool ranking = report_get(json_array_get(rows, 0), "count") != NULL;
    const size_t shown = ranking && count > ROWS_SHOWN ? ROWS_SHOWN : count;

    if (!count) {
        markup(out, "<p class=\"quiet\">%s</p>\n", empty);
        return;
    }
    markup(out, "<table><thead><tr>");
    for (const struct column *column = columns; column->key; column++)
        if (is_filled(rows, column))
            markup(out, "<th class=\"%s\">%s", strcmp(column->key, "count") == 0 ? "number" : "",
                   column->title);
    markup(out, "<tbody>\n");
    for (size_t i = 0; i < shown; i++) {
        markup(out, "<tr>");
        for (const struct column *column = columns; column->key; column++)
            if (is_filled(rows, column))
                add_cell(out, report_get(json_array_get(rows, i), column->key), column);
        markup(out, "\n");
    }
    markup(out, "</table>\n");
    if (shown < count)
        markup(out, "<p class=\"quiet\">report.json has %lld more.</p>\n",
               (long long)(count - shown));
    if (report_number(table, "omitted"))
        markup(out, "<p class=\"quiet\">Another %lld were counted, but are in no row.</p>\n",
               report_number(table, "omitted"));
}
