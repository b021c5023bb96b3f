/* Asking the monitor for what needs root. A "line" is a connection to the monitor. A process has
 * one, and uses it from one thread. A child that needs the monitor too gets a line of its own, from
 * monitor_open_line(). */
#pragma once

#include "base/cleanup.h"
#include "base/request.h"
#include "protocol/message.h"
#include "protocol/operations.h"

/* What goes with a request, and where the reply goes. Members that are left zero are not used. */
struct ask {
    const struct places *places; /* for root without a line: overrides the request's places */
    const void *data;
    size_t size;
    const char *const *texts; /* NULL is sent as "" */
    size_t text_count;
    const int *fds; /* lent; a negative one is not sent */
    size_t fd_count;

    void *answer; /* exactly `answer_size` bytes */
    size_t answer_size;
    struct buffer *answers;       /* or any number of bytes, appended */
    struct strings *answer_texts; /* appended */
    int *answer_fds;              /* the caller's to close; -1 where none came, and on failure */
    size_t answer_fd_count;
};

#define ASK_DATA(value) .data = &(value), .size = sizeof(value)
#define ASK_TEXTS(...)                                                                             \
    .texts = (const char *const[]){__VA_ARGS__},                                                   \
    .text_count = ARRAY_SIZE(((const char *const[]){__VA_ARGS__}))
#define ASK_LIST(list) .texts = (const char *const *)(list).items, .text_count = (list).count
#define ASK_FDS(...)                                                                               \
    .fds = (const int[]){__VA_ARGS__}, .fd_count = ARRAY_SIZE(((const int[]){__VA_ARGS__}))
#define ASK_ANSWER(value)     .answer = &(value), .answer_size = sizeof(value)
#define ASK_ANSWER_FDS(array) .answer_fds = (array), .answer_fd_count = ARRAY_SIZE(array)

/* Returns the operation's result: a negative errno with `err` set, or else 0 or more. `ask` may be
 * NULL. -EPIPE if the monitor has ended, and -ENOTCONN if this process has no way to ask. */
int monitor_ask(enum operation operation, const struct ask *ask, struct error *err);
/* The same for a reply with one descriptor, which it returns for the caller to close. */
int monitor_ask_fd(enum operation operation, const struct ask *ask, struct error *err);
/* Sends an operation that has no reply, and waits for none. */
int monitor_tell(enum operation operation, const struct ask *ask);

/* Makes `line` this process's line, without closing the previous one. A child that has closed its
 * parent's line must pass -1. */
void monitor_use_line(int fd);
/* This process's line, or -1. The caller must not close it. */
int monitor_line(void);
bool monitor_has_line(void);
/* Closes the line. */
void monitor_hang_up(void);
/* The same, and waits until the monitor has let go of its session. */
void monitor_leave(void);
/* Asks for another line. A supervisor gets one with only the rights of `role`, ROLE_ISSUER or
 * ROLE_TRACKER; a client may ask only for ROLE_CLIENT. Returns the descriptor. */
int monitor_open_line(enum role role, struct error *err);

/* Root has no need of a monitor for a client's operations: while there is no line, `serve` carries
 * them out in this process. */
void monitor_serve_here(int (*serve)(const struct places *places, struct message *request,
                                     struct message *reply, struct error *err));
/* For root: starts a monitor that acts for the request's caller, and takes a supervisor's line to
 * it. It does not wait. */
int monitor_start(const struct request *request, struct error *err);
/* The same in two steps, so that root can go on without a line while the monitor loads. The first
 * does nothing if a monitor is prepared, and the second nothing unless one is. */
int monitor_prepare(const struct request *request, struct error *err);
void monitor_take_prepared(void);
