/* The host's one forwarder, which brings every record to the sinks of config.yaml. It only reads
 * records, in a process for each sink, so a slow sink holds up nothing else. */
#pragma once

#include "base/request.h"
#include "config/proxy.h"
#include "config/sinks.h"
#include "sink/forward_status.h"

#include <stdbool.h>

enum forward_mode {
    FORWARD_ALWAYS,
    FORWARD_UNTIL_IDLE, /* until no session is live and all is delivered */
    FORWARD_ONCE,       /* what is there now, with one try at each sink */
};

struct forwarding {
    const struct places *places;
    enum forward_mode mode;
    void (*tell)(const char *sink, const char *text); /* of a change; `sink` may be NULL */
};

struct forward_state {
    uint64_t owed;        /* lines */
    struct error failure; /* of the last try; empty if there was none */
    bool stalled;         /* lines are owed, and no forwarder runs */
};

/* Returns 1 if a sink failed in FORWARD_ONCE. */
int forward_run(const struct forwarding *forwarding, struct error *err);

/* forward_feed.c: serves one sink. A failure was told already. */
int forward_feed(const struct forwarding *forwarding, const struct sink_spec *spec,
                 const struct proxy *proxy);

/* forward_state.c */
int forward_read_state(const struct places *places, const struct sink_spec *spec,
                       struct forward_state *out, struct error *err);
/* -EBUSY if a sink has not had all of the record in `directory`. */
int forward_check_delivered(const struct places *places, const struct config_sinks *sinks,
                            const char *id, int directory, struct error *err);
