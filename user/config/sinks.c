#include "config/sinks.h"

#include "base/address.h"
#include "base/cleanup.h"
#include "policy/schema_values.h"

#include <string.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    PORT_SYSLOG = 514,
    PORT_SYSLOG_TLS = 6514,
};

const char *const sink_type_names[] = {"journald", "syslog", "file", "otlp", "splunk", NULL};
const char *const sink_transport_names[] = {"tls", "tcp", "udp", NULL};
static const char *const none[] = {NULL};

static struct sink_spec *spec_of(const struct reading *reading)
{
    return reading->context;
}

static int read_type(struct reading *reading, const char *text, struct error *err)
{
    const int index = table_choose(text, sink_type_names, none, err);

    if (index < 0)
        return index;
    spec_of(reading)->type = (enum sink_type)index;
    return 0;
}

static int read_name(struct reading *reading, const char *text, struct error *err)
{
    if (strlen(text) > SINK_NAME_MAX || text[strspn(text, ALPHANUMERIC "_-")])
        return error_set(err, EINVAL,
                         "\"%.80s\" cannot name a sink; use up to %d letters, digits, _ and -",
                         text, SINK_NAME_MAX);
    return value_text(text, &spec_of(reading)->name, err);
}

static int add_line_type(struct reading *reading, const char *text, const struct origin *origin,
                         struct error *err)
{
    static const char *const types[] = {
        "connect", "dns",           "exec",           "file",        "credential",
        "http",    "grant",         "limit",          "call",        "lost",
        "seal",    "session.start", "session.resume", "session.end", NULL,
    };
    const int index = table_choose(text, types, none, err);

    (void)origin;
    if (index < 0)
        return index;
    return strings_add(&spec_of(reading)->types, types[index]) < 0 ? error_memory(err) : 0;
}

static int read_denied(struct reading *reading, const char *text, struct error *err)
{
    return value_truth(text, &spec_of(reading)->denied, err);
}

static int read_host(struct reading *reading, const char *text, struct error *err)
{
    struct address address;

    if (address_parse(text, &address) < 0 && (!text[0] || text[strspn(text, ALPHANUMERIC "._-")]))
        return error_set(err, EINVAL,
                         "\"%.200s\" is not a name or an address; the port and the transport have "
                         "keys of their own",
                         text);
    return value_text(text, &spec_of(reading)->host, err);
}

static int read_port(struct reading *reading, const char *text, struct error *err)
{
    char *end = NULL;
    const long port = strtol(text, &end, 10);

    if (*end || port < 1 || port > UINT16_MAX)
        return error_set(err, EINVAL, "\"%.40s\" is not a port; give 1 to 65535", text);
    spec_of(reading)->port = (uint16_t)port;
    return 0;
}

static int read_transport(struct reading *reading, const char *text, struct error *err)
{
    const int index = table_choose(text, sink_transport_names, none, err);

    if (index < 0)
        return index;
    spec_of(reading)->transport = (enum sink_transport)index;
    return 0;
}

static int read_format(struct reading *reading, const char *text, struct error *err)
{
    const int index = table_choose(text, (const char *const[]){"record", "ocsf", NULL}, none, err);

    spec_of(reading)->ocsf = index == 1;
    return index < 0 ? index : 0;
}

static int read_full_path(const char *text, char **out, struct error *err)
{
    if (text[0] != '/')
        return error_set(err, EINVAL, "\"%.200s\" is relative; give a full path", text);
    return value_text(text, out, err);
}

static int read_ca_file(struct reading *reading, const char *text, struct error *err)
{
    return read_full_path(text, &spec_of(reading)->ca_file, err);
}

static int read_cert_file(struct reading *reading, const char *text, struct error *err)
{
    return read_full_path(text, &spec_of(reading)->cert_file, err);
}

static int read_key_file(struct reading *reading, const char *text, struct error *err)
{
    return read_full_path(text, &spec_of(reading)->key_file, err);
}

static int read_path(struct reading *reading, const char *text, struct error *err)
{
    return read_full_path(text, &spec_of(reading)->path, err);
}

static int read_token_file(struct reading *reading, const char *text, struct error *err)
{
    return read_full_path(text, &spec_of(reading)->token_file, err);
}

static int read_headers_file(struct reading *reading, const char *text, struct error *err)
{
    return read_full_path(text, &spec_of(reading)->headers_file, err);
}

/* The host and the port, and what follows them. NULL if it is no URL of HTTP's. */
static const char *after_scheme(const char *url)
{
    if (strncasecmp(url, "https://", strlen("https://")) == 0)
        return url + strlen("https://");
    return strncasecmp(url, "http://", strlen("http://")) == 0 ? url + strlen("http://") : NULL;
}

static bool is_https(const char *url)
{
    return url && after_scheme(url) == url + strlen("https://");
}

static bool is_on_this_host(const char *url)
{
    static const char *const hosts[] = {"localhost", "127.0.0.1", "[::1]"};
    const char *host = after_scheme(url);

    for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
        if (strncasecmp(host, hosts[i], strlen(hosts[i])) == 0 &&
            strchr(":/", host[strlen(hosts[i])]))
            return true;
    return false;
}

static int read_url(struct reading *reading, const char *text, struct error *err)
{
    const char *host = after_scheme(text);

    if (host && host[strcspn(host, "@/")] == '@')
        return error_set(err, EINVAL, "the URL has a login; put that in \"headers_file\"");
    if (!host || strchr(":/?#", *host) || strpbrk(text, " \t"))
        return error_set(err, EINVAL, "\"%.200s\" is not a URL such as https://logs.example.com",
                         text);
    return value_text(text, &spec_of(reading)->url, err);
}

/* A URL without a path gets the protocol's own. */
static int complete_url(struct sink_spec *spec, struct error *err)
{
    const char *host = after_scheme(spec->url);
    const char *path = host + strcspn(host, "/?");
    char *whole;

    if (*path && strcmp(path, "/") != 0)
        return 0;
    if (asprintf(&whole, "%.*s%s", (int)(path - spec->url), spec->url,
                 spec->type == SINK_OTLP ? "/v1/logs" : "/services/collector/event") < 0)
        return error_memory(err);
    free(spec->url);
    spec->url = whole;
    return 0;
}

/* Refuses a key that would have no effect, such as a CA without TLS: its author would rely on
 * it. */
static int check_keys(const struct sink_spec *spec, const struct node *map, struct error *err)
{
    const bool syslog = spec->type == SINK_SYSLOG;
    const bool http = spec->type == SINK_OTLP || spec->type == SINK_SPLUNK;
    const bool tls = syslog ? spec->transport == SINK_TLS : http && is_https(spec->url);
    const bool private = http && spec->url && (tls || is_on_this_host(spec->url));
    const struct {
        const char *name;
        const char *owner;
        bool fits;
        bool needed;
    } keys[] = {
        {"host", "type: syslog", syslog, syslog},
        {"port", "type: syslog", syslog, false},
        {"transport", "type: syslog", syslog, false},
        {"url", "type: otlp or splunk", http, http},
        {"token_file", "an https:// URL, or one on localhost", private,
         spec->type == SINK_SPLUNK && !spec->headers_file},
        {"headers_file", "an https:// URL, or one on localhost", private, false},
        {"format", "type: syslog, otlp or splunk", syslog || http, false},
        {"ca_file", "syslog over tls, or an https:// URL", tls, false},
        {"cert_file", "syslog over tls, or an https:// URL", tls, tls && spec->key_file},
        {"key_file", "syslog over tls, or an https:// URL", tls, tls && spec->cert_file},
        {"path", "type: file", spec->type == SINK_FILE, spec->type == SINK_FILE},
    };

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        const struct node *value = table_find(map, keys[i].name);

        if (value && !keys[i].fits)
            return policy_fail(&value->origin, err, "\"%s\" is only for %s", keys[i].name,
                               keys[i].owner);
        if (!value && keys[i].needed)
            return policy_fail(&map->origin, err, "this sink needs \"%s\"", keys[i].name);
    }
    return 0;
}

static int read_sink(struct config_sinks *sinks, const struct node *node, struct error *err)
{
    static const struct key keys[] = {
        {"type", .word = read_type, .required = "journald"},
        {"name", .word = read_name},
        {"types", .words = add_line_type},
        {"denied", .word = read_denied},
        {"host", .word = read_host},
        {"port", .word = read_port},
        {"transport", .word = read_transport},
        {"url", .word = read_url},
        {"token_file", .word = read_token_file},
        {"headers_file", .word = read_headers_file},
        {"format", .word = read_format},
        {"ca_file", .word = read_ca_file},
        {"cert_file", .word = read_cert_file},
        {"key_file", .word = read_key_file},
        {"path", .word = read_path},
        {0},
    };
    struct sink_spec *spec = array_push(&sinks->items, &sinks->count, sizeof(*spec));

    if (!spec)
        return error_memory(err);
    int rc = table_read(&(struct reading){.context = spec}, node, keys, err)
                 ?: check_keys(spec, node, err);
    if (rc == 0 && spec->url)
        rc = complete_url(spec, err);
    if (rc == 0 && !spec->name)
        rc = value_text(sink_type_names[spec->type], &spec->name, err);
    if (rc < 0)
        return rc;
    if (!spec->port)
        spec->port = spec->transport == SINK_TLS ? PORT_SYSLOG_TLS : PORT_SYSLOG;
    for (const struct sink_spec *other = sinks->items; other < spec; other++)
        if (strcmp(other->name, spec->name) == 0)
            return policy_fail(&node->origin, err,
                               "two sinks are called \"%s\"; give this one another \"name\"",
                               spec->name);
    return 0;
}

int config_read_sinks(struct config_sinks *sinks, const struct node *node, struct error *err)
{
    int rc = 0;

    if (node->kind != NODE_LIST)
        return policy_fail(&node->origin, err, "expected a list here; start each sink with \"- \"");
    if (node->count > SINKS_MAX)
        return policy_fail(&node->origin, err, "more than %d sinks, which is the limit", SINKS_MAX);
    for (size_t i = 0; rc == 0 && i < node->count; i++)
        rc = read_sink(sinks, node->items[i], err);
    return rc;
}

void config_sinks_free(struct config_sinks *sinks)
{
    for (struct sink_spec *spec = sinks->items; sinks->count > 0; spec++, sinks->count--) {
        free(spec->name);
        strings_free(&spec->types);
        free(spec->host);
        free(spec->url);
        free(spec->token_file);
        free(spec->headers_file);
        free(spec->ca_file);
        free(spec->cert_file);
        free(spec->key_file);
        free(spec->path);
    }
    free(take_pointer(&sinks->items));
}
