/* Entries for an OTLP collector's logs in JSON, and for Splunk's HTTP Event Collector. cordon-sink
 * posts them in batches; see program/post.c. */
#include "sink/sink.h"

#include "audit/line.h"
#include "audit/who.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text_json.h"
#include "base/timestamp.h"
#include "sink/carrier.h"

#include <inttypes.h>
#include <syslog.h>

enum {
    /* A server refuses a large request for good, so a longer line would hold up all after it. */
    LINE_BYTES_MAX = 128 << 10,
    VALUE_BYTES_MAX = 4096,
    /* OpenTelemetry's severities. */
    OTLP_INFO = 9,
    OTLP_WARN = 13,
    OTLP_ERROR = 17,
};

/* A copy without its long members. */
static json_t *shorten(json_t *object)
{
    json_t *copy = json_object();
    const char *key;
    json_t *value;

    json_object_foreach(object, key, value)
        if (json_dumpb(value, NULL, 0, JSON_ENCODE_ANY | JSON_ENSURE_ASCII) <= VALUE_BYTES_MAX)
            json_object_set(copy, key, value);
    json_object_set_new(copy, "truncated", json_true());
    return copy;
}

/* Appends the line as one JSON object: the record's own bytes, or an OCSF event. */
static void add_payload(struct buffer *out, const struct sink_line *given)
{
    const struct reader_line *line = given->line;
    const bool whole = line->object && line->size <= LINE_BYTES_MAX;
    cleanup(json_decrefp) json_t *stand_in = whole          ? NULL
                                             : line->object ? shorten(line->object)
                                                            : json_pack("{ss}", "type", "lost");
    cleanup(buffer_free) struct buffer text = {0};
    struct sink_line taken = *given;

    out->failed |= !whole && line_dump(&text, stand_in) < 0;
    taken.line = whole ? line : &(struct reader_line){text.data, text.size, 0, stand_in};
    if (!out->failed)
        (given->spec->ocsf ? sink_add_ocsf : sink_add_text)(out, &taken);
}

static void put_label(void *fields, const char *key, const char *value)
{
    cleanup(buffer_free) struct buffer name = {0};

    buffer_printf(&name, "label.%s", key);
    json_object_set_new(fields, buffer_text(&name), json_string(value));
}

/* What a search needs without parsing the payload, as a flat object of strings. */
static json_t *fields_of(const struct sink_line *line)
{
    const json_t *object = line->line->object;
    json_t *fields = json_pack(
        "{sO* sO* sO* sO* ss* sO* sO*}", "session", json_object_get(object, "session"), "type",
        json_object_get(object, "type"), "verdict", json_object_get(object, "verdict"), "call",
        json_object_get(object, "call"), "session_name", who_name(line->start), "session_user",
        json_object_get(line->start, "user"), "policy", json_object_get(line->start, "policy"));

    who_each_label(line->start, put_label, fields);
    return fields;
}

static uint64_t time_of(const struct sink_line *line)
{
    uint64_t time = 0;

    return timestamp_parse(line_text(line->line->object, "time"), &time) < 0 ? clock_wall() : time;
}

static json_t *attribute(json_t *key, json_t *value)
{
    return json_pack("{so s{so}}", "key", key, "value", "stringValue", value);
}

static json_t *attributes_of(const struct sink_line *line)
{
    cleanup(json_decrefp) json_t *fields = fields_of(line);
    json_t *attributes = json_array();
    const char *key;
    json_t *value;

    json_object_foreach(fields, key, value)
        if (json_is_string(value))
            json_array_append_new(attributes,
                                  attribute(json_sprintf("cordon.%s", key), json_incref(value)));
    return attributes;
}

static void render_otlp(const struct sink_line *line, struct buffer *out)
{
    cleanup(buffer_free) struct buffer body = {0};
    const int severity = sink_severity(line->line->object);

    add_payload(&body, line);

    /* A 64-bit number is a string, and an enum a number. */
    cleanup(json_decrefp) json_t *record =
        json_pack("{so si ss s{ss} so}", "timeUnixNano", json_sprintf("%" PRIu64, time_of(line)),
                  "severityNumber",
                  severity == LOG_ERR       ? OTLP_ERROR
                  : severity == LOG_WARNING ? OTLP_WARN
                                            : OTLP_INFO,
                  "severityText",
                  severity == LOG_ERR       ? "ERROR"
                  : severity == LOG_WARNING ? "WARN"
                                            : "INFO",
                  "body", "stringValue", buffer_text(&body), "attributes", attributes_of(line));
    out->failed |= body.failed || !record || line_dump(out, record) < 0;
}

static void render_splunk(const struct sink_line *line, struct buffer *out)
{
    const uint64_t time = time_of(line);
    cleanup(json_decrefp) json_t *head = json_pack(
        "{so ss ss so}", "host", text_json(line->hostname), "source", "cordon", "sourcetype",
        line->spec->ocsf ? "cordon:ocsf" : "cordon:record", "fields", fields_of(line));
    cleanup_free char *members = json_dumps(head, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_EMBED);

    out->failed |= !members;
    buffer_printf(out, "{\"time\":%" PRIu64 ".%03" PRIu64 ",%s,\"event\":", time / NS_PER_SECOND,
                  time % NS_PER_SECOND / NS_PER_MS, members ?: "");
    add_payload(out, line);
    buffer_puts(out, "}\n");
}

static int open_carrier(struct sink *sink, struct error *err)
{
    const struct sink_spec *spec = sink->spec;

    return carrier_open(sink, sink_type_names[spec->type], spec->url, "", err);
}

const struct sink_kind sink_otlp = {render_otlp,   open_carrier,   carrier_add,
                                    carrier_flush, carrier_commit, true};
const struct sink_kind sink_splunk = {render_splunk, open_carrier,   carrier_add,
                                      carrier_flush, carrier_commit, true};
