/* The landlock engine's record of programs. Landlock says nothing of what it denies, so seccomp
 * stops each exec, and the socket helper looks at what it names.
 *
 * That look is no wall: the process can change the name after it. Landlock and the mounts decide
 * what starts. A denial here comes on top of theirs, and catches the loader. */
#pragma once

#include "sandbox/exec_reports.h"
#include "sandbox/spec.h"
#include "sandbox/stopped.h"

#include <sys/stat.h>

/* In place of a result: the call has to wait until watcher_is_ready(). */
enum {
    WATCHER_BUSY = CALL_PROCEED + 1
};

struct known_file;

struct watcher {
    const struct sandbox_spec *spec;
    int reports;         /* a non-blocking socket to the supervisor */
    bool unacknowledged; /* the supervisor has not yet acknowledged the last report */
    bool in_turn;        /* no earlier call waits to be reported */
    struct tracee tracee;
    dev_t root_device;
    struct known_file *files;
    size_t file_count;
};

/* Notes the identity of each rule's file, before any command starts. Takes `root`, the session's.
 */
int watcher_begin(struct watcher *watcher, int root);
/* False until the supervisor has handled the last report; `reports` becomes readable then. */
bool watcher_is_ready(struct watcher *watcher);
/* Judges an exec and reports it. Returns a result for stopped_answer(), or WATCHER_BUSY. */
int watcher_judge_exec(struct watcher *watcher, const struct stopped_call *call);

/* The rest is for the process that `tracee` has begun to inspect. */

/* Sets the finding and the rule for the file at `attempt->path`. */
void watcher_judge(const struct watcher *watcher, const struct stat *info,
                   struct exec_attempt *attempt);
/* Whether its program is a dynamic loader that no rule names. Fills `path` if so. */
bool watcher_runs_loader(const struct watcher *watcher, char path[PATH_MAX]);
/* Reports what was found, with the process's pid and program. Returns 0, WATCHER_BUSY, or the errno
 * for the call. */
int watcher_tell(struct watcher *watcher, const struct stopped_call *call,
                 const struct exec_attempt *found);
