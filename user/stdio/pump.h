/* A flow between one of the command's pipes and the caller, on a thread of its own.
 *
 * splice() and sendfile() can sleep with a pipe locked. Every other call on that pipe then waits
 * too, even with O_NONBLOCK, and no signal ends the wait. So while the command runs, only this
 * thread touches its pipe. The thread starts when there is first something to do. */
#pragma once

#include "stdio/flow.h"

#include <pthread.h>

struct pump {
    struct flow flow; /* the thread's, from its start until pump_stop() */
    struct loop *home;
    struct loop loop;
    struct watch bell; /* an eventfd, which tells the thread to look at `mail` and `stopping` */
    struct watch stir; /* an eventfd in `home`, by which that hears that the command is at work */
    pthread_t thread;
    bool running;
    bool stopped;         /* the thread's own copy of `stopping` */
    pthread_mutex_t lock; /* guards the rest */
    struct buffer mail;
    bool stopping;
};

#define PUMP_NONE ((struct pump){.flow = FLOW_NONE, .lock = PTHREAD_MUTEX_INITIALIZER})

/* As flow_start(). Call it before the command has its end of the pipe. */
int pump_start(struct pump *pump, struct loop *loop, int from, int to);
/* As flow_insert(). */
void pump_insert(struct pump *pump, const char *data, size_t size);
/* Ends the thread, after which `flow` is the caller's again. Call it once the command has ended. */
void pump_stop(struct pump *pump);
