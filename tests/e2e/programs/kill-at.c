/* kill-at N PROGRAM...: kills the program just before its Nth system call that changes a directory.
 * With --any first, every call counts. Exits with 137 if it came to that, and else as the program
 * does. */
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_about_to_change(pid_t pid, bool any)
{
    struct __ptrace_syscall_info call;

    if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call) < 0 ||
        call.op != PTRACE_SYSCALL_INFO_ENTRY)
        return false;
    switch (call.entry.nr) {
#ifdef SYS_renameat
    case SYS_renameat:
#endif
    case SYS_renameat2:
    case SYS_unlinkat:
    case SYS_mkdirat:
    case SYS_linkat:
    case SYS_symlinkat:
    case SYS_syncfs:
        return true;
    default:
        return any;
    }
}

int main(int argc, char **argv)
{
    const bool any = argc > 1 && strcmp(argv[1], "--any") == 0;
    int status = 0;

    if (argc - any < 3)
        return 2;
    argv += any;

    long left = strtol(argv[1], NULL, 10);
    const pid_t pid = fork();
    if (pid == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    while (waitpid(pid, &status, 0) == pid && WIFSTOPPED(status)) {
        ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
        if (is_about_to_change(pid, any) && --left == 0)
            kill(pid, SIGKILL);
        else
            ptrace(PTRACE_SYSCALL, pid, 0, 0);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
