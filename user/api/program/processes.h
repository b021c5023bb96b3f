/* The service process.Process: commands and terminals. */
#pragma once

#include "api/program/exchange.h"

int processes_start(struct exchange *exchange, struct error *err);
int processes_connect(struct exchange *exchange, struct error *err);
int processes_list(struct exchange *exchange, struct error *err);
int processes_send_input(struct exchange *exchange, struct error *err);
int processes_close_stdin(struct exchange *exchange, struct error *err);
int processes_send_signal(struct exchange *exchange, struct error *err);
int processes_resize(struct exchange *exchange, struct error *err);
