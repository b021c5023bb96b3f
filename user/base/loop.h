/* One event loop over epoll. Watches and timers are embedded in their owners, start zeroed, and
 * may be set or cleared at any time, from a callback too. A callback that returns a negative
 * errno ends loop_turn() with it. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

struct watch {
    int (*ready)(void *context, uint32_t events, struct error *err);
    void *context;
    int fd;
    uint32_t events; /* kept by loop_watch() */
};

struct timer {
    int (*due)(void *context, struct error *err);
    void *context;
    uint64_t deadline; /* kept by loop_schedule() */
    struct timer *next;
};

struct loop {
    int epoll;
    int alarm;
    uint64_t alarm_deadline;
    struct timer *timers;
};

int loop_open(struct loop *loop, struct error *err);
void loop_close(struct loop *loop);

/* Sets the EPOLL* events that call `ready`. 0 removes the watch: do that before closing its fd. */
int loop_watch(struct loop *loop, struct watch *watch, uint32_t events);
/* Calls `due` once at `deadline` on clock_boot(). 0 cancels. */
void loop_schedule(struct loop *loop, struct timer *timer, uint64_t deadline);
/* Waits for one event or deadline, and handles it. */
int loop_turn(struct loop *loop, struct error *err);
