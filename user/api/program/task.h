/* A command or a built-in that runs in a sandbox, with the server's ends of its stdio. */
#pragma once

#include "api/program/exchange.h"
#include "exec/command.h"

struct task {
    struct command_handle handle;
    int fds[3]; /* none blocks; with a terminal, the first two are its master */
};

#define TASK_NONE ((struct task){COMMAND_HANDLE_NONE, {-1, -1, -1}})

/* `window` is NULL for pipes. Call task_close() after a failure too. */
int task_launch(const struct exchange *exchange, const struct command_order *order,
                const struct winsize *window, struct task *task, struct error *err);
/* `words` ends with NULL. */
int task_launch_builtin(const struct exchange *exchange, const char *const *words,
                        struct task *task, struct error *err);
/* Waits until all is written; -EPIPE if the task does not take it. */
int task_write(int fd, const void *data, size_t size, struct error *err);
/* Waits for stdout. Returns how much it read, 0 at the end, and -EPIPE if the client has gone. */
ssize_t task_read(const struct exchange *exchange, const struct task *task, void *out, size_t room);
/* Waits for a built-in's end, and turns its status into a result. */
int task_finish_builtin(struct task *task, struct error *err);
/* Kills it, if it still runs. */
void task_close(struct task *task);
