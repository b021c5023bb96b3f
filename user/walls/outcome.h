/* How a session, or one command of a long session, came to its end. */
#pragma once

#include "base/buffer.h"

enum ending {
    ENDING_ERROR, /* cordon's own; the error says what */
    ENDING_EXIT,
    ENDING_SIGNAL,
    ENDING_UNDECLARED, /* the command may not, or cannot, be started */
    ENDING_MISSING,
    ENDING_TIME_LIMIT,
    ENDING_MEMORY_LIMIT,
    ENDING_PROCESS_LIMIT,
    ENDING_DISK_LIMIT,
    ENDING_IDLE_LIMIT,
    ENDING_STOPPED, /* a long session, on request */
};

struct outcome {
    enum ending ending;
    int value; /* the exit status, the signal, or the errno of an exec that failed */
};

struct session_result {
    struct outcome outcome;
    bool interrupted;      /* the command died of the caller's Ctrl-C */
    struct strings errors; /* why the command did not run, or was ended */
    struct strings notes;  /* what else the user should hear */
};

struct sandbox_news;

/* From init's news that a command ended, or did not start. */
struct outcome outcome_of_news(const struct sandbox_news *news);
/* The `reason` of the record's session.end. */
const char *outcome_reason(const struct outcome *outcome);
/* The key of `limits` that the ending stands for, or NULL. */
const char *outcome_limit(enum ending ending);
void session_result_free(struct session_result *result);
