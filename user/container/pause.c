#include "container/pause.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "container/process.h"

#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    STOP_ROUNDS_MAX = 64,
    STATUS_EVENT_SHIFT = 16, /* where a wait status has ptrace's event */
};

static void signal_member(const struct cgroup_group *group, pid_t pid, int number)
{
    cleanup_close int process = pidfd_open(pid, 0);

    if (process >= 0 && cgroup_group_has(group, pid))
        pidfd_send_signal(process, number, NULL, 0);
}

/* Whether the process still runs the code of its runtime, or of systemd. */
static bool is_being_set_up(const struct pause_target *target, pid_t pid)
{
    char link[PATH_MAX];
    char program[PATH_MAX] = "";

    if (target->own_pids)
        return process_is_only_forked(pid);
    if (path_format(link, "/proc/%d/exe", pid) < 0 ||
        readlink(link, program, sizeof(program) - 1) < 0)
        return false;
    return path_is_within(program, "/usr/lib/systemd/systemd") ||
           path_is_within(program, "/lib/systemd/systemd") ||
           path_is_within(program, "/usr/lib/systemd/systemd-executor");
}

static bool is_workload(const struct pause_target *target, pid_t pid)
{
    if (target->own_pids)
        return process_has_own_pids(pid);
    return !target->passes_root || !process_is_roots(pid);
}

/* The oldest process that is the workload's, or will be after its exec; 0 if there is none. */
static pid_t find_first(const struct pause_target *target)
{
    cleanup(buffer_free) struct buffer pids = {0};
    uint64_t earliest = UINT64_MAX;
    pid_t first = 0;

    cgroup_group_processes(target->group, &pids);
    for (size_t i = 0; i < pids.size / sizeof(pid_t); i++) {
        const pid_t pid = ((const pid_t *)pids.data)[i];
        const bool counts =
            is_workload(target, pid) || (!target->own_pids && is_being_set_up(target, pid));
        const uint64_t start = counts ? process_start_time(pid) : UINT64_MAX;

        if (start < earliest || (start == earliest && pid < first)) {
            earliest = start;
            first = pid;
        }
    }
    return first;
}

/* For a process that this one traces. Returns whether it is stopped at the end of an exec. If not,
 * it has ended or got past its exec, and is traced no more. */
static bool await_exec(const struct pause_target *target, pid_t pid)
{
    int status;

    if (!is_being_set_up(target, pid))
        ptrace(PTRACE_INTERRUPT, pid, 0L, 0L);
    while (TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)) == pid && WIFSTOPPED(status)) {
        const int event = status >> STATUS_EVENT_SHIFT;
        const long passed = event ? 0 : WSTOPSIG(status);
        const bool job_stop = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;

        /* After the first of two execs it may be systemd's still. */
        if (is_being_set_up(target, pid)) {
            ptrace(job_stop ? PTRACE_LISTEN : PTRACE_CONT, pid, 0L, passed);
        } else if (event == PTRACE_EVENT_EXEC) {
            return true;
        } else {
            ptrace(PTRACE_DETACH, pid, 0L, passed);
            break;
        }
    }
    return false;
}

/* Returns whether the process is the workload's now, and stops before its first instruction. */
static bool catch_at_exec(const struct pause_target *target, pid_t pid)
{
    if (ptrace(PTRACE_SEIZE, pid, 0L, (long)PTRACE_O_TRACEEXEC) < 0 || !await_exec(target, pid))
        return false;

    const bool caught = is_workload(target, pid) && kill(pid, SIGSTOP) == 0;
    ptrace(PTRACE_DETACH, pid, 0L, 0L);
    return caught;
}

/* Stops the workload's processes, until no new one appears. Returns when the oldest but `caught`
 * began, or UINT64_MAX. */
static uint64_t stop_all(const struct pause_target *target, pid_t caught)
{
    cleanup(buffer_free) struct buffer before = {0};
    uint64_t earliest = UINT64_MAX;

    for (int round = 0; round < STOP_ROUNDS_MAX; round++) {
        cleanup(buffer_free) struct buffer pids = {0};

        cgroup_group_processes(target->group, &pids);
        if (pids.size == before.size &&
            memcmp(buffer_text(&pids), buffer_text(&before), pids.size) == 0)
            break;
        for (size_t i = 0; i < pids.size / sizeof(pid_t); i++) {
            const pid_t pid = ((const pid_t *)pids.data)[i];

            if (pid == caught || !is_workload(target, pid))
                continue;
            signal_member(target->group, pid, SIGSTOP);
            earliest = clock_earlier(earliest, process_start_time(pid));
        }
        buffer_free(&before);
        before = pids;
        pids = (struct buffer){0};
    }
    return earliest;
}

int pause_catch(const struct pause_target *target, struct pause *out)
{
    const pid_t first = find_first(target);

    if (!first)
        return -EAGAIN;

    const bool caught = is_being_set_up(target, first) && catch_at_exec(target, first);
    /* Where it cannot be traced, the next look finds it after its exec. */
    if (!caught && (is_being_set_up(target, first) || !is_workload(target, first)))
        return -EAGAIN;

    const uint64_t began = stop_all(target, caught ? first : 0);
    if (!caught && began == UINT64_MAX)
        return -EAGAIN;
    *out = (struct pause){first, began == UINT64_MAX ? 0 : clock_boot() - began};
    return 0;
}

void pause_release(const struct cgroup_group *group)
{
    cleanup(buffer_free) struct buffer pids = {0};

    cgroup_group_processes(group, &pids);
    for (size_t i = 0; i < pids.size / sizeof(pid_t); i++)
        signal_member(group, ((const pid_t *)pids.data)[i], SIGCONT);
}
