/* RFC 5424 messages. The carrier's counts are those of RFC 5425. One carrier is one connection;
 * program/main.c says how its end stands in for an acknowledgement. */
#include "sink/sink.h"

#include "audit/line.h"
#include "audit/who.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "sink/carrier.h"

#include <string.h>
#include <syslog.h>

/* 32473 is the enterprise number that RFC 5612 reserves for examples; cordon has none. */
#define SD_ID "cordon@32473"
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.:_-"

enum {
    FIELD_MAX = 32, /* of MSGID, the shortest */
};

static int open_carrier(struct sink *sink, struct error *err)
{
    const struct sink_spec *spec = sink->spec;
    char port[sizeof("65535")];

    snprintf(port, sizeof(port), "%u", spec->port);
    return carrier_open(sink, sink_transport_names[spec->transport], spec->host, port, err);
}

/* The header has no escapes, so only cordon's own words go there. */
static const char *plain(const char *text, size_t limit)
{
    return text[0] && !text[strspn(text, PLAIN)] && strlen(text) <= limit ? text : "-";
}

static const char *field(const json_t *line, const char *key)
{
    return plain(line_text(line, key), FIELD_MAX);
}

/* Adds nothing for an empty value. */
static void add_parameter(struct buffer *out, const char *name, const char *value)
{
    cleanup(buffer_free) struct buffer printable = {0};

    if (!value || !*value)
        return;
    text_add_printable(&printable, value);
    buffer_printf(out, " %s=\"", name);
    for (const char *next = buffer_text(&printable); *next; next++) {
        if (strchr("\"\\]", *next))
            buffer_puts(out, "\\");
        buffer_add(out, next, 1);
    }
    buffer_puts(out, "\"");
    out->failed |= printable.failed;
}

/* A parameter's name cannot hold every key, but a name may be repeated. */
static void add_label(void *out, const char *key, const char *value)
{
    cleanup(buffer_free) struct buffer label = {0};

    buffer_printf(&label, "%s=%s", key, value);
    add_parameter(out, "label", label.data);
}

static void add_structured_data(struct buffer *out, const json_t *line, const json_t *start)
{
    buffer_printf(out, "[" SD_ID " session=\"%s\" seq=\"%lld\"", field(line, "session"),
                  json_integer_value(json_object_get(line, "seq")));
    add_parameter(out, "verdict", line_text(line, "verdict"));
    add_parameter(out, "name", who_name(start));
    add_parameter(out, "user", line_text(start, "user"));
    add_parameter(out, "policy", line_text(start, "policy"));
    who_each_label(start, add_label, out);
    buffer_puts(out, "] ");
}

static void render(const struct sink_line *line, struct buffer *out)
{
    const json_t *object = line->line->object;

    buffer_printf(out, "<%d>1 %s %s cordon - %s ", LOG_AUTHPRIV | sink_severity(object),
                  field(object, "time"), plain(line->hostname, HOST_NAME_MAX),
                  field(object, "type"));
    if (object)
        add_structured_data(out, object, line->start);
    else
        buffer_puts(out, "- ");
    (line->spec->ocsf ? sink_add_ocsf : sink_add_text)(out, line);
}

const struct sink_kind sink_syslog = {render,        open_carrier,   carrier_add,
                                      carrier_flush, carrier_commit, true};
