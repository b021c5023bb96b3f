#include "audit/filter.h"

#include "audit/line.h"
#include "base/cleanup.h"
#include "base/timestamp.h"

#include <string.h>
#include <strings.h>

static const char *const types[] = {
    "connect", "dns",  "exec", "file",    "credential",    "http",           "grant",       "limit",
    "lost",    "call", "seal", "session", "session.start", "session.resume", "session.end", NULL,
};
static const char *const verdicts[] = {"allow", "deny", NULL};

static int refuse(const char *word, const char *const *names, struct error *err)
{
    cleanup(buffer_free) struct buffer known = {0};

    for (const char *const *name = names; *name; name++)
        buffer_printf(&known, "%s%s", name == names ? "" : name[1] ? ", " : " or ", *name);
    return error_set(err, EINVAL, "\"%.40s\" is unknown: use %s", word, buffer_text(&known));
}

static int add_names(uint32_t *set, const char *const *names, const char *list, struct error *err)
{
    cleanup_free char *words = strdup(list);
    char *rest = NULL;

    if (!words)
        return error_memory(err);
    const char *word = strtok_r(words, ", ", &rest);
    if (!word)
        return refuse(list, names, err);
    for (; word; word = strtok_r(NULL, ", ", &rest)) {
        size_t i = 0;
        while (names[i] && strcasecmp(names[i], word) != 0)
            i++;
        if (!names[i])
            return refuse(word, names, err);
        *set |= UINT32_C(1) << i;
    }
    return 0;
}

int filter_add_types(struct filter *filter, const char *list, struct error *err)
{
    return add_names(&filter->types, types, list, err);
}

int filter_add_verdicts(struct filter *filter, const char *list, struct error *err)
{
    return add_names(&filter->verdicts, verdicts, list, err);
}

/* A name also stands for its family: "session" for "session.end". */
static bool is_in(uint32_t set, const char *const *names, const char *value)
{
    for (size_t i = 0; set && names[i]; i++) {
        const size_t size = strlen(names[i]);
        if (set >> i & 1 && strncmp(value, names[i], size) == 0 &&
            (value[size] == '\0' || value[size] == '.'))
            return true;
    }
    return set == 0;
}

static bool is_in_time(const struct filter *filter, const char *text)
{
    uint64_t time;

    if (!filter->since && !filter->until)
        return true;
    return timestamp_parse(text, &time) == 0 && time >= filter->since &&
           (!filter->until || time < filter->until);
}

static bool passes(const struct filter *filter, const char *type, const char *verdict,
                   const char *time)
{
    return is_in(filter->types, types, type) && is_in(filter->verdicts, verdicts, verdict) &&
           is_in_time(filter, time);
}

bool filter_passes_head(const struct filter *filter, const struct line_head *head)
{
    return passes(filter, head->type, head->verdict, head->time);
}

bool filter_passes(const struct filter *filter, const json_t *line)
{
    return passes(filter, line_text(line, "type"), line_text(line, "verdict"),
                  line_text(line, "time"));
}
