/* `cordon top`: follows the live sessions' records, and draws them on the terminal. */
#pragma once

#include "audit/who.h"
#include "base/request.h"

/* Returns when the user leaves. */
int top_run(const struct request *request, const struct who *who, struct error *err);
