/* Plans the place where the command runs, which the monitor builds: its files and its variables. */
#pragma once

#include "run/options.h"
#include "run/tracking.h"

struct place {
    struct strings environment;
    int home;    /* the kept one's files, or -1 */
    int scratch; /* the session's tmpfs */
};

/* Has the monitor add every mount, and chooses the variables. `place` starts zeroed. */
int place_plan(struct place *place, struct walls *walls, const struct session_options *options,
               uint64_t disk, struct tracker *tracker, struct error *err);
/* Adds the variables that name the credentials' files, and the broker's variables and files. Those
 * of an optional credential are known only once the credentials are issued. */
int place_add_provisions(struct place *place, const struct walls *walls, struct error *err);
/* Has the monitor start init. `relay` is NULL for a long session, and `descriptors` is the
 * command's RLIMIT_NOFILE. */
struct relay;
int place_start_init(const struct place *place, const struct walls *walls, char *const *argv,
                     const struct relay *relay, uint64_t deadline, struct rlimit descriptors,
                     struct error *err);
/* A long session's starter prints the messages. Any other supervisor prints them on its own stderr.
 */
int place_tell_at_start(struct walls *walls, bool detached, const struct strings *messages,
                        struct error *err);
