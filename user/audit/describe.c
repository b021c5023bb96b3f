#include "audit/describe.h"

#include "audit/line.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/word.h"

#include <string.h>

enum {
    FIELDS_MAX = 11,
    TYPE_WIDTH = 13,
    KIND_WIDTH = 19, /* of the type and the verdict together */
};

/* After the time, session, type and verdict: the `subject` fields bare, then the `named` ones as
 * KEY=VALUE. A type without a row shows only the common fields. */
static const struct layout {
    const char *type;
    const char *subject[FIELDS_MAX];
    const char *named[FIELDS_MAX];
} layouts[] = {
    {"session.start",
     {"command"},
     {"name", "policy", "mode", "engine", "user", "workspace", "parent", "cgroup", "unhonoured",
      "restart_of", "gap_ms"}},
    {"session.resume", {NULL}, {"message"}},
    {"session.end", {NULL}, {"status", "message"}},
    {"connect", {"protocol", "address", "path"}, {"host"}},
    {"dns", {"query", "host", "addresses"}, {NULL}},
    {"exec", {"path"}, {"argv"}},
    {"file", {"path"}, {NULL}},
    {"credential", {"action", "name"}, {"expires", "message"}},
    {"http", {"method", "host", "path"}, {"status", "name"}},
    {"grant", {"action"}, {"user", "expires", "message"}},
    {"call", {"action", "tool", "command", "path"}, {"argv", "outcome", "status", "duration_ms"}},
    {"limit", {"name"}, {"message"}},
    {"seal", {NULL}, {"seq", "hash", "key"}},
};

static const char *const common[FIELDS_MAX] = {"enforced", "reason", "rule", "program",
                                               "pid",      "call",   "count"};
static const char *const identity[FIELDS_MAX] = {"namespace", "pod", "container", "image"};

void describe_words(struct buffer *out, const json_t *words)
{
    for (size_t i = 0; i < json_array_size(words); i++) {
        buffer_puts(out, " ");
        word_add(out, json_string_value(json_array_get(words, i)) ?: "");
    }
}

static void add_value(struct buffer *out, const json_t *value)
{
    if (json_is_array(value)) {
        buffer_puts(out, "(");
        describe_words(out, value);
        buffer_puts(out, " )");
    } else if (json_is_boolean(value)) {
        buffer_puts(out, json_is_true(value) ? "true" : "false");
    } else if (json_is_integer(value)) {
        buffer_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else {
        word_add(out, json_string_value(value) ?: "");
    }
}

static void add_subject(struct buffer *out, const json_t *line, const char *key)
{
    const json_t *value = json_object_get(line, key);

    if (!json_is_string(value)) {
        describe_words(out, value);
        return;
    }
    buffer_puts(out, " ");
    if (strcmp(key, "address") == 0)
        word_add_endpoint(out, json_string_value(value),
                          (unsigned)json_integer_value(json_object_get(line, "port")));
    else
        add_value(out, value);
}

static void add_named(struct buffer *out, const json_t *line, const char *const keys[FIELDS_MAX])
{
    for (size_t i = 0; i < FIELDS_MAX && keys[i]; i++) {
        const json_t *value = json_object_get(line, keys[i]);
        if (value) {
            buffer_printf(out, " %s=", keys[i]);
            add_value(out, value);
        }
    }
}

/* As a parameter of the terminal's SGR sequence. */
static const char *colour_of(const json_t *line)
{
    const char *verdict = line_text(line, "verdict");

    if (strcmp(verdict, "deny") == 0)
        return line_is_unenforced(line) ? "33" : "1;31";
    if (strcmp(verdict, "allow") == 0)
        return "32";
    return line_is(line, "lost") ? "1;35" : "36";
}

static void add_painted(struct buffer *out, const char *text, const char *colour)
{
    if (colour)
        buffer_printf(out, "\033[%sm", colour);
    text_add_printable(out, text);
    if (colour)
        buffer_puts(out, "\033[0m");
}

static void add_head(struct buffer *out, const json_t *line, bool coloured)
{
    char when[64];
    char kind[64];
    char column[64];

    snprintf(when, sizeof(when), "%.23sZ %-12s ", line_text(line, "time"),
             line_text(line, "session"));
    snprintf(kind, sizeof(kind), "%-*s %s", TYPE_WIDTH, line_text(line, "type"),
             line_text(line, "verdict"));
    snprintf(column, sizeof(column), "%-*s", KIND_WIDTH, kind);
    add_painted(out, when, coloured ? "2" : NULL);
    add_painted(out, column, coloured ? colour_of(line) : NULL);
}

static void add_own_fields(struct buffer *out, const json_t *line)
{
    for (const struct layout *layout = layouts; layout < layouts + ARRAY_SIZE(layouts); layout++) {
        if (!line_is(line, layout->type))
            continue;
        for (size_t i = 0; i < FIELDS_MAX && layout->subject[i]; i++)
            add_subject(out, line, layout->subject[i]);
        add_named(out, line, layout->named);
    }
    add_named(out, line, common);
}

static void add_details(struct buffer *out, const json_t *line)
{
    add_own_fields(out, line);
    add_named(out, line, identity);
    buffer_puts(out, "\n");
}

void describe_line(struct buffer *out, const json_t *line)
{
    add_head(out, line, false);
    add_details(out, line);
}

void describe_briefly(struct buffer *out, const json_t *line)
{
    const char *verdict = line_text(line, "verdict");

    text_add_printable(out, verdict);
    buffer_puts(out, *verdict ? " " : "");
    text_add_printable(out, line_text(line, "type"));
    add_own_fields(out, line);
}

void describe_line_coloured(struct buffer *out, const json_t *line)
{
    add_head(out, line, true);
    add_details(out, line);
}
