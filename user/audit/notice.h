/* The lines that tell a person what was denied, to whom, and which rule would allow it. */
#pragma once

#include "audit/event.h"

/* What follows the lines where a model reads them. */
#define NOTICE_ADVICE_FOR_MODEL                                                                    \
    "That is the sandbox's policy, not a fault: retrying will not help, and it cannot be changed " \
    "from inside. Go on without it, or tell the user what you need and why, with the rule above."

struct notices;

struct notices *notices_new(void);
/* Appends "cordon: ...\n" to `out`, safe for a terminal, if the event is a denial, an upstream
 * failure or a loss that was not told before. Past a bound on distinct lines it says so once, and
 * then nothing. */
void notices_add(struct notices *notices, const struct event *event, struct buffer *out);
void notices_freep(struct notices **notices);
