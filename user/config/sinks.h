/* The key `sinks` of config.yaml: where records are forwarded. docs/sinks.md has the keys. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>

enum {
    SINKS_MAX = 16,
    SINK_NAME_MAX = 32,
};

enum sink_type {
    SINK_JOURNALD,
    SINK_SYSLOG,
    SINK_FILE,
    SINK_OTLP,
    SINK_SPLUNK,
};

enum sink_transport {
    SINK_TLS,
    SINK_TCP,
    SINK_UDP,
};

/* Indexed by the enums above; each ends with NULL. */
extern const char *const sink_type_names[];
extern const char *const sink_transport_names[];

/* A text that was not given is NULL. */
struct sink_spec {
    char *name;
    enum sink_type type;
    struct strings types; /* none means all */
    bool denied;

    /* syslog */
    char *host;
    uint16_t port;
    enum sink_transport transport;

    /* otlp and splunk */
    char *url;
    char *token_file;
    char *headers_file;

    /* those three */
    bool ocsf;
    char *ca_file;
    char *cert_file;
    char *key_file;

    /* file */
    char *path;
};

struct config_sinks {
    struct sink_spec *items;
    size_t count;
};

struct node;
int config_read_sinks(struct config_sinks *sinks, const struct node *node, struct error *err);
void config_sinks_free(struct config_sinks *sinks);
