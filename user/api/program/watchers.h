/* Watching a directory of a sandbox: as a stream, or by a watcher that the client polls. */
#pragma once

#include "api/program/exchange.h"

int watchers_stream(struct exchange *exchange, struct error *err);
int watchers_create(struct exchange *exchange, struct error *err);
int watchers_poll(struct exchange *exchange, struct error *err);
int watchers_remove(struct exchange *exchange, struct error *err);
