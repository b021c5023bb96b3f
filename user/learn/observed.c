#include "learn/observed.h"

#include "audit/line.h"
#include "audit/mask.h"
#include "audit/reader.h"
#include "base/cleanup.h"

#include <string.h>

bool need_is(const struct need *need, enum need_kind kind)
{
    return need->kind == kind && !need->dropped;
}

static struct need *add_need(struct observed *observed, enum need_kind kind, const char *text)
{
    cleanup_free struct need *need = calloc(1, sizeof(*need));
    cleanup_free char *copy = strdup(text);
    struct need **slot =
        need && copy ? array_push(&observed->needs, &observed->count, sizeof(struct need *)) : NULL;

    if (!slot)
        return NULL;
    *need = (struct need){.kind = kind, .text = take_pointer(&copy)};
    return *slot = take_pointer(&need);
}

struct need *observed_need(struct observed *observed, enum need_kind kind, const char *text)
{
    cleanup(buffer_free) struct buffer key = {0};

    buffer_printf(&key, "%d %s", kind, text);

    const json_t *place = json_object_get(observed->index, buffer_text(&key));
    if (place)
        return observed->needs[json_integer_value(place)];
    if (observed->count == OBSERVED_NEEDS_MAX) {
        observed->lost++;
        return NULL;
    }

    struct need *need = key.failed ? NULL : add_need(observed, kind, text);
    if (!need || json_object_set_new_nocheck(observed->index, key.data,
                                             json_integer((json_int_t)observed->count - 1)) < 0)
        observed->failed = true;
    return need;
}

static void add_user(struct observed *observed, struct need *need, const char *name)
{
    if (!*name || strings_contain(&need->users, name))
        return;
    if (need->users.count == NEED_USERS_MAX)
        need->more_users = true;
    else if (strings_add(&need->users, name) < 0)
        observed->failed = true;
}

static uint64_t count_of(const json_t *line)
{
    const json_int_t count = json_integer_value(json_object_get(line, "count"));

    return count > 0 ? (uint64_t)count : 1;
}

struct need *observed_note(struct observed *observed, enum need_kind kind, const char *text,
                           const json_t *line)
{
    struct need *need = observed_need(observed, kind, text);

    if (need) {
        need->count += count_of(line);
        add_user(observed, need, basename(line_text(line, "program")));
    }
    return need;
}

void observed_remark(struct observed *observed, const char *text, const json_t *line,
                     const char *why)
{
    struct need *need = observed_note(observed, NEED_REMARK, text, line);

    if (need)
        need->why = why;
}

void observed_move(struct observed *observed, struct need *from, enum need_kind kind,
                   const char *text, const char *why)
{
    struct need *to = observed_need(observed, kind, text);

    if (to == from)
        return;
    from->dropped = true;
    if (!to)
        return;
    to->count += from->count;
    to->why = why ?: to->why ?: from->why;
    to->more_users |= from->more_users;
    for (size_t i = 0; i < from->users.count; i++)
        add_user(observed, to, from->users.items[i]);
}

static bool base_has(const struct policy *base, const json_t *line)
{
    const char *rule = line_text(line, "rule");

    if (!line_is(line, "exec")) {
        for (size_t i = 0; i < base->net_count; i++)
            if (strcmp(base->net[i].text, rule) == 0 &&
                !(line_is(line, "http") && base->net[i].requests.count > 0))
                return true;
        return false;
    }
    for (size_t i = 0; i < base->exec_allow.count; i++)
        if (strcmp(base->exec_allow.items[i].text, rule) == 0)
            return true;
    return base->exec_any;
}

/* What a flag allowed is needed too, since the policy is to stand without the flag. */
static bool lacks_rule(const struct observed *observed, const json_t *line)
{
    if (strcmp(line_text(line, "verdict"), "deny") == 0)
        return true;
    return !observed->denials_only && *line_text(line, "rule") &&
           !(observed->base && base_has(observed->base, line));
}

static void note_start(struct observed *observed, json_t *line)
{
    observed->start = json_incref(line);
    observed->workspace = json_string_value(json_object_get(line, "workspace"));
    observed->container = json_object_get(line, "cgroup") != NULL;
}

static void note_decision(struct observed *observed, const json_t *line)
{
    const char *host = line_text(line, "host");
    const char *subject = *host ? host : line_text(line, "path");

    if (mask_shows_in(subject))
        observed_remark(observed, subject, line, "its name held a secret");
    else if (line_is(line, "connect"))
        observed_note_connect(observed, line);
    else if (line_is(line, "dns"))
        observed_note_lookup(observed, line);
    else if (line_is(line, "exec"))
        observed_note_exec(observed, line);
    else if (line_is(line, "http"))
        observed_note_request(observed, line);
}

static int note_line(void *context, const struct reader_line *read, struct error *err)
{
    struct observed *observed = context;
    json_t *line = read->object;

    if (!line || line_is(line, "lost"))
        observed->lost += count_of(line);
    else if (line_is(line, "session.start") && !observed->start)
        note_start(observed, line);
    else if (line_is(line, "session.end"))
        observed->ended = true;
    else if (lacks_rule(observed, line))
        note_decision(observed, line);
    if (line && !observed->denials_only && !observed->base)
        observed_note_runner(observed, line);
    return observed->failed ? error_memory(err) : 0;
}

int observed_learn(struct observed *observed, struct error *err)
{
    off_t offset = 0;

    observed->index = json_object();

    int rc = observed->index ? reader_each(observed->kept, &offset, note_line, observed, err)
                             : error_memory(err);
    if (rc < 0)
        return rc;
    observed_settle_lookups(observed);
    observed_add_interpreters(observed);
    if (!observed->denials_only)
        observed_choose_presets(observed);
    rc = observed_settle_programs(observed, err);
    return rc == 0 && observed->failed ? error_memory(err) : rc;
}

void observed_free(struct observed *observed)
{
    for (size_t i = 0; i < observed->count; i++) {
        struct need *need = observed->needs[i];

        strings_free(&need->users);
        strings_free(&need->addresses);
        strings_free(&need->requests);
        free(need->called);
        free(need->text);
        free(need);
    }
    free(observed->needs);
    json_decref(observed->index);
    json_decref(observed->start);
}
