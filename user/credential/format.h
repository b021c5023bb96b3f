/* A secret as the file that a tool reads. A value is escaped where the format can, and refused
 * where it cannot; no message quotes one. */
#pragma once

#include "policy/policy.h"

#include <jansson.h>

/* `fields` is as in struct secret, and `expires` on clock_wall(), or 0. */
int format_write(int fd, const struct credential_spec *spec, enum credential_format format,
                 const json_t *fields, uint64_t expires, struct error *err);
