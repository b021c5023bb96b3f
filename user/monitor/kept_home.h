/* Mounts a kept home in the held session: see store/homes.h, and protocol/place.h for the
 * operations. */
#pragma once

#include "monitor/operation.h"

int kept_home_open(const struct operation_call *call, struct error *err);
int kept_home_mount(const struct operation_call *call, struct error *err);
int kept_home_check(const struct operation_call *call, struct error *err);
