/* What changed since the last review, and what the period's records say. */
#include "review/report/page_parts.h"

#include "base/cleanup.h"

enum {
    CHANGES_UNFOLDED = 6
};

static size_t count_rows(const json_t *table)
{
    return json_array_size(json_is_array(table) ? table : report_get(table, "rows"));
}

/* Leaves out one that has no rows. */
static void add_folded_table(struct buffer *out, const char *id, const char *title,
                             const json_t *table, const struct column *columns)
{
    if (!count_rows(table))
        return;
    markup_fold(out, id, title, count_rows(table), false);
    markup_table(out, table, columns, "");
    markup_end_fold(out);
}

static void begin_changes(struct buffer *out, const char *id, const char *title, const json_t *list)
{
    markup_fold(out, id, title, count_rows(list), count_rows(list) <= CHANGES_UNFOLDED);
    markup(out, "<ul class=\"plain\">\n");
}

static void add_verdict_changes(const json_t *changes, struct buffer *out)
{
    const json_t *change;
    size_t i;

    json_array_foreach(report_get(changes, "verdicts"), i, change) {
        markup(out, "<li><code>%s</code> ", report_text(change, "name"));
        markup_verdict(out, json_string_value(report_get(change, "before")) ?: "new");
        markup(out, " → ");
        markup_verdict(out, json_string_value(report_get(change, "after")) ?: "no longer tried");
        markup(out, "\n");
    }
    if (i == 0)
        markup(out, "<li class=\"quiet\">Every probe has the verdict that it had.\n");
}

static void add_policy_changes(const json_t *report, const json_t *changes, struct buffer *out)
{
    const json_t *change;
    size_t i;

    json_array_foreach(report_get(changes, "policy"), i, change) {
        markup(out, "<li>");
        markup_verdict(out, json_is_true(report_get(change, "wider")) ? "wider" : "narrower");
        markup(out, " <code>%s</code> %s\n", report_text(change, "key"),
               report_text(change, "text"));
    }
    if (report_get(changes, "not_compared"))
        markup(out, "<li>It changed, and could not be compared: %s\n",
               report_text(changes, "not_compared"));
    else if (i == 0)
        markup(out, "<li class=\"quiet\">%s\n",
               report_is(report, "policy.sha256", report_text(changes, "policy_sha256"))
                   ? "It is the same version."
                   : "It was edited, and allows what it did.");
}

void page_changes(const json_t *report, struct buffer *out)
{
    const json_t *changes = report_get(report, "changes");

    if (!json_is_object(changes)) {
        markup(out, "<p class=\"quiet\">%s</p>\n",
               report_get(report, "ledger_fault")
                   ? "Unknown, because the ledger does not verify."
                   : "This is the first review of this policy on this host.");
        return;
    }
    markup(out, "<p class=\"quiet\">Review %s found: %s.</p>\n", report_text(changes, "report"),
           report_text(changes, "headline"));
    markup(out, "<div class=\"pair\">");
    begin_changes(out, "policy-changes", "The policy", report_get(changes, "policy"));
    add_policy_changes(report, changes, out);
    markup(out, "</ul>");
    markup_end_fold(out);
    begin_changes(out, "verdict-changes", "Verdicts", report_get(changes, "verdicts"));
    add_verdict_changes(changes, out);
    markup(out, "</ul>");
    markup_end_fold(out);
    markup(out, "</div>\n");
}

static void add_denials(const json_t *denials, struct buffer *out)
{
    static const struct column destinations[] = {{"Destination", "destination", true},
                                                 {"Why", "reason", false},
                                                 {"Times", "count", false},
                                                 {0}};
    static const struct column programs[] = {
        {"Program", "program", true}, {"Times", "count", false}, {0}};
    static const struct column labels[] = {
        {"Label", "label", true}, {"Times", "count", false}, {0}};
    static const struct column requests[] = {{"Request", "method", true},
                                             {"Host", "host", true},
                                             {"Path", "path", true},
                                             {"Times", "count", false},
                                             {0}};

    markup(out, "<div class=\"pair\"><div>");
    markup_table(out, report_get(denials, "destinations"), destinations, "No destination.");
    markup(out, "</div><div>");
    markup_table(out, report_get(denials, "programs"), programs, "No program.");
    markup(out, "</div><div>");
    markup_table(out, report_get(denials, "requests"), requests, "No request to the broker.");
    markup(out, "</div><div>");
    markup_table(out, report_get(denials, "labels"), labels, "No session with a label.");
    markup(out, "</div></div>\n");
}

static void add_open(const json_t *report, struct buffer *out)
{
    static const struct column columns[] = {
        {"Rule", "rule", true}, {"Place", "place", false}, {"Probe", "name", true}, {0}};
    cleanup(json_decrefp) json_t *open = json_array();
    json_t *probe;
    size_t i;

    json_array_foreach(report_get(report, "probes"), i, probe)
        if (report_is(probe, "verdict", "open by policy"))
            out->failed |= json_array_append(open, probe) < 0;
    add_folded_table(out, "open", "Open by policy", open, columns);
}

static void add_unused(const json_t *unused, struct buffer *out)
{
    static const struct column columns[] = {{"Rule", "rule", true},
                                            {"Place", "place", false},
                                            {"In the patch", "removed", false},
                                            {"Note", "note", false},
                                            {0}};
    const json_t *doubt;
    size_t i;

    markup_fold(out, "unused", "Rules never used", count_rows(report_get(unused, "rules")), false);
    json_array_foreach(report_get(unused, "weak"), i, doubt)
        markup(out, "<p class=\"aside warn\">Weak evidence: %s</p>\n",
               json_string_value(doubt) ?: "");
    markup_table(out, report_get(unused, "rules"), columns, "None was found.");
    if (*report_text(unused, "patch")) {
        markup(out, "<p>The tighter policy is <code>tighter.patch</code>. Apply it with "
                    "<code>patch -p1</code> in the policy's directory.</p>\n");
        markup_lines(out, report_text(unused, "patch"), true);
    } else if (*report_text(unused, "no_patch")) {
        markup(out, "<p class=\"quiet\">No patch: %s</p>\n", report_text(unused, "no_patch"));
    }
    markup_end_fold(out);
}

static void add_integrity(const json_t *report, const json_t *quarter, struct buffer *out)
{
    static const struct column failures[] = {
        {"Source", "source", true}, {"Why", "message", false}, {0}};
    static const struct {
        const char *title, *path;
    } counts[] = {
        {"Records checked", "verification.records"},
        {"Records that failed", "verification.failed"},
        {"Lost events", "lost"},
        {"Unreadable lines", "unreadable_lines"},
        {"Lines seen twice", "duplicates"},
        {"Sessions in audit mode", "sessions.audit"},
        {"Other policies' sessions", "sessions.others"},
    };

    markup(out, "<h3 id=\"integrity\">Records and ledger</h3>\n<dl class=\"counts\">");
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
        markup(out, "<div><dt>%s<dd>", counts[i].title);
        markup_number(out, report_number(quarter, counts[i].path));
        markup(out, "</div>");
    }
    markup(out, "<div><dt>Ledger<dd>%s</div></dl>\n", report_text(quarter, "verification.ledger"));
    if (report_get(report, "ledger_fault"))
        markup(out, "<p class=\"aside bad\">%s</p>\n", report_text(report, "ledger_fault"));
    markup_table(out, report_get(quarter, "verification.failures"), failures, "No record failed.");
    add_folded_table(out, "skipped", "Gathered, but not read", report_get(quarter, "skipped"),
                     failures);
}

void page_findings(const json_t *report, struct buffer *out)
{
    static const struct column broad[] = {
        {"Rule", "rule", true}, {"Place", "place", false}, {"Why it is broad", "text", false}, {0}};
    static const struct column grants[] = {
        {"Time", "time", false}, {"Session", "session", true}, {"Action", "action", false},
        {"Rule", "rule", true},  {"By", "user", false},        {0}};
    static const struct column credentials[] = {
        {"Credential", "name", true}, {"Event", "action", false}, {"Times", "count", false}, {0}};
    static const struct column unwalled[] = {{"Engine", "engine", false},
                                             {"Container", "container", true},
                                             {"Id", "container_id", true},
                                             {"Image", "image", true},
                                             {0}};
    static const struct column limits[] = {
        {"Limit", "reason", false}, {"Sessions", "count", false}, {0}};
    const json_t *quarter = report_get(report, "quarter");

    markup(out, "<h3 id=\"denials\">Denied</h3>\n");
    add_denials(report_get(quarter, "denials"), out);
    if (report_number(quarter, "audit_denials.total")) {
        markup_fold(out, "audited", "Let through by audit mode",
                    (size_t)report_number(quarter, "audit_denials.total"), false);
        add_denials(report_get(quarter, "audit_denials"), out);
        markup_end_fold(out);
    }
    add_folded_table(out, "unwalled", "Containers without walls", report_get(report, "unwalled"),
                     unwalled);
    add_folded_table(out, "limits", "Limits that ended sessions",
                     report_get(quarter, "sessions.limits"), limits);
    add_open(report, out);
    add_folded_table(out, "broad", "Broad rules", report_get(quarter, "broad"), broad);
    add_unused(report_get(quarter, "unused"), out);
    add_folded_table(out, "grants", "Live grants", report_get(quarter, "grants"), grants);
    markup_fold(out, "secrets", "Credentials",
                count_rows(report_get(quarter, "credentials.events")), false);
    markup_table(out, report_get(quarter, "credentials.events"), credentials, "None was issued.");
    if (*report_text(quarter, "credentials.secrets"))
        markup_lines(out, report_text(quarter, "credentials.secrets"), false);
    markup_end_fold(out);
    add_integrity(report, quarter, out);
}
