/* Runs `cordon diff` or `cordon stop` on the terminal. They need the caller's rights, which root's
 * `top` gives up, so a child that was forked before starts them. It takes nothing but a choice of
 * the two and an id. */
#pragma once

#include "base/error.h"

enum launcher_verb {
    LAUNCHER_DIFF,
    LAUNCHER_STOP,
};

/* Returns the descriptor. The child ends when that is closed. */
int launcher_open(struct error *err);
/* Returns once the verb has ended. */
int launcher_run(int launcher, enum launcher_verb verb, const char *id, struct error *err);
