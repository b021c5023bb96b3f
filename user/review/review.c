#include "review/review.h"

#include "audit/line.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text_json.h"
#include "review/report/history.h"
#include "review/report/report.h"
#include "review/report/store.h"

#include <sys/random.h>
#include <sys/utsname.h>

static int begin(const struct attack_options *attack, uint64_t now, json_t **out, struct error *err)
{
    const struct policy *policy = attack->policy;
    char time[LINE_TIME_SIZE], digest[POLICY_DIGEST_SIZE];
    struct utsname machine;
    uint32_t unique;
    const int rc = policy_digest(policy, digest, err);

    if (rc < 0)
        return rc;
    if (uname(&machine) < 0 || getrandom(&unique, sizeof(unique), 0) < 0)
        return error_errno(err, "cannot name the report");
    line_format_time(now, time);
    *out = json_pack("{so ss so s{so so so} s{so so ss sb} sb so*}", "report",
                     json_sprintf("%.10s-%08x", time, unique), "time", time, "user",
                     text_json(attack->request->caller.name), "host", "name",
                     text_json(machine.nodename), "kernel", text_json(machine.release),
                     "architecture", text_json(machine.machine), "policy", "name",
                     text_json(policy->name), "description", text_json(policy->description ?: ""),
                     "sha256", digest, "audit", policy->audit, "partial", attack->only != 0,
                     "runtime", attack->runtime ? text_json(attack->runtime) : NULL);
    return *out ? 0 : error_memory(err);
}

static int set(json_t *report, const char *key, json_t *value, struct error *err)
{
    return json_object_set_new(report, key, value) < 0 ? error_memory(err) : 0;
}

static int add_quarter(const struct review_options *options, const struct history *history,
                       uint64_t now, json_t *report, struct error *err)
{
    struct quarter_options period = options->quarter;
    json_t *quarter = NULL;

    period.until = period.until ?: now;
    if (!period.since && history->covered < period.until)
        period.since = history->covered;
    return review_quarter(options->attack.request, options->attack.policy, &period, &quarter, err)
               ?: set(report, "quarter", quarter, err);
}

static int add_attack(const struct review_options *options, json_t *report, struct error *err)
{
    cleanup(json_decrefp) json_t *attack = NULL;

    return review_attack(&options->attack, &attack, err)
               ?: json_object_update_missing(report, attack) < 0 ? error_memory(err)
                                                                 : 0;
}

static int add_history(const struct review_options *options, const struct history *history,
                       json_t *report, struct error *err)
{
    json_t *changes = NULL;

    if (*history->fault.text)
        return set(report, "ledger_fault", text_json(history->fault.text), err);
    return history_changes(options, history, report, &changes, err)
               ?: set(report, "changes", changes, err);
}

static int gather(const struct review_options *options, json_t **report, struct error *err)
{
    cleanup(history_free) struct history history = {0};
    /* The report's time has microseconds, and the next period starts at it. */
    const uint64_t now = clock_wall() / 1000 * 1000;
    int rc = history_load(options, &history, err) ?: begin(&options->attack, now, report, err);

    rc = rc ?: add_quarter(options, &history, now, *report, err);
    if (rc == 0 && options->unwalled)
        rc = set(*report, "unwalled", json_incref(options->unwalled), err);
    rc = rc ?: add_attack(options, *report, err);
    rc = rc ?: add_history(options, &history, *report, err);
    return rc ?: set(*report, "result", report_result(*report), err);
}

int review_run(const struct review_options *options, json_t **report, struct error *err)
{
    const struct request *request = options->attack.request;
    cleanup_close int directory = report_store_open(request, options->directory, err);
    cleanup(json_decrefp) json_t *digests = json_object();
    cleanup(json_decrefp) json_t *draft = NULL;
    int rc = directory < 0 ? directory : gather(options, &draft, err);

    if (rc < 0)
        return rc;
    *report = json_incref(draft);
    rc = report_store_write(request, directory, draft, digests, err);
    if (rc < 0)
        return error_wrap(err, rc, "%s", options->directory);
    if (report_get(draft, "ledger_fault"))
        return 0;
    rc = history_enter(options, draft, digests, err);
    return rc < 0 ? error_wrap(err, rc, "the report is written, but not in the ledger") : 0;
}
