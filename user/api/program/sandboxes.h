/* The requests that come with a key: a sandbox's life, and its snapshots. Those of the middle
 * group find `exchange->sandbox` set. */
#pragma once

#include "api/program/exchange.h"

int sandboxes_create(struct exchange *exchange, struct error *err);
int sandboxes_list(struct exchange *exchange, struct error *err);
int sandboxes_list_snapshots(struct exchange *exchange, struct error *err);

int sandboxes_describe(struct exchange *exchange, struct error *err);
int sandboxes_connect(struct exchange *exchange, struct error *err);
int sandboxes_set_timeout(struct exchange *exchange, struct error *err);
int sandboxes_narrow(struct exchange *exchange, struct error *err);
int sandboxes_snapshot(struct exchange *exchange, struct error *err);
int sandboxes_fork(struct exchange *exchange, struct error *err);
int sandboxes_kill(struct exchange *exchange, struct error *err);

int sandboxes_delete_snapshot(struct exchange *exchange, struct error *err);
