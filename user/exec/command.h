/* A long session, as its clients see it. Its supervisor is in the background, and its init starts
 * commands on request, side by side, each inside every wall. These functions fail with -ESRCH if
 * the session has ended. */
#pragma once

#include "base/request.h"
#include "exec/call_result.h"
#include "stdio/terminal.h"
#include "walls/outcome.h"

enum {
    COMMAND_ARGUMENTS_MAX = 2 << 20, /* bytes */
};

/* What the record says of a call. Each may be NULL. */
struct command_label {
    const char *tool;    /* without one, an order is an `exec`, or a part of a tool call */
    const char *id;      /* the model's or the client's; without one, cordon makes one */
    const char *command; /* this or `path` takes the place of the arguments */
    const char *path;
};

struct command_order {
    struct command_label label;
    char *const *argv;
    const char *directory;    /* where it starts, from the session's directory; or NULL */
    struct strings variables; /* NAME=VALUE, over the session's; borrowed */
    bool builtin;             /* builtin_run() gets `argv`, and no program starts */
    bool lasting;             /* it runs on when its handle is closed */
    bool leaves_root; /* under sudo, this process becomes the caller before it reads any answer */
    uint64_t timeout; /* in ns, or 0; it then ends as ENDING_TIME_LIMIT, with all that it started */
};

struct command_handle {
    int socket;      /* readable once the command has ended */
    uint64_t number; /* names it, and what it leaves running, to any client of the session */
    pid_t pid;       /* of its first process, as the session numbers it */
    bool clipboard;  /* the policy lets it write the clipboard of its terminal */
};

#define COMMAND_HANDLE_NONE ((struct command_handle){.socket = -1})

struct command_result {
    struct outcome outcome;
    int status; /* the exit code that `run` would give */
    uint64_t duration;
    struct strings denials; /* printable sentences, each with the rule that would allow it */
    struct strings errors;  /* why the command did not run, or was ended */
};

/* One of a command's outputs. */
struct command_stream {
    struct buffer kept; /* its first bytes */
    uint64_t size;      /* of all that was written */
};

struct command_capture {
    const void *input;
    size_t input_size;
    size_t limit; /* of each `kept` */
    struct command_stream out;
    struct command_stream err;
};

/* Ends the session, and waits for that. `notes` gets what became of the workspace. */
int command_session_stop(const struct request *request, const char *id, struct strings *notes,
                         struct error *err);

/* Starts a command. `stdio` enters the session, so it must be unnamed pipes that were made for this
 * command: any other file is refused. Their mode becomes 0666. The caller closes its copies, and
 * releases `out` with command_close(). */
int command_launch(const struct request *request, const char *id, const struct command_order *order,
                   const int stdio[3], struct command_handle *out, struct error *err);
/* command_launch() where `stdio` may name SANDBOX_TERMINAL. `*master` is then the master of the
 * command's pty, which the caller closes; otherwise it is -1. */
int command_launch_on(const struct request *request, const char *id,
                      const struct command_order *order, const int stdio[3],
                      const struct terminal *terminal, struct command_handle *out, int *master,
                      struct error *err);
/* Blocks until the command's first process has ended. If the session ends first, that is the
 * outcome, with the reason in `errors`. `result` starts zeroed, and needs command_result_free()
 * whatever is returned. */
int command_wait(const struct command_handle *handle, struct command_result *result,
                 struct error *err);
/* Signals its process group. SIGKILL reaches every process that it started. */
int command_signal(const struct command_handle *handle, int signal);
/* Closes the handle. If the command still runs and is not lasting, all its processes are killed. */
void command_close(struct command_handle *handle);
void command_result_free(struct command_result *result);

/* Signals a lasting command, from any client. -ENOENT if it has no process left. */
int command_signal_number(const struct request *request, const char *id, uint64_t number,
                          int signal, struct error *err);
/* Appends the command's denials, and the limits that it has met, since the last call. `finished` is
 * NULL, or the result of a command that a lasting shell has just finished; the limits are then
 * checked first. Like a launch, this restarts limits.idle; a lasting command alone does not count
 * as activity. -ENOENT if it has no process left. */
int command_take_denials(const struct request *request, const char *id, uint64_t number,
                         const struct call_result *finished, struct command_result *news,
                         struct error *err);

/* Records the start of a tool call, which the lasting shell runs if `shell` is set, and else
 * built-ins. The caller closes `*line`; if it does so before command_end_call(), the call counts as
 * cancelled. `*line` is -1 if the session is of a version that records no calls. */
int command_begin_call(const struct request *request, const char *id,
                       const struct command_label *label, bool shell, int *line, struct error *err);
/* Returns once the end is on the record, or the session is gone. */
void command_end_call(int line, bool failed);

/* Launches a command, writes `capture->input` to it, collects its output, and waits. The command is
 * killed if `cancel`, which may be -1, becomes readable. Free `capture` and `result` after a
 * failure too. */
int command_capture(const struct request *request, const char *id,
                    const struct command_order *order, struct command_capture *capture, int cancel,
                    struct command_result *result, struct error *err);
void command_capture_free(struct command_capture *capture);
/* Launches and waits, with the request's stdio and this process's signals relayed as by `run`. */
int command_relay(const struct request *request, const char *id, const struct command_order *order,
                  struct command_result *result, struct error *err);
