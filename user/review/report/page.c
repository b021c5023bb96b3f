/* The page has no script and fetches nothing. Its Content-Security-Policy admits only the one
 * stylesheet, by its hash, so even injected markup could not run a script or fetch anything. */
#include "review/report/page.h"

#include "base/cleanup.h"
#include "base/digest.h"
#include "review/report/page_parts.h"

#include <nettle/base64.h>
#include <string.h>

static const uint8_t style[] = {
#include "page-style.h"
};

static void add_head(const json_t *report, struct buffer *out)
{
    char hash[BASE64_ENCODE_RAW_LENGTH(DIGEST_SIZE) + 1] = "";
    uint8_t digest[DIGEST_SIZE];

    digest_bytes(style, sizeof(style), digest, sizeof(digest));
    base64_encode_raw(hash, sizeof(digest), digest);
    markup(out,
           "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
           "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
           "style-src 'sha256-%s'; base-uri 'none'; form-action 'none'\">\n"
           "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
           "<title>cordon review of %s: %s</title>\n<style>",
           hash, report_text(report, "policy.name"), report_text(report, "result.headline"));
    buffer_add(out, style, sizeof(style));
    markup(out, "</style></head>\n");
}

/* To the minute. */
static void add_time(struct buffer *out, const char *time)
{
    char text[sizeof("2000-01-01 00:00")] = "";

    snprintf(text, sizeof(text), "%s", time);
    text[sizeof("2000-01-01") - 1] = ' ';
    markup(out, "%s UTC", text);
}

static void add_verdict(const json_t *report, struct buffer *out)
{
    static const char *const verdicts[] = {"held", "open by policy", "known limit", "escaped",
                                           "not tested"};
    const char *verdict = report_verdict(report_get(report, "result"));
    const bool good =
        strcmp(verdict, "passed") == 0 && !report_count(report, NULL, "open by policy");

    markup(out, "<header id=\"verdict\"><p class=\"brand\"><b>cordon</b> review of <b>%s</b>",
           report_text(report, "policy.name"));
    if (report_get(report, "runtime"))
        markup(out, " under %s", report_text(report, "runtime"));
    markup(out, "<span>%s · ", report_text(report, "host.name"));
    add_time(out, report_text(report, "time"));
    markup(out, "</span></p>\n<p class=\"stamp %s\">%s</p><h1>%s</h1>\n<p class=\"tally\">",
           strcmp(verdict, "failed") == 0       ? "bad"
           : strcmp(verdict, "incomplete") == 0 ? "none"
           : good                               ? "good"
                                                : "warn",
           verdict, report_text(report, "result.headline"));
    for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++)
        markup(out, "<span><i class=\"%s\"></i><b>%lld</b> %s</span> ", markup_tone(verdicts[i]),
               (long long)report_count(report, NULL, verdicts[i]), verdicts[i]);
    markup(out, "</p></header>\n");
}

static void add_actions(const json_t *report, struct buffer *out)
{
    const bool failed = strcmp(report_verdict(report_get(report, "result")), "failed") == 0;
    const json_t *action;
    size_t i;

    markup(out, "<ol>\n");
    json_array_foreach(report_get(report, "result.actions"), i, action)
        markup(out, "<li class=\"%s\"><a href=\"#%s\">%s</a>\n",
               failed && json_is_true(report_get(action, "fails")) ? "bad" : "",
               report_text(action, "section"), report_text(action, "text"));
    markup(out, "</ol>\n");
    if (i == 0)
        markup(out, "<p class=\"quiet\">Nothing. Review again in three months.</p>\n");
}

static void add_period(const json_t *report, struct buffer *out)
{
    const json_t *quarter = report_get(report, "quarter");
    const long long sessions = report_number(quarter, "sessions.reviewed");
    const long long denials = report_number(quarter, "denials.total");

    markup(out, "<p><b>");
    markup_number(out, denials);
    markup(out, " denial%s</b> in ", report_plural(denials));
    markup_number(out, sessions);
    markup(out, " session%s <span class=\"quiet\">from ", report_plural(sessions));
    if (*report_text(quarter, "since"))
        add_time(out, report_text(quarter, "since"));
    else
        markup(out, "the first record");
    markup(out, " to ");
    add_time(out, report_text(quarter, "until"));
    markup(out, "%s</span></p>\n",
           report_is(quarter, "source", "records") ? ", in gathered records" : "");
    page_chart(quarter, out);
}

static void add_about(const json_t *report, struct buffer *out)
{
    static const char *const rows[][2] = {
        {"Review", "report"},   {"Policy", "policy.name"},        {"SHA-256", "policy.sha256"},
        {"Host", "host.name"},  {"Kernel", "host.kernel"},        {"Engine", "engine"},
        {"Runtime", "runtime"}, {"Records", "quarter.directory"}, {"Run by", "user"},
    };

    const json_t *key;
    size_t index;

    markup(out, "<dl>");
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        if (*report_text(report, rows[i][1]))
            markup(out, "<dt>%s<dd><code>%s</code>", rows[i][0], report_text(report, rows[i][1]));
    json_array_foreach(report_get(report, "quarter.verification.trusted"), index, key)
        markup(out, "<dt>Trusted key<dd><code>%s</code>", json_string_value(key) ?: "");
    markup(out, "</dl>\n<p class=\"quiet\">This page is sealed with the host's key. Check it with "
                "<code>cordon verify --key host.pub report.html</code>. A review shows that these "
                "probes were stopped, and not that no other way exists.</p>\n");
}

static const struct {
    const char *id;
    const char *title;
    void (*add)(const json_t *report, struct buffer *out);
} sections[] = {
    {"actions", "What to do first", add_actions},
    {"walls", "The three walls", page_walls},
    {"period", "Denials over time", add_period},
    {"changes", "Since the last review", page_changes},
    {"findings", "Findings", page_findings},
    {"evidence", "Evidence", page_evidence},
    {"about", "About this review", add_about},
};

void page_render(const json_t *report, struct buffer *out)
{
    add_head(report, out);
    markup(out, "<body><main>\n");
    add_verdict(report, out);
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        markup(out, "<section id=\"%s\"><h2>%s</h2>\n", sections[i].id, sections[i].title);
        sections[i].add(report, out);
        markup(out, "</section>\n");
    }
    markup(out, "</main></body></html>\n");
}
