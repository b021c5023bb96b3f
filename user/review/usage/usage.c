/* json_pack() fails on a NULL value and releases the others, so one check at the end covers every
 * allocation here. */
#include "review/usage/usage.h"

#include "audit/line.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text_json.h"
#include "policy/advice/warn.h"
#include "policy/secrets.h"
#include "review/usage/patch.h"
#include "review/usage/read.h"

#include <string.h>

enum {
    SESSIONS_ENOUGH = 10
};

static json_t *number(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *moment(uint64_t time)
{
    char text[LINE_TIME_SIZE];

    return time ? json_string(line_format_time(time, text)) : json_null();
}

static void append(json_t **array, json_t *item)
{
    if (json_array_append_new(*array, item) < 0)
        json_decrefp(array);
}

static json_t *from_strings(const struct strings *list)
{
    json_t *array = json_array();

    for (size_t i = 0; i < list->count; i++)
        append(&array, text_json(list->items[i]));
    return array;
}

static json_t *from_sessions(const struct quarter_tally *tally)
{
    json_t *versions = ranking_json(&tally->versions);
    const json_t *rows = json_object_get(versions, "rows");

    for (size_t i = 0; versions && i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const bool current = strcmp(line_text(row, "sha256"), tally->digest) == 0;

        if (json_object_set_new(row, "current", json_boolean(current)) < 0)
            json_decrefp(&versions);
    }
    return json_pack("{so so so so so so so so}", "audit_containers",
                     number(tally->audit_containers), "limited", number(tally->limits.total),
                     "limits", ranking_json(&tally->limits), "reviewed", number(tally->reviewed),
                     "audit", number(tally->audit), "others", number(tally->others), "versions",
                     versions, "machines", ranking_json(&tally->machines));
}

static json_t *from_denials(const struct quarter_denials *denials)
{
    return json_pack("{so so so so so}", "total", number(denials->destinations.total),
                     "destinations", ranking_json(&denials->destinations), "programs",
                     ranking_json(&denials->programs), "labels", ranking_json(&denials->labels),
                     "requests", ranking_json(&denials->requests));
}

static json_t *from_days(const struct quarter_tally *tally)
{
    json_t *days = json_array();
    char text[LINE_TIME_SIZE];

    for (uint64_t day = 0; day < QUARTER_DAYS; day++) {
        if (!tally->denied.days[day] && !tally->audited.days[day])
            continue;
        line_format_time(day * QUARTER_DAY_SECONDS * NS_PER_SECOND, text);
        text[strcspn(text, "T")] = '\0';
        append(&days,
               json_pack("{ss so so}", "day", text, "denied", number(tally->denied.days[day]),
                         "audit", number(tally->audited.days[day])));
    }
    return days;
}

static json_t *from_doubts(const struct quarter_reading *reading)
{
    const struct quarter_tally *tally = reading->tally;
    const struct {
        bool applies;
        const char *text;
    } doubts[] = {
        {!tally->reviewed, "no session ran under this policy in the period"},
        {tally->reviewed && tally->reviewed < SESSIONS_ENOUGH,
         "fewer than 10 sessions ran under this policy"},
        {tally->reviewed && !tally->current, "no session ran under this very version of it"},
        {tally->lost > 0, "events were lost, and any of them may have used a rule"},
        {tally->unhonoured > 0, "some network or program rules did not apply to some sessions"},
        {tally->unreadable || tally->unplaced,
         "some lines could not be read, or told to belong to a policy"},
        {reading->failures.total > 0, "some records do not verify"},
        {tally->use.exhausted, "there were too many different decisions to put each to every rule"},
    };
    json_t *array = json_array();

    for (size_t i = 0; i < ARRAY_SIZE(doubts); i++)
        if (doubts[i].applies)
            append(&array, json_string(doubts[i].text));
    return array;
}

static json_t *from_rules(const struct quarter_use *use, bool patched)
{
    json_t *rules = json_array();
    char place[PATH_MAX + 32];

    for (size_t i = 0; i < use->count; i++) {
        const struct quarter_rule *rule = &use->rules[i];

        if (rule->need == QUARTER_USED)
            continue;
        snprintf(place, sizeof(place), "%s:%u:%u", rule->origin->file, rule->origin->line,
                 rule->origin->column);
        append(&rules,
               json_pack("{ss so so sb ss*}", "key", rule->net ? "network.allow" : "exec.allow",
                         "rule", text_json(rule->text), "place", text_json(place), "removed",
                         patched && quarter_use_is_spare(rule), "note", rule->kept));
    }
    return rules;
}

static json_t *from_unused(const struct request *request, const struct quarter_reading *reading)
{
    const struct quarter_tally *tally = reading->tally;
    cleanup(quarter_patch_free) struct quarter_patch patch = {0};
    struct error why;
    const bool patched = (!tally->reviewed || tally->use.exhausted
                              ? error_set(&why, ENODATA, "the records cannot show what is needed")
                              : quarter_patch_make(request, &tally->use, &patch, &why)) == 0;

    return json_pack("{so so so so so* so}", "rules", from_rules(&tally->use, patched), "weak",
                     from_doubts(reading), "patch",
                     patched ? text_json(patch.text.data) : json_null(), "file",
                     patched ? text_json(patch.file) : json_null(), "no_patch",
                     patched ? NULL : text_json(why.text), "narrower",
                     patched ? from_strings(&patch.narrower) : json_array());
}

static json_t *from_verification(const struct quarter_reading *reading)
{
    const char *ledger = reading->ledger_failed ? "failed" : reading->ledgers ? "intact" : "absent";

    return json_pack("{sb so so so so so ss}", "intact", !reading->failures.total, "records",
                     number(reading->records), "failed", number(reading->failures.total), "keys",
                     number(reading->keys.count), "trusted", from_strings(&reading->keys),
                     "failures", ranking_json(&reading->failures), "ledger", ledger);
}

/* Takes apart what warn_add() joined. */
static json_t *from_warning(char *line)
{
    static const char joint[] = ": warning: \"";
    char *rule = strstr(line, joint);
    char *text = rule ? strstr(rule + strlen(joint), "\" ") : NULL;

    if (!text)
        return json_pack("{ss ss so}", "place", "", "rule", "", "text", text_json(line));
    *rule = *text = '\0';
    return json_pack("{so so so}", "place", text_json(line), "rule",
                     text_json(rule + strlen(joint)), "text", text_json(text + 2));
}

static bool is_listed(const struct warnings *warnings, const char *rule)
{
    char quoted[sizeof(struct error)];

    snprintf(quoted, sizeof(quoted), "warning: \"%.300s\"", rule);
    for (size_t i = 0; i < warnings->lines.count; i++)
        if (strstr(warnings->lines.items[i], quoted))
            return true;
    return false;
}

/* Adds the rules that are obviously broad, of which `policy check` does not warn. */
static void add_plainly_broad(const struct policy *policy, struct warnings *out)
{
    for (size_t i = 0; i < policy->net_count; i++) {
        const struct net_rule *rule = &policy->net[i];

        if (!rule->deny && rule->destination.kind == DESTINATION_WILDCARD &&
            !is_listed(out, rule->text))
            warn_add(out, &rule->origin, rule->text,
                     "opens every name below it, and a lookup alone can carry data out");
    }
    if (policy->exec_any)
        warn_add(out, &policy->exec_any_origin, "any",
                 "lets a session run every program, also one that it brings");
}

/* A policy for other machines may name programs that this one lacks. */
static int find_broad(const struct request *request, const struct policy *policy,
                      struct warnings *out, struct error *err)
{
    cleanup(resolution_free) struct resolution resolution = {0};
    struct error why;
    const bool resolved = resolve_policy(policy, request, NULL, &resolution, &why) == 0;
    const int rc = caller_enter(&request->caller, err);

    if (rc < 0)
        return rc;
    warn_network(policy, out);
    add_plainly_broad(policy, out);
    if (resolved)
        warn_host(policy, &resolution, request, NULL, out);
    else
        out->failed |=
            strings_addf(&out->lines, "programs and files were not judged: %s", why.text) < 0;
    caller_leave(&request->caller);
    return out->failed ? error_memory(err) : 0;
}

static json_t *from_broad(const struct warnings *warnings)
{
    json_t *array = json_array();

    for (size_t i = 0; i < warnings->lines.count; i++)
        append(&array, from_warning(warnings->lines.items[i]));
    return array;
}

static json_t *from_findings(const struct request *request, const struct quarter_reading *reading,
                             const struct warnings *broad, const char *secrets)
{
    const struct quarter_tally *tally = reading->tally;
    const struct quarter_options *options = tally->options;
    const struct {
        const char *key;
        json_t *value;
    } members[] = {
        {"since", moment(options->since)},
        {"until", moment(options->until)},
        {"source", json_string(options->records ? "records" : "host")},
        {"directory", options->records ? text_json(options->records) : json_null()},
        {"events", number(tally->events)},
        {"duplicates", number(tally->duplicates)},
        {"unreadable_lines", number(tally->unreadable + tally->unplaced)},
        {"lost", number(tally->lost)},
        {"sessions", from_sessions(tally)},
        {"denials", from_denials(&tally->denied)},
        {"audit_denials", from_denials(&tally->audited)},
        {"days", from_days(tally)},
        {"unused", from_unused(request, reading)},
        {"grants", ranking_json(&tally->grants)},
        {"credentials", json_pack("{so so}", "events", ranking_json(&tally->credentials), "secrets",
                                  text_json(secrets))},
        {"broad", from_broad(broad)},
        {"verification", from_verification(reading)},
        {"skipped", ranking_json(&reading->skipped)},
    };
    json_t *object = json_object();

    for (size_t i = 0; i < ARRAY_SIZE(members); i++)
        if (json_object_set_new(object, members[i].key, members[i].value) < 0)
            json_decrefp(&object);
    return object;
}

int review_quarter(const struct request *request, const struct policy *policy,
                   const struct quarter_options *options, json_t **out, struct error *err)
{
    cleanup(quarter_tally_free) struct quarter_tally tally = {0};
    cleanup(quarter_read_free) struct quarter_reading reading = {.tally = &tally};
    cleanup(warn_free) struct warnings broad = {0};
    cleanup(buffer_free) struct buffer secrets = {0};
    int rc = quarter_tally_open(&tally, request, policy, options, err);

    if (rc < 0 || (rc = quarter_read(&reading, request, err)) < 0 ||
        (rc = find_broad(request, policy, &broad, err)) < 0 ||
        (rc = secrets_describe(policy, &secrets, err)) < 0 ||
        (rc = caller_enter(&request->caller, err)) < 0)
        return rc;
    quarter_use_finish(&tally.use);
    caller_leave(&request->caller);
    *out = from_findings(request, &reading, &broad, buffer_text(&secrets));
    return *out ? 0 : error_memory(err);
}
