/* `cordon allow --exec` on the fanotify engine, where the keeper has the rules. A timed allow
 * cannot outlast a dead keeper, since no exec passes until the next has ended it. */
#pragma once

#include "attach/exec_rules.h"
#include "walls/grant_program.h"

struct exec_grants {
    struct own_programs hooks;
    struct walls *walls;
    struct exec_rules *rules;
    struct exec_file found; /* the file that was looked at last */
};

/* Sets the walls' `own_programs`, which is valid for as long as `grants` and `rules`. */
void exec_grants_offer(struct exec_grants *grants, struct walls *walls, struct exec_rules *rules);
