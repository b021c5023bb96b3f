/* Other commands' way to a live session. The socket lies in a directory that only root enters. */
#pragma once

#include "base/request.h"

/* Adds a deny rule, and ends the connections that it forbids. Returns once it holds. */
int control_deny(const struct request *request, const char *id, const char *destination,
                 struct error *err);
