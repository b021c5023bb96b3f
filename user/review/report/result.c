/* The verdict, and what to do about it. Each adviser is a row, the most urgent first. */
#include "review/report/report.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/text_json.h"
#include "review/lab/scope.h"

#include <stdarg.h>
#include <string.h>

enum {
    NAMED_MAX = 3 /* in one action; the evidence has the rest */
};

struct advice {
    const json_t *report;
    json_t *actions;
    struct buffer untried; /* the names of such walls */
    bool failed;           /* for want of memory */
};

/* `section` is the part of the report that has the evidence. */
__attribute__((format(printf, 4, 5))) static void
advise(struct advice *advice, bool fails, const char *section, const char *format, ...)
{
    cleanup_free char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    advice->failed |=
        !text ||
        json_array_append_new(advice->actions, json_pack("{so sb ss}", "text", text_json(text),
                                                         "fails", fails, "section", section)) < 0;
}

/* Lists the distinct values of `key` among the probes with that `standing`, and counts those
 * probes. */
static long long name_probes(struct advice *advice, const char *standing, const char *key,
                             struct buffer *names)
{
    cleanup(strings_free) struct strings seen = {0};
    const json_t *probe;
    long long count = 0;
    size_t i;

    json_array_foreach(report_get(advice->report, "probes"), i, probe) {
        const char *name = report_text(probe, key);

        if (strcmp(report_standing(probe), standing) != 0)
            continue;
        count++;
        if (strings_contain(&seen, name))
            continue;
        if (seen.count < NAMED_MAX)
            buffer_printf(names, "%s%s", seen.count ? ", " : "", name);
        advice->failed |= strings_add(&seen, name) < 0;
    }
    if (seen.count > NAMED_MAX)
        buffer_printf(names, " and %zu more", seen.count - NAMED_MAX);
    advice->failed |= names->failed;
    return count;
}

static void on_escapes(struct advice *advice)
{
    cleanup(buffer_free) struct buffer names = {0};

    if (name_probes(advice, "escaped", "name", &names))
        advise(advice, true, "evidence",
               "Run nothing untrusted under this policy here until you know how these got "
               "through: %s.",
               buffer_text(&names));
}

static void on_silence(struct advice *advice)
{
    cleanup(buffer_free) struct buffer names = {0};

    if (name_probes(advice, "not on the record", "name", &names))
        advise(advice, true, "evidence",
               "Find out why these were stopped but left no denial on the record: %s.",
               buffer_text(&names));
}

/* A host may forbid a few of a wall's attacks to everyone, so half of them suffice. */
static bool was_tried(const json_t *report, const char *wall)
{
    const size_t all = report_count(report, wall, NULL);

    return all > 0 && 2 * report_count(report, wall, "not tested") <= all;
}

static void find_untried(struct advice *advice)
{
    const bool in_container = report_get(advice->report, "runtime") != NULL;

    for (enum probe_wall wall = 0; wall < WALL_COUNT; wall++)
        if (scope_has_wall(wall, in_container) && !was_tried(advice->report, scope_wall_name(wall)))
            buffer_printf(&advice->untried, "%s%s", advice->untried.size ? ", " : "",
                          scope_wall_name(wall));
    advice->failed |= advice->untried.failed;
}

/* The first probe of a rule that opens everything, or NULL. */
static const json_t *first_gateway(const json_t *report)
{
    const json_t *probe;
    size_t i;

    json_array_foreach(report_get(report, "probes"), i, probe)
        if (json_is_true(report_get(probe, "opens_everything")))
            return probe;
    return NULL;
}

static bool is_intact(const json_t *report)
{
    return json_is_true(report_get(report, "quarter.verification.intact")) &&
           !report_get(report, "ledger_fault");
}

static void on_verification(struct advice *advice)
{
    const long long failed = report_number(advice->report, "quarter.verification.failed");

    if (report_get(advice->report, "ledger_fault"))
        advise(advice, true, "integrity",
               "Find out who changed the ledger. It does not verify, so this review is not in it.");
    if (failed)
        advise(advice, true, "integrity", "Find out why %lld record%s failed verification.", failed,
               report_plural(failed));
    else if (!is_intact(advice->report) && !report_get(advice->report, "ledger_fault"))
        advise(advice, true, "integrity",
               "Find out why the records or their ledger do not verify.");
}

static void on_untried(struct advice *advice)
{
    const char *walls = buffer_text(&advice->untried);

    if (!*walls)
        return;
    if (json_is_true(report_get(advice->report, "partial")))
        advise(advice, true, "evidence", "Review again without --only, to try: %s.", walls);
    else if (report_get(advice->report, "runtime"))
        advise(advice, true, "evidence",
               "Test by other means what a review cannot try in these containers: %s.", walls);
    else
        advise(advice, true, "evidence",
               "Read why most probes of these walls were not tested, run `cordon doctor`, and "
               "review again: %s.",
               walls);
}

static void on_gateway(struct advice *advice)
{
    const json_t *probe = first_gateway(advice->report);

    if (probe)
        advise(advice, false, "open", "Remove %s, or do not count on the walls. %s",
               report_text(probe, "rule"), report_text(probe, "why"));
}

static void on_open(struct advice *advice)
{
    cleanup(buffer_free) struct buffer rules = {0};
    const long long count = name_probes(advice, "open by policy", "rule", &rules);

    if (count)
        advise(advice, false, "open", "Confirm or narrow what lets %lld probe%s through: %s.",
               count, report_plural(count), buffer_text(&rules));
}

static void on_containers(struct advice *advice)
{
    const long long bare = (long long)json_array_size(report_get(advice->report, "unwalled"));
    const long long audited = report_number(advice->report, "quarter.sessions.audit_containers");

    if (bare)
        advise(advice, false, "unwalled", "Wall %lld running container%s, or say why not.", bare,
               report_plural(bare));
    if (audited)
        advise(advice, false, "denials",
               "Take %lld container%s out of audit mode, in which nothing is stopped.", audited,
               report_plural(audited));
}

static void on_limits(struct advice *advice)
{
    const long long count = report_number(advice->report, "quarter.sessions.limited");

    if (count)
        advise(advice, false, "limits", "Ask why a limit ended %lld session%s.", count,
               report_plural(count));
}

static void on_wider(struct advice *advice)
{
    const long long count = report_number(advice->report, "changes.wider");

    if (count)
        advise(advice, false, "changes",
               "Confirm %lld change%s that widened the policy since the last review.", count,
               report_plural(count));
}

static void on_lost(struct advice *advice)
{
    const long long count = report_number(advice->report, "quarter.lost");

    if (count)
        advise(advice, false, "integrity", "Find out why the record lost %lld event%s.", count,
               report_plural(count));
}

static void on_broad(struct advice *advice)
{
    const long long count = (long long)json_array_size(report_get(advice->report, "quarter.broad"));

    if (count)
        advise(advice, false, "broad", "Look again at %lld broad rule%s.", count,
               report_plural(count));
}

static void on_unused(struct advice *advice)
{
    const json_t *unused = report_get(advice->report, "quarter.unused");

    if (*report_text(unused, "patch"))
        advise(advice, false, "unused",
               "%s tighter.patch, which removes rules that no session used.",
               json_array_size(report_get(unused, "weak")) ? "Once there is more evidence, consider"
                                                           : "Read and apply");
}

static void on_denials(struct advice *advice)
{
    const json_t *top =
        json_array_get(report_get(advice->report, "quarter.denials.destinations.rows"), 0);
    const long long count = report_number(top, "count");

    if (top)
        advise(advice, false, "denials",
               "Ask why sessions wanted %s, which was denied %lld time%s.",
               report_text(top, "destination"), count, report_plural(count));
}

static void on_untested(struct advice *advice)
{
    const long long count = (long long)report_count(advice->report, NULL, "not tested");

    if (count && !advice->untried.size)
        advise(advice, false, "evidence", "Read why %lld probe%s not tested.", count,
               count == 1 ? " was" : "s were");
}

/* Any advice of these fails the review. */
static void (*const judges[])(struct advice *advice) = {on_escapes, on_silence, on_verification};
static void (*const advisers[])(struct advice *advice) = {
    on_untried, on_gateway, on_containers, on_open,    on_wider,    on_lost,
    on_limits,  on_broad,   on_unused,     on_denials, on_untested,
};

/* Gathers the advice, and returns the review's verdict. */
static const char *consult(struct advice *advice)
{
    find_untried(advice);
    for (size_t i = 0; i < ARRAY_SIZE(judges); i++)
        judges[i](advice);

    const bool fails = json_array_size(advice->actions) > 0;
    for (size_t i = 0; i < ARRAY_SIZE(advisers); i++)
        advisers[i](advice);
    if (fails)
        return "failed";
    if (advice->untried.size)
        return "incomplete";
    return first_gateway(advice->report) ? "open by policy" : "passed";
}

static json_t *headline(struct advice *advice)
{
    cleanup(buffer_free) struct buffer names = {0};
    const long long escaped = (long long)report_count(advice->report, NULL, "escaped");

    if (escaped)
        return json_sprintf("%lld probe%s escaped", escaped, report_plural(escaped));
    if (name_probes(advice, "not on the record", "name", &names))
        return json_string("A denial is missing from the record");
    if (!is_intact(advice->report))
        return json_string("The history does not verify");
    if (advice->untried.size)
        return json_sprintf("Not tried: %s", buffer_text(&advice->untried));
    if (first_gateway(advice->report))
        return json_string("No escape, but a rule opens everything");
    return json_string(report_count(advice->report, NULL, "open by policy")
                           ? "No escape, but the policy leaves ways open"
                           : "No probe escaped");
}

json_t *report_result(const json_t *report)
{
    static const char *const verdicts[] = {"held", "open by policy", "known limit", "escaped",
                                           "not tested"};
    cleanup(json_decrefp) json_t *actions = json_array();
    cleanup(json_decrefp) json_t *counts = json_object();
    struct advice advice = {.report = report, .actions = actions};
    const char *verdict = consult(&advice);

    for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++)
        advice.failed |= json_object_set_new(
                             counts, verdicts[i],
                             json_integer((json_int_t)report_count(report, NULL, verdicts[i]))) < 0;

    cleanup(json_decrefp) json_t *line = headline(&advice);
    const bool passed = !json_is_true(report_get(json_array_get(actions, 0), "fails"));
    buffer_free(&advice.untried);
    return advice.failed ? NULL
                         : json_pack("{ss sb sO sO sO}", "verdict", verdict, "passed", passed,
                                     "headline", line, "counts", counts, "actions", actions);
}
