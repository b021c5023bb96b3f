/* The supervisor's side of the landlock engine's record of programs. The socket helper judges each
 * exec (watcher.h), and reports it here before it lets the process go on. A byte
 * acknowledges each report, and the next exec waits for that. */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"
#include "sandbox/spec.h"

enum exec_finding {
    EXEC_DECLARED,
    EXEC_UNDECLARED,
    EXEC_DENIED,
    EXEC_CHANGED,
    EXEC_LOADER,
    EXEC_LIBRARY, /* no exec: the mapping of undeclared code */
    EXEC_HELD,    /* no exec: a write to a held file */
};

struct exec_attempt {
    enum exec_finding finding;
    bool unenforced;            /* audit mode lets it start all the same */
    const struct program *rule; /* or NULL */
    pid_t pid;
    uint32_t group;      /* as in struct event */
    const char *program; /* the program that called exec, or NULL for the first command */
    const char *path;
    const struct strings *argv;
    const char
        *interpreter; /* of an `unenforced` script, if that is not declared either; or NULL */
};

enum {
    EXEC_ARGUMENT_BYTES_MAX = 4096,
    EXEC_NO_RULE = -1,
};

/* An attempt as it travels. It is sent only up to the end of its last text. */
struct exec_report {
    uint32_t finding;
    uint32_t unenforced;
    int32_t rule; /* an index into the resolution's programs, or EXEC_NO_RULE */
    int32_t pid;
    uint32_t group;
    uint32_t has_interpreter; /* it follows the arguments */
    /* The program or "", the path, and then the arguments. Each ends with a NUL. */
    char texts[3 * PATH_MAX + EXEC_ARGUMENT_BYTES_MAX + sizeof("...")];
};

/* `attempt` lasts only for the call. */
typedef int (*watcher_report)(void *context, const struct exec_attempt *attempt, struct error *err);

struct exec_reports;

/* Calls `report` from `loop` for each exec. Takes `execs`, also when it fails. `resolution` must
 * outlive the result, and have its programs in the order that the monitor was given. */
int exec_reports_open(int execs, const struct resolution *resolution, struct loop *loop,
                      watcher_report report, void *context, struct exec_reports **out,
                      struct error *err);
/* Handles all that is waiting, which covers every exec that has had its answer. Takes NULL too. */
int exec_reports_drain(struct exec_reports *reports, struct error *err);
void exec_reports_freep(struct exec_reports **reports);
