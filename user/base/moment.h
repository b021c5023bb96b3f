/* A point in time as text. */
#pragma once

#include <stdint.h>

/* Takes RFC 3339, and the same without its zone (UTC), its seconds or its time of day. Gives the
 * time on clock_wall(), held within 1970 to 2200; -EINVAL also for a day that does not exist. */
int moment_parse(const char *text, uint64_t *time);
