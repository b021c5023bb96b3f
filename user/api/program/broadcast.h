/* Passes a command's output and its end to whoever follows it: first the client that started it,
 * and then any that connect. While nobody does, the latest is kept for the next. */
#pragma once

#include "api/program/mailbox.h"
#include "api/program/task.h"

enum {
    BROADCAST_MESSAGE_MAX = 64 << 10,
    BROADCAST_KEEPALIVE_MS = 30000,
};

#define BROADCAST_KEEPALIVE "{\"event\":{\"keepalive\":{}}}"

/* Returns when the command has ended. If the client has left by then, its connection is closed. */
int broadcast_run(struct exchange *exchange, struct task *task, struct mailbox *mailbox,
                  bool terminal, struct error *err);
