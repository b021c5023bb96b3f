/* How the monitor hands a spec to cordon-init: as a file in memory, and then its descriptors.
 *
 * To add a member to struct sandbox_spec, or to a struct that it points to: a number needs nothing
 * more, and a pointer or a descriptor needs a line in spec_file.c. */
#pragma once

#include "sandbox/spec.h"

#define INIT_PROGRAM "cordon-init"

/* The descriptors that it starts with. */
enum init_fd {
    INIT_FD_CHANNEL = 3, /* init's, to the monitor */
    INIT_FD_EXECS,       /* the socket helper's, to the supervisor */
    INIT_FDS
};

/* `hold` has further descriptors, which the receiver only keeps open. */
int spec_file_send(int channel, const struct sandbox_spec *spec, const int *hold,
                   size_t hold_count);
/* Points `*out` at the spec in `file`, for as long as the process lasts. Its descriptors are taken
 * from `fds`, which has them in the order in which they were sent. If that is NULL, they are -1. */
int spec_file_read(int file, const int *fds, const struct sandbox_spec **out, struct error *err);
/* Waits for a spec and reads it. Unless `next` is negative, it passes the file on there. */
int spec_file_receive(int channel, int next, const struct sandbox_spec **out, struct error *err);
