#include "review/usage/tally.h"

#include "audit/line.h"
#include "audit/who.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/timestamp.h"
#include "store/store.h"

#include <string.h>

enum {
    SESSIONS_MAX = 300000, /* about 110 MB */
    RUNS_MAX = 4,
    NODE_SIZE = 65,
    LABEL_BYTES_MAX = 256, /* of one session's; those that do not fit are passed over */
};

struct run {
    uint64_t first, last;
};

struct sighting {
    bool reviewed, audit, unhonoured, counted, verified, container;
    char *labels; /* each ends with a NUL, and an empty one ends the list; or NULL */
    /* The ranges of `seq` that were counted. If only the highest were kept, one forged `seq` would
     * hide all later lines. */
    struct run runs[RUNS_MAX];
    char digest[POLICY_DIGEST_SIZE];
    char node[NODE_SIZE];
};

int quarter_tally_open(struct quarter_tally *tally, const struct request *request,
                       const struct policy *policy, const struct quarter_options *options,
                       struct error *err)
{
    tally->options = options;
    tally->denied.days = calloc(QUARTER_DAYS, sizeof(uint64_t));
    tally->audited.days = calloc(QUARTER_DAYS, sizeof(uint64_t));
    tally->index = json_object();
    if (!tally->index || !tally->denied.days || !tally->audited.days)
        return error_memory(err);
    return policy_digest(policy, tally->digest, err)
               ?: quarter_use_open(&tally->use, request, policy, err);
}

static struct sighting *find(const struct quarter_tally *tally, const char *id)
{
    const json_t *index = json_object_get(tally->index, id);

    return index ? &tally->sessions[json_integer_value(index)] : NULL;
}

static void add_label(void *context, const char *key, const char *value)
{
    struct buffer *labels = context;

    if (labels->size + strlen(key) + strlen(value) < LABEL_BYTES_MAX)
        buffer_printf(labels, "%s=%s%c", key, value, '\0');
}

static char *labels_of(const json_t *start)
{
    cleanup(buffer_free) struct buffer labels = {0};

    who_each_label(start, add_label, &labels);

    char *copy = labels.size && !labels.failed ? calloc(1, labels.size + 1) : NULL;
    return copy ? memcpy(copy, labels.data, labels.size) : NULL;
}

static struct sighting *begin(struct quarter_tally *tally, const char *id, const json_t *start)
{
    if (tally->session_count == SESSIONS_MAX)
        return NULL;

    struct sighting *session =
        array_push(&tally->sessions, &tally->session_count, sizeof(*session));
    if (!session ||
        json_object_set_new(tally->index, id, json_integer(session - tally->sessions)) < 0)
        return NULL;
    snprintf(session->digest, sizeof(session->digest), "%s", line_text(start, "policy_sha256"));
    snprintf(session->node, sizeof(session->node), "%s", line_text(start, "node"));
    session->reviewed = strcmp(line_text(start, "policy"), tally->use.policy->name) == 0;
    session->audit = strcmp(line_text(start, "mode"), "audit") == 0;
    session->container = *line_text(start, "cgroup");
    session->labels = session->reviewed ? labels_of(start) : NULL;

    const json_t *keys = json_object_get(start, "unhonoured");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *key = json_string_value(json_array_get(keys, i)) ?: "";

        session->unhonoured |= strstr(key, "exec") == key || strstr(key, "network") == key;
    }
    return session;
}

/* 1 for a line that is new, 0 for one that was taken before, -1 if there is no room to note it. */
static int take_seq(struct sighting *session, uint64_t seq)
{
    for (size_t i = 0; i < RUNS_MAX; i++)
        if (seq >= session->runs[i].first && seq <= session->runs[i].last)
            return 0;
    for (size_t i = 0; i < RUNS_MAX; i++) {
        struct run *run = &session->runs[i];

        if (!run->last || run->last + 1 == seq) {
            *run = (struct run){run->first ?: seq, seq};
            return 1;
        }
    }
    return -1;
}

static void count_session(struct quarter_tally *tally, struct sighting *session)
{
    session->counted = true;
    if (!session->reviewed) {
        tally->others++;
        return;
    }
    tally->reviewed++;
    tally->audit += session->audit;
    tally->audit_containers += session->audit && session->container;
    tally->unhonoured += session->unhonoured;
    tally->current += strcmp(session->digest, tally->digest) == 0;
    ranking_add(&tally->versions, 1, RANKING_CELLS("sha256", session->digest));
    ranking_add(&tally->machines, 1, RANKING_CELLS("node", session->node));
}

static void describe_destination(const json_t *line, char *out, size_t size)
{
    const json_int_t port = json_integer_value(json_object_get(line, "port"));
    const char *host =
        *line_text(line, "host") ? line_text(line, "host") : line_text(line, "address");
    const char *protocol = line_text(line, "protocol");
    const bool udp = strcmp(protocol, "udp") == 0, brackets = strchr(host, ':') != NULL;

    if (*host && port)
        snprintf(out, size, "%s%s%.300s%s:%lld", udp ? "udp://" : "", brackets ? "[" : "", host,
                 brackets ? "]" : "", port);
    else if (*host)
        snprintf(out, size, "%s", host);
    else if (*line_text(line, "path"))
        snprintf(out, size, "%s", line_text(line, "path"));
    else
        snprintf(out, size, "%s", *protocol ? protocol : line_text(line, "name"));
}

static void add_denial(struct quarter_denials *denials, const struct sighting *session,
                       const json_t *line, uint64_t time, uint64_t count)
{
    char destination[RANKING_CELL_BYTES + 1];
    const char *program = line_text(line, "program");
    const uint64_t day = time / NS_PER_SECOND / QUARTER_DAY_SECONDS;

    describe_destination(line, destination, sizeof(destination));
    ranking_add(&denials->destinations, count,
                RANKING_CELLS("destination", *destination ? destination : "(unknown)", "type",
                              line_text(line, "type"), "reason", line_text(line, "reason")));
    ranking_add(&denials->programs, count,
                RANKING_CELLS("program", *program ? program : "(not recorded)"));
    for (const char *label = session->labels; label && *label; label += strlen(label) + 1)
        ranking_add(&denials->labels, count, RANKING_CELLS("label", label));
    if (line_is(line, "http"))
        ranking_add(&denials->requests, count,
                    RANKING_CELLS("method", line_text(line, "method"), "host",
                                  line_text(line, "host"), "path", line_text(line, "path")));
    ranking_count(&denials->days[day < QUARTER_DAYS ? day : QUARTER_DAYS - 1], count);
}

static void add_event(struct quarter_tally *tally, const struct sighting *session,
                      const json_t *line, uint64_t time)
{
    const json_int_t folded = json_integer_value(json_object_get(line, "count"));
    const uint64_t count = folded > 0 ? (uint64_t)folded : 1;
    const char *verdict = line_text(line, "verdict");
    const bool denied = strcmp(verdict, "deny") == 0, unenforced = line_is_unenforced(line);

    if (*verdict)
        ranking_count(&tally->events, count);
    if (denied)
        add_denial(unenforced ? &tally->audited : &tally->denied, session, line, time, count);
    if (*verdict && (!denied || unenforced))
        quarter_use_note(&tally->use, line);
    if (line_is(line, "lost"))
        ranking_count(&tally->lost, count);
    else if (line_is(line, "credential") && !denied)
        ranking_add(
            &tally->credentials, count,
            RANKING_CELLS("name", line_text(line, "name"), "action", line_text(line, "action")));
    else if (line_is(line, "session.end") && strstr(line_text(line, "reason"), "-limit"))
        ranking_add(&tally->limits, 1, RANKING_CELLS("reason", line_text(line, "reason")));
    else if (line_is(line, "grant"))
        ranking_add(&tally->grants, 1,
                    RANKING_CELLS("time", line_text(line, "time"), "session",
                                  line_text(line, "session"), "action", line_text(line, "action"),
                                  "rule", line_text(line, "rule"), "user",
                                  line_text(line, "user")));
}

void quarter_tally_add(struct quarter_tally *tally, const json_t *line)
{
    const json_int_t seq = json_integer_value(json_object_get(line, "seq"));
    const char *id = line_text(line, "session");
    uint64_t time;

    if (seq > 0 && !json_object_get(line, "session"))
        return; /* a ledger's */
    if (seq <= 0 || json_integer_value(json_object_get(line, "v")) != RECORD_VERSION ||
        !store_is_id(id) || timestamp_parse(line_text(line, "time"), &time) < 0) {
        tally->unreadable++;
        return;
    }

    struct sighting *session = find(tally, id);
    if (!session && line_is(line, "session.start"))
        session = begin(tally, id, line);

    const int fresh = session ? take_seq(session, (uint64_t)seq) : -1;
    if (time < tally->options->since || (tally->options->until && time >= tally->options->until))
        return;
    tally->unplaced += fresh < 0;
    tally->duplicates += fresh == 0;
    if (fresh <= 0)
        return;
    if (!session->counted)
        count_session(tally, session);
    if (session->reviewed)
        add_event(tally, session, line, time);
}

bool quarter_tally_is_first_copy(struct quarter_tally *tally, const char *id)
{
    struct sighting *session = find(tally, id);
    const bool first = !session || !session->verified;

    if (session)
        session->verified = true;
    return first;
}

void quarter_tally_free(struct quarter_tally *tally)
{
    struct ranking *const tables[] = {
        &tally->versions,         &tally->machines,
        &tally->grants,           &tally->credentials,
        &tally->denied.programs,  &tally->denied.destinations,
        &tally->audited.programs, &tally->audited.destinations,
        &tally->denied.labels,    &tally->denied.requests,
        &tally->audited.labels,   &tally->audited.requests,
        &tally->limits,
    };

    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        ranking_free(tables[i]);
    free(tally->denied.days);
    free(tally->audited.days);
    for (size_t i = 0; i < tally->session_count; i++)
        free(tally->sessions[i].labels);
    free(tally->sessions);
    json_decref(tally->index);
    quarter_use_free(&tally->use);
}
