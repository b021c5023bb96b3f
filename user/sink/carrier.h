/* The sinks that speak to a server do so through cordon-sink, which has no rights. It takes entries
 * on its stdin, each after its size and a space, and exits with 0 once all have arrived. */
#pragma once

#include "sink/sink.h"

/* `way` is a transport of syslog's or a type of sink, and `server` a host or a URL. */
int carrier_open(struct sink *sink, const char *way, const char *server, const char *port,
                 struct error *err);
int carrier_add(struct sink *sink, const char *entry, size_t size, struct error *err);
int carrier_flush(struct sink *sink, struct error *err);
/* Waits for the carrier's end. */
int carrier_commit(struct sink *sink, struct error *err);
