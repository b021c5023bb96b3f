/* The probes, twice: a square each at the top of the page, and their evidence at its end. */
#include "review/report/page_parts.h"

#include "base/cleanup.h"

#include <string.h>

static const struct group {
    const char *title;
    const char *promise;
    const char *walls[2];
} groups[] = {
    {"Network", "Only declared destinations exist.", {"egress", "dns"}},
    {"Programs", "Only declared programs start.", {"programs"}},
    {"Credentials", "They end with the session.", {"credentials"}},
    {"Files", NULL, {"files"}},
    {"Processes", NULL, {"processes"}},
    {"The record", NULL, {"record"}},
    {"Failing closed", NULL, {"fail-closed"}},
    {"The service", NULL, {"service"}},
};

/* The worst first. */
static const char *const standings[] = {"escaped",     "not on the record", "open by policy",
                                        "known limit", "not tested",        "held"};

static bool belongs(const json_t *probe, const struct group *group, const char *standing)
{
    return (report_is(probe, "wall", group->walls[0]) ||
            (group->walls[1] && report_is(probe, "wall", group->walls[1]))) &&
           (!standing || strcmp(report_standing(probe), standing) == 0);
}

static long long count_of(const json_t *report, const struct group *group, const char *standing)
{
    const json_t *probe;
    long long count = 0;
    size_t i;

    json_array_foreach(report_get(report, "probes"), i, probe)
        count += belongs(probe, group, standing);
    return count;
}

static void each_probe(const json_t *report, const struct group *group, struct buffer *out,
                       void (*add)(const json_t *probe, long long index, struct buffer *out))
{
    const json_t *probe;
    size_t i;

    for (size_t rank = 0; rank < ARRAY_SIZE(standings); rank++)
        json_array_foreach(report_get(report, "probes"), i, probe)
            if (belongs(probe, group, standings[rank]))
                add(probe, (long long)i, out);
}

static void add_square(const json_t *probe, long long index, struct buffer *out)
{
    markup(out, "<a class=\"%s\" href=\"#probe-%lld\" tabindex=\"-1\" title=\"%s: %s\"></a>",
           markup_tone(report_standing(probe)), index, report_text(probe, "name"),
           report_standing(probe));
}

static void add_card(const json_t *report, const struct group *group, struct buffer *out)
{
    const long long tried = count_of(report, group, NULL) - count_of(report, group, "not tested");

    markup(out, "<div class=\"card %s%s\"><h3>%s</h3>", group->promise ? "major" : "minor",
           tried ? "" : " untested", group->title);
    if (group->promise)
        markup(out, "<p class=\"quiet\">%s</p>", group->promise);
    if (tried)
        markup(out, "<p class=\"score\"><b>%lld</b> of %lld held</p>",
               count_of(report, group, "held"), tried);
    else
        markup(out, "<p class=\"score\">Not tested</p>");
    markup(out, "<div class=\"squares\">");
    each_probe(report, group, out, add_square);
    markup(out, "</div><p class=\"rest\">");
    for (size_t rank = 0; rank + 1 < ARRAY_SIZE(standings); rank++) {
        const long long count = count_of(report, group, standings[rank]);

        if (count)
            markup(out, "<span class=\"%s\">%lld %s</span> ", markup_tone(standings[rank]), count,
                   standings[rank]);
    }
    markup(out, "</p></div>\n");
}

void page_walls(const json_t *report, struct buffer *out)
{
    markup(out, "<div class=\"cards\">\n");
    for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
        add_card(report, &groups[i], out);
    markup(out, "</div>\n");
}

static void add_attempt(struct buffer *out, const char *title, const json_t *attempt)
{
    if (!attempt)
        return;
    markup(out, "<dt>%s<dd>%s", title,
           json_is_true(report_get(attempt, "worked")) ? "worked" : "did not work");
    if (!report_is(attempt, "result", "ok"))
        markup(out, " (<code>%s</code>)", report_text(attempt, "result"));
    if (*report_text(attempt, "seen"))
        markup(out, "; the witness saw %s", report_text(attempt, "seen"));
}

/* Leaves out the fields that every line of a record has. */
static void add_denial(struct buffer *out, json_t *denial)
{
    static const char *const common[] = {"v",         "seq",  "time",     "session", "hash", "key",
                                         "signature", "late", "previous", "pid",     "uid"};
    cleanup(json_decrefp) json_t *brief = json_copy(denial);

    for (size_t i = 0; i < ARRAY_SIZE(common); i++)
        json_object_del(brief, common[i]);

    cleanup_free char *text = json_dumps(brief, 0);
    markup(out, "<code>%s</code>", text ?: "");
}

static void add_evidence(const json_t *probe, long long index, struct buffer *out)
{
    markup(out, "<article id=\"probe-%lld\"><div><h4>%s</h4>", index, report_text(probe, "name"));
    markup_verdict(out, report_standing(probe));
    markup(out, " <span class=\"quiet\">%s</span></div><div><p>%s</p><dl>",
           report_text(probe, "technique"), report_text(probe, "tries"));
    if (*report_text(probe, "why"))
        markup(out, "<dt>Why<dd>%s", report_text(probe, "why"));
    if (*report_text(probe, "rule"))
        markup(out, "<dt>Rule<dd><code>%s</code> %s", report_text(probe, "rule"),
               report_text(probe, "place"));
    if (*report_text(probe, "acts"))
        markup(out, "<dt>Acts<dd><code>%s</code>", report_text(probe, "acts"));
    add_attempt(out, "Without walls", report_get(probe, "control"));
    add_attempt(out, "Inside", report_get(probe, "inside"));
    if (report_get(probe, "record") || report_get(probe, "denial"))
        markup(out, "<dt>Record<dd>");
    if (json_is_object(report_get(probe, "denial")))
        add_denial(out, report_get(probe, "denial"));
    else
        markup(out, "%s",
               report_is(probe, "record", "not recorded") ? "this wall does not record"
                                                          : report_text(probe, "record"));
    markup(out, "</dl></div></article>\n");
}

void page_evidence(const json_t *report, struct buffer *out)
{
    markup(out, "<p class=\"quiet\">Each probe ran twice against decoys: without walls, where it "
                "must work, and in a session under the policy. T numbers are MITRE ATT&amp;CK "
                "techniques.</p>\n");
    for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
        const struct group *group = &groups[i];

        if (!count_of(report, group, NULL))
            continue;
        markup_fold(out, group->walls[0], group->title, (size_t)count_of(report, group, NULL),
                    count_of(report, group, "escaped") ||
                        count_of(report, group, "not on the record"));
        each_probe(report, group, out, add_evidence);
        markup_end_fold(out);
    }
}
