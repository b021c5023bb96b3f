/* What a long session's supervisor and its clients say to each other. */
#pragma once

#include "exec/call_result.h"
#include "protocol/session.h"
#include "sandbox/sandbox.h"
#include "walls/outcome.h"

enum {
    CALL_VERSION = 1
};

enum call_kind {
    CALL_LAUNCH, /* answered when the command has started, and again when it has ended */
    CALL_SIGNAL, /* not answered on the connection that launched the command */
    CALL_DENIALS,
    CALL_STOP,
    CALL_LAUNCH_WITH_SETTINGS, /* a kind of its own, which an older session refuses */
    /* A tool call, which lasts until CALL_END on the same connection, or else is cancelled. */
    CALL_BEGIN,
    CALL_END,
};

struct call {
    uint32_t version;
    uint32_t kind;
    uint64_t number;
    union {
        uint64_t timeout;          /* of a launch */
        struct call_result result; /* of CALL_END, and of a CALL_DENIALS that is `finished` */
    };
    union {
        bool lasting;  /* of a launch */
        bool finished; /* of CALL_DENIALS: a lasting shell has finished a command */
    };
    struct sandbox_order order; /* with stdio and the arguments, or with a signal */
};

enum answer_fd {
    ANSWER_MASTER,
    ANSWER_DENIALS,
    ANSWER_WORDS, /* a command's errors, or the session's notes */
    ANSWER_FDS
};

struct answer {
    int32_t rc;
    union {
        int32_t clipboard; /* once a command has started: the policy's terminal.clipboard */
        int32_t status;    /* once it has ended */
    };
    uint64_t number;
    uint64_t duration;
    struct outcome outcome; /* once a command has started, its `value` is the pid */
    int fds[ANSWER_FDS];
    struct error error;
};

#define ANSWER_NONE ((struct answer){.fds = {-1, -1, -1}})

/* Either list may be NULL. A client that does not read loses the answer. */
void call_answer(int client, struct answer *answer, const struct strings *denials,
                 const struct strings *words);
void call_refuse(int client, int rc, const struct error *err);
