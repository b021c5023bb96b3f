/* Times as issuers write them (RFC 3339), to and from clock_wall(). */
#pragma once

#include <stdint.h>

enum {
    STAMP_SIZE = 32
};

/* A fraction of a second is dropped. Never gives 0; -EINVAL without a zone. */
int stamp_parse(const char *text, uint64_t *time);
const char *stamp_format(uint64_t time, char out[STAMP_SIZE]);
