/* The one command that mends every reason for which `attach` refused a target. */
#pragma once

#include "container/find.h"
#include "container/inspection.h"

/* Returns a sentence, and appends to `command` the command that it announces, if there is one. That
 * is safe for a terminal. `policies` are the values of -p. */
const char *mend_advise(const struct request *request, const struct strings *policies,
                        const struct found *found, const struct inspection *inspection,
                        struct buffer *command);
