#include "audit/metrics.h"

#include "audit/reader.h"
#include "base/cleanup.h"
#include "base/clock.h"

#include <inttypes.h>
#include <string.h>

static const char *const states[METRICS_STATES] = {"running", "ended", "crashed", "unkept"};
static const char *const modes[] = {"enforce", "audit"};
static const char *const decisions[] = {
    [EVENT_CONNECT] = "connect",       [EVENT_DNS] = "dns",   [EVENT_EXEC] = "exec",
    [EVENT_CREDENTIAL] = "credential", [EVENT_HTTP] = "http",
};

static uint64_t count_of(const json_t *object, const char *key)
{
    const json_int_t count = json_integer_value(json_object_get(object, key));

    return count > 0 ? (uint64_t)count : 0;
}

static void add_totals(struct tally *sum, const json_t *totals)
{
    for (size_t type = 0; type < ARRAY_SIZE(decisions); type++) {
        const json_t *counts = json_object_get(totals, decisions[type]);
        sum->totals[type][VERDICT_ALLOW] += count_of(counts, "allow");
        sum->totals[type][VERDICT_DENY] += count_of(counts, "deny");
        sum->unenforced[type] += count_of(counts, "unenforced");
    }
    sum->totals[EVENT_LOST][VERDICT_NONE] += count_of(totals, "lost");
}

struct scan {
    struct tally *sum;
    json_t *held; /* the names of the credentials that are out */
    uint64_t failures;
    bool damaged;
};

static int note_credential(struct scan *scan, const json_t *line)
{
    const char *action = line_text(line, "action");

    if (strcmp(action, "issue") == 0 || strcmp(action, "renew") == 0)
        return json_object_set_new(scan->held, line_text(line, "name"), json_true());
    if (strcmp(action, "expire") == 0 || strcmp(action, "revoke") == 0)
        json_object_del(scan->held, line_text(line, "name"));
    scan->failures += strcmp(action, "fail") == 0;
    return 0;
}

static int count_line(void *context, const struct reader_line *line, struct error *err)
{
    struct scan *scan = context;

    scan->damaged |= !line->object;
    /* From session.start a tally takes a container's identity, which a sum has no use for. */
    if (!line->object || line_is(line->object, "session.start"))
        return 0;
    if (line_recount(scan->sum, line->object) < 0 ||
        (line_is(line->object, "credential") && note_credential(scan, line->object) < 0))
        return error_memory(err);
    return 0;
}

static int add_lines(struct metrics *metrics, int directory, bool running, struct error *err)
{
    cleanup(json_decrefp) json_t *held = json_object();
    struct scan scan = {.sum = &metrics->sum, .held = held};
    off_t offset = 0;
    const int rc = reader_each(directory, &offset, count_line, &scan, err);

    if (running) {
        metrics->credentials += json_object_size(held);
        metrics->credential_failures += scan.failures;
    }
    return rc == 0 && scan.damaged ? error_set(err, EBADMSG, "the record has a damaged line") : rc;
}

int metrics_add(struct metrics *metrics, int directory, const char *state, const json_t *first,
                const json_t *last, struct error *err)
{
    const bool audit = strcmp(line_text(first, "mode"), "audit") == 0;

    for (size_t i = 0; i < METRICS_STATES; i++)
        metrics->sessions[i][audit] += strcmp(states[i], state) == 0;
    if (!line_is(last, "session.end"))
        return add_lines(metrics, directory, strcmp(state, "running") == 0, err);
    add_totals(&metrics->sum, json_object_get(last, "totals"));
    return 0;
}

void metrics_declare(struct buffer *out, const char *name, const char *help)
{
    buffer_printf(out, "# HELP cordon_%s %s\n# TYPE cordon_%s gauge\n", name, help, name);
}

static void add_gauge(struct buffer *out, const char *name, uint64_t value, const char *help)
{
    metrics_declare(out, name, help);
    buffer_printf(out, "cordon_%s %" PRIu64 "\n", name, value);
}

static void add_decisions(struct buffer *out, size_t type, const char *verdict, uint64_t count)
{
    buffer_printf(out, "cordon_decisions{type=\"%s\",verdict=\"%s\"} %" PRIu64 "\n",
                  decisions[type], verdict, count);
}

void metrics_format(struct buffer *out, const struct metrics *metrics)
{
    const struct tally *sum = &metrics->sum;

    metrics_declare(out, "sessions", "Sessions in the store.");
    for (size_t state = 0; state < METRICS_STATES; state++)
        for (size_t mode = 0; mode < ARRAY_SIZE(modes); mode++)
            buffer_printf(out, "cordon_sessions{state=\"%s\",mode=\"%s\"} %" PRIu64 "\n",
                          states[state], modes[mode], metrics->sessions[state][mode]);
    metrics_declare(out, "decisions",
                    "Decisions in the stored records. Audit mode let the unenforced through.");
    for (size_t type = 0; type < ARRAY_SIZE(decisions); type++) {
        const uint64_t denied = sum->totals[type][VERDICT_DENY];
        const uint64_t unenforced = sum->unenforced[type];
        add_decisions(out, type, "allow", sum->totals[type][VERDICT_ALLOW]);
        add_decisions(out, type, "deny", denied > unenforced ? denied - unenforced : 0);
        add_decisions(out, type, "unenforced", unenforced);
    }
    add_gauge(out, "lost_events", sum->totals[EVENT_LOST][VERDICT_NONE],
              "Events that the stored records count as lost.");
    add_gauge(out, "credentials", metrics->credentials, "Credentials that running sessions hold.");
    add_gauge(out, "credential_failures", metrics->credential_failures,
              "Failures to issue, renew or revoke a credential in running sessions.");
    add_gauge(out, "unreadable_records", metrics->unreadable,
              "Records that could not be counted in full.");
    add_gauge(out, "metrics_timestamp_seconds", clock_wall() / NS_PER_SECOND,
              "When these figures were taken.");
}
