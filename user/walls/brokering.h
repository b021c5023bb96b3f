/* Sets up the broker, the same way for a run and for a container. */
#pragma once

#include "broker/broker.h"
#include "config/config.h"
#include "walls/journal.h"

#define BROKERING_DIRECTORY "/run/broker"
#define BROKERING_ADDED     "ca.pem"     /* `ca_files`, and the broker's CA */
#define BROKERING_BUNDLE    "bundle.pem" /* the system's roots, and those */

#define BROKERING_ADDED_PATH  BROKERING_DIRECTORY "/" BROKERING_ADDED
#define BROKERING_BUNDLE_PATH BROKERING_DIRECTORY "/" BROKERING_BUNDLE

/* Variables that name the bundle, for TLS clients with roots of their own. A NULL ends the list. */
extern const char *const brokering_variables[];

/*
 * Opens the broker for `session`, whose `private_roots` it fills in itself. Free `out` with
 * broker_freep(); it is left alone if nothing is brokered. `config` is as for
 * config_load_if_null().
 */
int brokering_open(struct broker_session session, const struct places *places,
                   const struct config *config, struct journal *journal, struct loop *loop,
                   struct broker **out, struct error *err);
/* Leads the brokered names to `broker`, which may be NULL. The network wall must stand. */
int brokering_connect(struct broker *broker, const struct policy *policy, struct error *err);
/* Appends what BROKERING_ADDED holds. `config` is read only if `broker` is NULL. */
int brokering_read_added(const struct broker *broker, const struct config *config,
                         struct buffer *out, struct error *err);
