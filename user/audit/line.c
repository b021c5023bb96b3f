#include "audit/line.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/text_json.h"

#include <string.h>
#include <sys/utsname.h>
#include <time.h>

/* Whoever starts a container chooses its names, and every line repeats them. */
enum {
    IDENTITY_BYTES_MAX = 512
};

static const char *const identity_keys[] = {"node", "namespace", "pod", "container", "image", NULL};

static const char *const types[EVENT_LOST + 1] = {
    [EVENT_CONNECT] = "connect", [EVENT_DNS] = "dns",
    [EVENT_EXEC] = "exec",       [EVENT_CREDENTIAL] = "credential",
    [EVENT_GRANT] = "grant",     [EVENT_LOST] = "lost",
    [EVENT_HTTP] = "http",       [EVENT_LIMIT] = "limit",
    [EVENT_CALL] = "call",       [EVENT_FILE] = "file",
};

static const char *const verdicts[VERDICT_DENY + 1] = {
    [VERDICT_ALLOW] = "allow",
    [VERDICT_DENY] = "deny",
};

/* A switch, so that the compiler notices a reason without a word. */
static const char *reason_word(enum event_reason reason)
{
    switch (reason) {
    case REASON_NONE:
        break;
    case REASON_UNDECLARED:
        return "undeclared";
    case REASON_DENY_RULE:
        return "deny-rule";
    case REASON_OWN_LOOPBACK:
        return "own-loopback";
    case REASON_UNREACHABLE:
        return "unreachable";
    case REASON_HOST_SERVICE:
        return "host-service";
    case REASON_INBOUND:
        return "inbound";
    case REASON_MULTICAST:
        return "multicast";
    case REASON_PACKET:
        return "packet";
    case REASON_SOURCE_PORT:
        return "source-port";
    case REASON_NAME_SERVER:
        return "name-server";
    case REASON_RUNNING:
        return "running";
    case REASON_SOCKET_KIND:
        return "socket-kind";
    case REASON_TLS_NAME:
        return "tls-name";
    case REASON_TLS_NO_NAME:
        return "tls-no-name";
    case REASON_TLS_UNREADABLE:
        return "tls-unreadable";
    case REASON_UPSTREAM_FAILED:
        return "upstream-failed";
    case REASON_REBINDING_LOCAL:
        return "rebinding-local";
    case REASON_REBINDING_PRIVATE:
        return "rebinding-private";
    case REASON_CHANGED:
        return "changed";
    case REASON_LOADER:
        return "loader";
    case REASON_HELD:
        return "held";
    case REASON_LIBRARY:
        return "library";
    case REASON_OUTSIDE_SESSION:
        return "outside-session";
    case REASON_EXPIRED:
        return "expired";
    case REASON_BROKERED:
        return "brokered";
    case REASON_PROXY:
        return "proxy";
    case REASON_PROXY_FAILED:
        return "proxy-failed";
    case REASON_HTTP_HOST:
        return "http-host";
    case REASON_HTTP_METHOD:
        return "http-method";
    case REASON_HTTP_PATH:
        return "http-path";
    case REASON_HTTP_MALFORMED:
        return "http-malformed";
    case REASON_HTTP_OVERRIDE:
        return "http-override";
    case REASON_HTTP_CREDENTIAL:
        return "http-credential";
    case REASON_HTTP_ENCODED:
        return "http-encoded";
    }
    return NULL;
}

/* A failed allocation anywhere frees `*object` and leaves NULL, which later steps pass on. */
static void put(json_t **object, const char *key, json_t *value)
{
    if (json_object_set_new_nocheck(*object, key, value) < 0)
        json_decref(take_pointer(object));
}

static void push(json_t **array, json_t *value)
{
    if (json_array_append_new(*array, value) < 0)
        json_decref(take_pointer(array));
}

static void put_text(json_t **object, const char *key, const char *text)
{
    if (text)
        put(object, key, text_json(text));
}

static void put_count(json_t **object, const char *key, uint64_t count)
{
    put(object, key, json_integer((json_int_t)(count > INT64_MAX ? INT64_MAX : count)));
}

static void put_time(json_t **object, const char *key, uint64_t time)
{
    char text[LINE_TIME_SIZE];

    put_text(object, key, line_format_time(time, text));
}

static json_t *from_address(const struct address *address)
{
    char text[INET6_ADDRSTRLEN];

    return json_string(address_format(address, text));
}

static json_t *from_addresses(const struct address *addresses, size_t count)
{
    json_t *array = json_array();

    for (size_t i = 0; i < count; i++)
        push(&array, from_address(&addresses[i]));
    return array;
}

static json_t *from_words(char *const *words)
{
    json_t *array = json_array();

    for (; words && *words; words++)
        push(&array, text_json(*words));
    return array;
}

static json_t *from_labels(const struct strings *labels)
{
    json_t *object = json_object();

    for (size_t i = 0; labels && i < labels->count; i++) {
        cleanup(buffer_free) struct buffer label = {0};
        text_add_utf8(&label, labels->items[i]);
        if (label.failed) {
            json_decref(object);
            return NULL;
        }
        char *equals = strchr(label.data, '=');
        if (equals)
            *equals = '\0';
        put_text(&object, label.data, equals ? equals + 1 : "");
    }
    return object;
}

static json_t *from_totals(const struct tally *tally)
{
    json_t *totals = json_object();
    const size_t last = tally->totals[EVENT_FILE][VERDICT_DENY] ? EVENT_FILE : EVENT_HTTP;

    for (size_t type = EVENT_CONNECT; type <= last; type++) {
        json_t *counts = json_object();
        for (size_t verdict = VERDICT_ALLOW; verdict <= VERDICT_DENY; verdict++)
            put_count(&counts, verdicts[verdict], tally->totals[type][verdict]);
        if (tally->unenforced[type])
            put_count(&counts, "unenforced", tally->unenforced[type]);
        put(&totals, types[type], counts);
    }
    put_count(&totals, types[EVENT_LOST], tally->totals[EVENT_LOST][VERDICT_NONE]);
    return totals;
}

static json_t *begin(const struct tally *tally, const char *type, uint64_t time)
{
    json_t *line = json_object();

    put_count(&line, "v", RECORD_VERSION);
    put_count(&line, "seq", tally->seq + 1);
    put_time(&line, "time", time ? time : clock_wall());
    put_text(&line, "session", tally->session);
    put_text(&line, "type", type);
    return line;
}

static int append(const char *data, size_t size, void *buffer)
{
    buffer_add(buffer, data, size);
    return 0;
}

static int encode(struct buffer *out, const json_t *object, size_t flags)
{
    return json_dump_callback(object, append, out, JSON_COMPACT | JSON_ENSURE_ASCII | flags);
}

/* Ends the line that begins at `before`, or takes it out. `more` holds further members, already
 * encoded. */
static int end_line(struct buffer *out, size_t before, const char *more)
{
    if (more) {
        buffer_puts(out, ",");
        buffer_puts(out, more);
    }
    buffer_puts(out, "}\n");
    if (!out->failed)
        return 0;
    out->size = before;
    out->failed = false;
    if (out->data)
        out->data[before] = '\0';
    return -ENOMEM;
}

static int dump(struct buffer *out, const json_t *object, const char *more)
{
    const size_t before = out->size;

    buffer_puts(out, "{");
    if (encode(out, object, JSON_EMBED) < 0)
        out->failed = true;
    return end_line(out, before, more);
}

/* Only a container's session.start has a `cgroup`. */
static int learn_identity(struct tally *tally, const json_t *start)
{
    if (!json_object_get(start, "cgroup"))
        return 0;

    cleanup(json_decrefp) json_t *identity = json_object();
    for (const char *const *key = identity_keys; *key; key++)
        put_text(&identity, *key, json_string_value(json_object_get(start, *key)));
    buffer_free(&tally->identity);
    return encode(&tally->identity, identity, JSON_EMBED) < 0 || tally->identity.failed ? -ENOMEM
                                                                                        : 0;
}

static void put_name(json_t **line, const char *key, const char *name)
{
    char cut[IDENTITY_BYTES_MAX + 1];

    if (!name || !*name)
        return;
    snprintf(cut, sizeof(cut), "%s", name);
    put_text(line, key, cut);
}

static void put_container(json_t **line, const struct record_container *container)
{
    put_name(line, "namespace", container->namespace);
    put_name(line, "pod", container->pod);
    put_name(line, "container",
             container->name && *container->name ? container->name : container->id);
    put_name(line, "image", container->image);
    put_name(line, "container_id", container->id);
    put_text(line, "cgroup", container->cgroup ?: "");
}

static int commit(struct buffer *out, struct tally *tally, const json_t *line)
{
    const int rc =
        line ? dump(out, line, tally->identity.size ? tally->identity.data : NULL) : -ENOMEM;

    if (rc == 0)
        tally->seq++;
    return rc;
}

int line_add_start(struct buffer *out, struct tally *tally, const struct record_start *start)
{
    cleanup(json_decrefp) json_t *line = begin(tally, "session.start", 0);
    char *const program[] = {start->command ? start->command[0] : NULL, NULL};
    struct utsname host = {0};

    uname(&host);
    put_text(&line, "name", start->name);
    put_text(&line, "policy", start->policy);
    put_text(&line, "policy_sha256", start->policy_sha256);
    put_text(&line, "signer", start->signer);
    put_text(&line, "mode", start->audit ? "audit" : "enforce");
    put_text(&line, "engine", start->engine);
    put_text(&line, "node", host.nodename);
    put_text(&line, "user", start->user);
    put_count(&line, "uid", start->uid);
    put(&line, "command", from_words(tally->omit_arguments ? program : start->command));
    if (tally->omit_arguments)
        put(&line, "arguments", json_false());
    put(&line, "labels", from_labels(start->labels));
    put_text(&line, "workspace", start->workspace);
    if (start->parent)
        put_text(&line, "parent", start->parent);
    if (start->snapshot)
        put(&line, "snapshot", json_true());
    if (start->container)
        put_container(&line, start->container);
    if (start->container && start->container->restart_of) {
        put_text(&line, "restart_of", start->container->restart_of);
        put(&line, "gap_ms", json_integer((json_int_t)start->container->gap_ms));
    }
    if (start->unhonoured && start->unhonoured->count)
        put(&line, "unhonoured", from_words(start->unhonoured->items));
    return commit(out, tally, line) ?: learn_identity(tally, line);
}

int line_add_note(struct buffer *out, struct tally *tally, const char *type, const char *message)
{
    cleanup(json_decrefp) json_t *line = begin(tally, type, 0);

    put_text(&line, "message", message);
    return commit(out, tally, line);
}

/* Events come by the hundred thousand a second, and building an object for each takes most of that
 * time. So their members are appended one by one; jansson still encodes every value that is not a
 * number or one of cordon's own words. */
static void add_key(struct buffer *out, const char *key)
{
    buffer_puts(out, ",\"");
    buffer_puts(out, key);
    buffer_puts(out, "\":");
}

static void add_value(struct buffer *out, const char *key, json_t *value)
{
    add_key(out, key);
    if (!value || encode(out, value, JSON_ENCODE_ANY) < 0)
        out->failed = true;
    json_decref(value);
}

static void add_text(struct buffer *out, const char *key, const char *text)
{
    if (text)
        add_value(out, key, text_json(text));
}

/* Only for text that cordon made, and that needs no escape. */
static void add_word(struct buffer *out, const char *key, const char *word)
{
    if (!word)
        return;
    add_key(out, key);
    buffer_puts(out, "\"");
    buffer_puts(out, word);
    buffer_puts(out, "\"");
}

/* Leaves a 0 out. */
static void add_count(struct buffer *out, const char *key, uint64_t count)
{
    char digits[sizeof("9223372036854775807")];
    size_t first = sizeof(digits);

    if (!count)
        return;
    for (uint64_t left = count > INT64_MAX ? INT64_MAX : count; left > 0; left /= 10)
        digits[--first] = (char)('0' + left % 10);
    add_key(out, key);
    buffer_add(out, digits + first, sizeof(digits) - first);
}

static void add_subject(struct buffer *out, const struct tally *tally, const struct event *event)
{
    char address[INET6_ADDRSTRLEN];
    char time[LINE_TIME_SIZE];

    add_text(out, "protocol", event->protocol);
    if (event->address)
        add_word(out, "address", address_format(event->address, address));
    add_count(out, "port", event->port);
    add_count(out, "host_port", event->host_port);
    add_text(out, "host", event->host);
    add_text(out, "query", event->query);
    if (event->address_count)
        add_value(out, "addresses", from_addresses(event->addresses, event->address_count));
    add_text(out, "method", event->method);
    add_text(out, "path", event->path);
    add_count(out, "status", event->status);
    if (event->argv && !tally->omit_arguments)
        add_value(out, "argv", from_words(event->argv->items));
    add_text(out, "name", event->name);
    add_text(out, "action", event->action);
    if (event->expires)
        add_word(out, "expires", line_format_time(event->expires, time));
    add_text(out, "user", event->user);
    add_text(out, "message", event->message);
}

static void add_call(struct buffer *out, const struct tally *tally, const struct event *event)
{
    add_text(out, "call", event->call);
    add_text(out, "tool", event->tool);
    add_text(out, "command", tally->omit_arguments ? NULL : event->command);
    add_word(out, "outcome", event->outcome);
    if (event->exit_status)
        add_value(out, "status", json_integer(*event->exit_status));
    if (event->outcome)
        add_value(out, "duration_ms", json_integer((json_int_t)(event->duration / NS_PER_MS)));
}

static void add_head(struct buffer *out, const struct tally *tally, const struct event *event)
{
    char time[LINE_TIME_SIZE];

    _Static_assert(RECORD_VERSION == 1, "the next line spells it");
    buffer_puts(out, "{\"v\":1");
    add_count(out, "seq", tally->seq + 1);
    add_word(out, "time", line_format_time(event->time ?: clock_wall(), time));
    add_word(out, "session", tally->session);
    add_word(out, "type", types[event->type]);
    add_word(out, "verdict", verdicts[event->verdict]);
}

int line_add_event(struct buffer *out, struct tally *tally, const struct event *event)
{
    const size_t before = out->size;
    const uint64_t count = event->count ? event->count : 1;
    const bool unenforced = event->unenforced && event->verdict == VERDICT_DENY;

    add_head(out, tally, event);
    if (unenforced)
        add_value(out, "enforced", json_false());
    if (event->held)
        add_value(out, "held", json_true());
    add_word(out, "reason", reason_word(event->reason));
    add_text(out, "rule", event->rule);
    add_count(out, "pid", event->pid);
    add_text(out, "program", event->program);
    add_call(out, tally, event);
    add_subject(out, tally, event);
    if (count > 1 || event->type == EVENT_LOST)
        add_count(out, "count", count);

    const int rc = end_line(out, before, tally->identity.size ? tally->identity.data : NULL);
    if (rc < 0)
        return rc;
    tally->seq++;
    tally->totals[event->type][event->verdict] += count;
    tally->unenforced[event->type] += unenforced ? count : 0;
    return 0;
}

int line_add_end(struct buffer *out, struct tally *tally, const struct record_end *end)
{
    cleanup(json_decrefp) json_t *line = begin(tally, "session.end", 0);

    if (end->status >= 0)
        put_count(&line, "status", (uint64_t)end->status);
    put_text(&line, "reason", end->reason);
    put_text(&line, "message", end->message);
    put(&line, "totals", from_totals(tally));
    return commit(out, tally, line);
}

int line_recount(struct tally *tally, const json_t *line)
{
    const json_int_t seq = json_integer_value(json_object_get(line, "seq"));
    const json_int_t folded = json_integer_value(json_object_get(line, "count"));
    const uint64_t count = folded > 0 ? (uint64_t)folded : 1;
    size_t verdict = VERDICT_DENY;

    if (seq > 0 && (uint64_t)seq > tally->seq)
        tally->seq = (uint64_t)seq;
    while (verdict > VERDICT_NONE && strcmp(line_text(line, "verdict"), verdicts[verdict]) != 0)
        verdict--;
    for (size_t type = 0; type < ARRAY_SIZE(types); type++) {
        if (!line_is(line, types[type]))
            continue;
        tally->totals[type][verdict] += count;
        tally->unenforced[type] += line_is_unenforced(line) ? count : 0;
    }
    return line_is(line, "session.start") ? learn_identity(tally, line) : 0;
}

const char *line_text(const json_t *line, const char *key)
{
    return json_string_value(json_object_get(line, key)) ?: "";
}

bool line_is_unenforced(const json_t *line)
{
    return json_is_false(json_object_get(line, "enforced"));
}

bool line_is(const json_t *line, const char *type)
{
    return strcmp(line_text(line, "type"), type) == 0;
}

int line_dump(struct buffer *out, const json_t *object)
{
    return dump(out, object, NULL);
}

const char *line_format_time(uint64_t time, char out[LINE_TIME_SIZE])
{
    const time_t seconds = (time_t)(time / NS_PER_SECOND);
    struct tm parts = {0};

    gmtime_r(&seconds, &parts);
    const size_t size = strftime(out, LINE_TIME_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(out + size, LINE_TIME_SIZE - size, ".%06uZ", (unsigned)(time % NS_PER_SECOND / 1000));
    return out;
}
