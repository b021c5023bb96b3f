/* A monitor's main loop: it serves one caller's lines (connections) until none is left. */
#pragma once

#include "base/loop.h"
#include "monitor/operation.h"

/* An operation's row; NULL if there is none. */
typedef const struct operation_row *operation_finder(int32_t operation);

/* Begins with no line. `asker` is copied, and what it points to must last. */
int lines_open(const struct asker *asker, operation_finder *find, struct error *err);
/* Serves `fd`, which it takes, with the rights of `role`. */
int lines_add(int fd, enum role role, struct error *err);
/* Makes a line. Returns its other end. */
int lines_make(enum role role, struct error *err);
/* The line whose request is being served. The caller must not close it. */
int lines_current(void);
/* Gives that line a client's rights. `gone` is called when it closes. */
void lines_admit_client(void (*gone)(void));
/* The event loop, for other modules' watches and timers. */
struct loop *lines_loop(void);
/* Adds `change`, 1 or -1, to a count. While that is above 0, the monitor stays even with no
 * line. */
void lines_stay(int change);
/* Returns when no line is left, and nothing asks it to stay. */
int lines_serve(struct error *err);

int lines_act_for(const struct operation_call *call, struct error *err);
int lines_narrow(const struct operation_call *call, struct error *err);
int lines_open_line(const struct operation_call *call, struct error *err);
