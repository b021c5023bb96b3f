/* The record's `call` lines: one when a command or a tool call starts, and one when it ends. */
#pragma once

#include "walls/journal.h"

/* What a client says of its call: a list of texts in this order, each "" if it has none. */
enum label_word {
    LABEL_TOOL,
    LABEL_ID,
    LABEL_COMMAND,
    LABEL_PATH,
    LABEL_WORDS
};

enum {
    LABEL_BYTES_MAX = 1 << 16 /* of each text */
};

/* Zeroed, it is not open. */
struct logged_call {
    struct strings label;
    struct strings argv;
    uint64_t began;
    bool open;
    /* The caller sets these before the end. */
    const char *cause; /* "timeout", "cancelled" or a limit; NULL if the call ended by itself */
    bool has_status;
    int status;
};

/* Records the start. `label` is a descriptor from strings_pack(), or -1 for a plain `exec`. `argv`
 * is recorded if the label has no command and no path, and may be NULL. `number` makes an id for a
 * call that brings none. */
int call_log_start(struct logged_call *call, struct journal *journal, int label, char *const *argv,
                   uint64_t number, struct error *err);
/* Records the end, if the call is open. */
int call_log_end(struct logged_call *call, struct journal *journal, bool failed, struct error *err);
/* It lasts until the next start, or call_log_free(). NULL before the first start. */
const char *call_log_id(const struct logged_call *call);
void call_log_free(struct logged_call *call);
