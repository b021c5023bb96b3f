/* An event is made from one line and the first, so that a reader can begin anywhere in a record. In
 * the formats for json_pack(), `*` leaves out a member that is NULL, and a plain `o` fails on one.
 */
#include "audit/ocsf.h"

#include "audit/describe.h"
#include "audit/line.h"
#include "audit/who.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text_json.h"
#include "base/timestamp.h"

#include <string.h>

/* The schema's numbers. */
enum {
    UNKNOWN = 0,
    OTHER = 99,
    SEVERITY_INFORMATIONAL = 1,
    SEVERITY_LOW = 2,
    SEVERITY_MEDIUM = 3,
    STATUS_SUCCESS = 1,
    STATUS_FAILURE = 2,
    FILE_REGULAR = 1,
    DIRECTION_INBOUND = 1,
    DIRECTION_OUTBOUND = 2,
    CLASSES_PER_CATEGORY = 1000,
    ACTIVITIES_PER_CLASS = 100,
};

static const struct outcome {
    int action_id;
    const char *action;
    int disposition_id;
    const char *disposition;
} allowed = {1, "Allowed", 1, "Allowed"}, blocked = {2, "Denied", 2, "Blocked"},
  let_through = {1, "Allowed", 17, "Logged"};

static const char *text_of(const json_t *line, const char *key)
{
    return json_string_value(json_object_get(line, key));
}

static json_t *number_of(const json_t *line, const char *key)
{
    json_t *value = json_object_get(line, key);

    return json_is_integer(value) ? value : NULL;
}

static bool has(const json_t *line, const char *key, const char *value)
{
    return strcmp(line_text(line, key), value) == 0;
}

static const struct outcome *outcome_of(const json_t *line)
{
    if (has(line, "verdict", "deny"))
        return line_is_unenforced(line) ? &let_through : &blocked;
    return has(line, "verdict", "allow") ? &allowed : NULL;
}

static json_t *uid_of(const json_t *line)
{
    return json_sprintf("%s:%" JSON_INTEGER_FORMAT, line_text(line, "session"),
                        json_integer_value(number_of(line, "seq")));
}

/* The schema wants a process to have a pid or a uid; the line's own stands in for a missing pid. */
static json_t *process_of(const json_t *line, const char *path, const char *command)
{
    json_t *pid = number_of(line, "pid");
    const char *name = path ? basename(path) : NULL;
    json_t *file =
        path ? json_pack("{ss ss si}", "name", name, "path", path, "type_id", FILE_REGULAR) : NULL;

    return json_pack("{sO* so* ss* so* ss*}", "pid", pid, "uid", pid ? NULL : uid_of(line), "name",
                     name, "file", file, "cmd_line", command);
}

/* Who made a change to the session's rules, or else who started it. */
static json_t *user_of(const json_t *line, const json_t *start)
{
    const json_t *whose = text_of(line, "user") ? line : start;
    const json_t *uid = number_of(whose, "uid");

    if (!text_of(whose, "user"))
        return NULL;
    return json_pack("{ss so*}", "name", text_of(whose, "user"), "uid",
                     uid ? json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(uid)) : NULL);
}

static json_t *actor_of(const json_t *line, const json_t *start)
{
    const char *program = text_of(line, "program");

    return json_pack("{s{ss ss*} so* so*}", "session", "uid", line_text(line, "session"), "uid_alt",
                     who_name(start), "process",
                     program || number_of(line, "pid") ? process_of(line, program, NULL) : NULL,
                     "user", user_of(line, start));
}

/* The session as one end of a connection. */
static json_t *near_end(const json_t *line, json_t *port)
{
    return json_pack("{ss sO*}", "uid", line_text(line, "session"), "port", port);
}

static json_t *far_end(const json_t *line, json_t *port)
{
    const char *address = text_of(line, "address");
    const char *host = text_of(line, "host");
    const char *path = line_is(line, "connect") ? text_of(line, "path") : NULL;

    if (!address && !host && !path)
        return NULL;
    return json_pack("{ss* ss* ss* sO*}", "ip", address, "hostname", host, "name", path, "port",
                     port);
}

static json_t *from_connect(const json_t *line)
{
    const bool inbound = has(line, "reason", "inbound");
    json_t *port = number_of(line, "port");

    return json_pack("{so* so* s{si ss*}}", "src_endpoint",
                     inbound ? far_end(line, NULL) : near_end(line, NULL), "dst_endpoint",
                     inbound ? near_end(line, port) : far_end(line, port), "connection_info",
                     "direction_id", inbound ? DIRECTION_INBOUND : DIRECTION_OUTBOUND,
                     "protocol_name", text_of(line, "protocol"));
}

static json_t *from_dns(const json_t *line)
{
    const json_t *addresses = json_object_get(line, "addresses");
    json_t *answers = json_array_size(addresses) ? json_array() : NULL;

    for (size_t i = 0; i < json_array_size(addresses); i++) {
        const char *address = json_string_value(json_array_get(addresses, i)) ?: "";
        if (json_array_append_new(answers, json_pack("{ss}", "rdata", address)) < 0) {
            json_decref(answers);
            return NULL;
        }
    }
    return json_pack("{so s{ss ss*} so*}", "src_endpoint", near_end(line, NULL), "query",
                     "hostname", line_text(line, "host"), "type", text_of(line, "query"), "answers",
                     answers);
}

/* The schema's list is closed. Any other method is the `activity_name`. */
static const char *method_of(const json_t *line)
{
    static const char *const methods[] = {"CONNECT", "DELETE", "GET", "HEAD", "OPTIONS",
                                          "PATCH",   "POST",   "PUT", "TRACE"};

    for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
        if (has(line, "method", methods[i]))
            return methods[i];
    return NULL;
}

static json_t *from_http(const json_t *line)
{
    json_t *port = number_of(line, "port");
    json_t *status = number_of(line, "status");

    return json_pack("{so so* s{ss* s{ss* ss sO*}} so*}", "src_endpoint", near_end(line, NULL),
                     "dst_endpoint", far_end(line, port), "http_request", "http_method",
                     method_of(line), "url", "hostname", text_of(line, "host"), "path",
                     line_text(line, "path"), "port", port, "http_response",
                     status ? json_pack("{sO}", "code", status) : NULL);
}

static json_t *from_exec(const json_t *line)
{
    cleanup(buffer_free) struct buffer words = {0};

    describe_words(&words, json_object_get(line, "argv"));
    if (words.failed)
        return NULL;
    return json_pack("{so}", "process",
                     process_of(line, text_of(line, "path"), words.size ? words.data + 1 : NULL));
}

static json_t *from_credential(const json_t *line)
{
    const bool failed = has(line, "action", "fail");

    return json_pack("{s{ss ss} so*}", "entity", "name", line_text(line, "name"), "type",
                     "Credential", "status_id", failed ? json_integer(STATUS_FAILURE) : NULL);
}

static json_t *from_grant(const json_t *line)
{
    return json_pack("{s{ss ss}}", "entity", "uid", line_text(line, "session"), "type", "Policy");
}

/* A call is a request to cordon, whose `operation` is the tool. */
static json_t *from_call(const json_t *line)
{
    const json_t *milliseconds = number_of(line, "duration_ms");
    const bool ended = text_of(line, "outcome") != NULL;

    return json_pack(
        "{so s{ss s{ss}} so* sO*}", "src_endpoint", near_end(line, NULL), "api", "operation",
        line_text(line, "tool"), "request", "uid", line_text(line, "call"), "status_id",
        ended ? json_integer(has(line, "outcome", "ok") ? STATUS_SUCCESS : STATUS_FAILURE) : NULL,
        "duration", milliseconds);
}

static json_t *from_session(const json_t *line)
{
    return json_pack("{s{ss ss ss}}", "app", "name", "cordon session", "vendor_name", "cordon",
                     "uid", line_text(line, "session"));
}

static json_t *from_other(const json_t *line)
{
    (void)line;
    return json_object();
}

/* The last row takes every other type. */
static const struct kind {
    const char *type;
    int uid;
    const char *name;
    json_t *(*members)(const json_t *line);
} kinds[] = {
    {"connect", 4001, "Network Activity", from_connect},
    {"http", 4002, "HTTP Activity", from_http},
    {"dns", 4003, "DNS Activity", from_dns},
    {"exec", 1007, "Process Activity", from_exec},
    {"credential", 3004, "Entity Management", from_credential},
    {"grant", 3004, "Entity Management", from_grant},
    {"call", 6003, "API Activity", from_call},
    {"session.start", 6002, "Application Lifecycle", from_session},
    {"session.resume", 6002, "Application Lifecycle", from_session},
    {"session.end", 6002, "Application Lifecycle", from_session},
    {NULL, 0, "Base Event", from_other},
};

/* The first row that fits counts. `word` is the line's action or method; NULL fits any. */
static const struct activity {
    const char *type;
    const char *word;
    int id;
    const char *name;
} activities[] = {
    {"connect", NULL, 1, "Open"},          {"dns", NULL, 1, "Query"},
    {"exec", NULL, 1, "Launch"},           {"http", "CONNECT", 1, "Connect"},
    {"http", "DELETE", 2, "Delete"},       {"http", "GET", 3, "Get"},
    {"http", "HEAD", 4, "Head"},           {"http", "OPTIONS", 5, "Options"},
    {"http", "POST", 6, "Post"},           {"http", "PUT", 7, "Put"},
    {"http", "TRACE", 8, "Trace"},         {"http", "PATCH", 9, "Patch"},
    {"credential", "issue", 1, "Create"},  {"credential", "read", 2, "Read"},
    {"credential", "renew", 3, "Update"},  {"credential", "expire", 4, "Delete"},
    {"credential", "revoke", 4, "Delete"}, {"grant", NULL, 3, "Update"},
    {"session.start", NULL, 3, "Start"},   {"session.end", NULL, 4, "Stop"},
};

static struct activity activity_of(const json_t *line)
{
    const char *word = text_of(line, "action") ?: text_of(line, "method") ?: line_text(line, "type");

    if (line_is(line, "connect") && outcome_of(line) == &blocked)
        return (struct activity){.id = 5, .name = "Refuse"};
    for (const struct activity *row = activities; row < activities + ARRAY_SIZE(activities); row++)
        if (line_is(line, row->type) && (!row->word || strcmp(row->word, word) == 0))
            return *row;
    return (struct activity){.id = OTHER, .name = word};
}

static int severity_of(const json_t *line)
{
    if (outcome_of(line) == &let_through)
        return SEVERITY_LOW;
    if (outcome_of(line) == &blocked || line_is(line, "lost") || has(line, "action", "fail") ||
        has(line, "reason", "crash"))
        return SEVERITY_MEDIUM;
    return SEVERITY_INFORMATIONAL;
}

static json_t *classify(const struct kind *kind, const json_t *line)
{
    const struct activity activity = activity_of(line);

    return json_pack("{si si ss si ss si si}", "category_uid", kind->uid / CLASSES_PER_CATEGORY,
                     "class_uid", kind->uid, "class_name", kind->name, "activity_id", activity.id,
                     "activity_name", activity.name, "type_uid",
                     kind->uid * ACTIVITIES_PER_CLASS + activity.id, "severity_id",
                     severity_of(line));
}

static void add_tag(void *tags, const char *key, const char *value)
{
    json_array_append_new(tags, json_pack("{ss ss}", "name", key, "value", value));
}

static json_t *metadata_of(const json_t *line, const json_t *start)
{
    json_t *tags = json_object_size(json_object_get(start, "labels")) ? json_array() : NULL;

    who_each_label(start, add_tag, tags);
    return json_pack("{ss s{ss ss} s[ss] so ss ss ss so*}", "version", OCSF_VERSION, "product",
                     "name", "cordon", "vendor_name", "cordon", "profiles", "host",
                     "security_control", "uid", uid_of(line), "correlation_uid",
                     line_text(line, "session"), "event_code", line_text(line, "type"),
                     "original_time", line_text(line, "time"), "tags", tags);
}

static json_t *policy_of(const json_t *start)
{
    if (!text_of(start, "policy"))
        return NULL;
    return json_pack("{ss ss*}", "name", text_of(start, "policy"), "uid",
                     text_of(start, "policy_sha256"));
}

static json_t *circumstances(const json_t *line, const json_t *start, const char *host)
{
    const char *node = text_of(line, "node") ?: text_of(start, "node");
    uint64_t time = 0;

    timestamp_parse(line_text(line, "time"), &time);
    return json_pack("{sI sO* ss* ss* so s{si so} so so*}", "time", (json_int_t)(time / NS_PER_MS),
                     "count", number_of(line, "count"), "message", text_of(line, "message"),
                     "status_detail", text_of(line, "reason"), "metadata", metadata_of(line, start),
                     "device", "type_id", UNKNOWN, "hostname", text_json(node ?: host), "actor",
                     actor_of(line, start), "policy", policy_of(start));
}

static json_t *decision(const json_t *line)
{
    const struct outcome *outcome = outcome_of(line);

    if (!outcome)
        return json_object();
    return json_pack("{si ss si ss}", "action_id", outcome->action_id, "action", outcome->action,
                     "disposition_id", outcome->disposition_id, "disposition",
                     outcome->disposition);
}

int ocsf_add(struct buffer *out, const json_t *line, const json_t *start, const char *host)
{
    const struct kind *kind = kinds;

    while (kind->type && !line_is(line, kind->type))
        kind++;

    cleanup(json_decrefp) json_t *event = classify(kind, line);
    if (!event || json_object_update_new(event, circumstances(line, start, host)) < 0 ||
        json_object_update_new(event, decision(line)) < 0 ||
        json_object_update_new(event, kind->members(line)) < 0 ||
        json_object_set_new(event, "unmapped", json_deep_copy(line)) < 0)
        return -ENOMEM;
    return line_dump(out, event);
}
