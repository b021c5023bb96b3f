/* The held session's rules in the BPF guard, and the programs that are added while it runs. */
#pragma once

#include "monitor/operation.h"

/* The operations: see protocol/place.h. */
int programs_go(const struct operation_call *call, struct error *err);
int programs_look_up(const struct operation_call *call, struct error *err);
int programs_allow(const struct operation_call *call, struct error *err);
int programs_withdraw(const struct operation_call *call, struct error *err);
