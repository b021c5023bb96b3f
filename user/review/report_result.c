/* The verdict, and what to do about it. Each adviser is a row, the most urgent first. */
#include "review/report.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/text_json.h"

#include <stdarg.h>
#include <string.h>

enum {
    NAMED_MAX = 3 /* in one action; the evidence has the rest */
};

struct advice {
    const json_t *report;
    json_t *actions;
    bool failed; /* for want of memory */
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

/* Lists the distinct values of `key` among the probes that stand so, and counts those probes. */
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

static bool is_untested(const json_t *report)
{
    return report_count(report, NULL, "not tested") ==
           json_array_size(report_get(report, "probes"));
}

static bool is_intact(const json_t *report)
{
    return json_is_true(report_get(report, "quarter.verification.intact")) &&
           !report_get(report, "ledger_fault");
}

static void on_nothing_tested(struct advice *advice)
{
    if (is_untested(advice->report))
        advise(
            advice, true, "evidence",
            "Run `cordon doctor`, fix what it names, and review again: no probe could be tried.");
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

static void on_open(struct advice *advice)
{
    cleanup(buffer_free) struct buffer rules = {0};
    const long long count = name_probes(advice, "open by policy", "rule", &rules);

    if (count)
        advise(advice, false, "open", "Confirm or narrow what lets %lld probe%s through: %s.",
               count, report_plural(count), buffer_text(&rules));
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

    if (count && !is_untested(advice->report))
        advise(advice, false, "evidence", "Read why %lld probe%s not tested.", count,
               count == 1 ? " was" : "s were");
}

static void (*const advisers[])(struct advice *advice) = {
    on_escapes, on_silence, on_nothing_tested, on_verification, on_open,     on_wider,
    on_lost,    on_broad,   on_unused,         on_denials,      on_untested,
};

static json_t *headline(struct advice *advice)
{
    cleanup(buffer_free) struct buffer names = {0};
    const long long escaped = (long long)report_count(advice->report, NULL, "escaped");

    if (escaped)
        return json_sprintf("%lld probe%s escaped", escaped, report_plural(escaped));
    if (name_probes(advice, "not on the record", "name", &names))
        return json_string("A denial is missing from the record");
    if (is_untested(advice->report))
        return json_string("Nothing could be tested");
    if (!is_intact(advice->report))
        return json_string("The history does not verify");
    if (json_is_true(report_get(advice->report, "partial")))
        return json_string("No escape, but only some walls were tried");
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

    for (size_t i = 0; i < ARRAY_SIZE(advisers); i++)
        advisers[i](&advice);
    for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++)
        advice.failed |= json_object_set_new(
                             counts, verdicts[i],
                             json_integer((json_int_t)report_count(report, NULL, verdicts[i]))) < 0;

    cleanup(json_decrefp) json_t *line = headline(&advice);
    const bool passed = !json_is_true(report_get(json_array_get(actions, 0), "fails"));
    return advice.failed ? NULL
                         : json_pack("{sb sO sO sO}", "passed", passed, "headline", line, "counts",
                                     counts, "actions", actions);
}
