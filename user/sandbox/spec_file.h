/* How the monitor hands a spec to cordon-init: as a file in memory. Descriptors keep their numbers
 * across the exec.
 *
 * To add a member to struct sandbox_spec, or to a struct that it points to: a number needs nothing
 * more, and a pointer or a descriptor needs a line in spec_file.c. */
#pragma once

#include "sandbox/spec.h"

#define INIT_PROGRAM "cordon-init"

/* Its arguments. The first says which process it is to be, and the rest are descriptors. */
enum init_argument {
    INIT_ARGUMENT_NAME,
    INIT_ARGUMENT_SPEC,
    INIT_ARGUMENT_CHANNEL, /* init's to the monitor, or the socket helper's to init */
    INIT_ARGUMENT_OTHER,   /* init's to the socket helper, or the helper's to the supervisor */
    INIT_ARGUMENTS
};

/* Returns the file. Appends to `fds`, as ints, the spec's descriptors that init must inherit. */
int spec_file_write(const struct sandbox_spec *spec, struct buffer *fds);
/* Closes `file`. `*out` lasts as long as the process. */
int spec_file_read(int file, const struct sandbox_spec **out, struct error *err);
