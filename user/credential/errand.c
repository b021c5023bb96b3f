#include "credential/errand.h"

#include "base/cleanup.h"
#include "base/process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static int settle_in(int *keep, size_t keep_count, struct error *err)
{
    sigset_t all;

    sigfillset(&all);
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || sigprocmask(SIG_BLOCK, &all, NULL) < 0 ||
        signal(SIGCHLD, SIG_DFL) == SIG_ERR || setsid() < 0 ||
        process_close_others(keep, keep_count) < 0)
        return error_errno(err, "cannot set up a process for its issuer");
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (open("/dev/null", O_RDWR) < 0)
            return error_errno(err, "/dev/null");
    prctl(PR_SET_NAME, "cordon-errand", 0, 0, 0);
    /* Against swapping, where root may lock memory. */
    mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);
    return 0;
}

int errand_start(struct errand *errand, int (*work)(void *context, struct errand_result *result),
                 void *context, int *keep, size_t keep_count, struct error *err)
{
    struct errand_result *result =
        mmap(NULL, sizeof(*result), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (result == MAP_FAILED)
        return error_memory(err);
    result->rc = error_set(&result->err, ECHILD, "the process that calls its issuer was killed");

    const pid_t pid = fork();
    if (pid == 0) {
        result->rc = settle_in(keep, keep_count, &result->err) ?: work(context, result);
        _exit(0);
    }
    *errand = (struct errand){pid, pid < 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0), result};
    if (errand->fd >= 0)
        return 0;

    const int rc = error_errno(err, "cannot start a process for its issuer");
    errand_finish(errand);
    return rc;
}

void errand_cancel(const struct errand *errand)
{
    syscall(SYS_pidfd_send_signal, errand->fd, SIGTERM, NULL, 0);
}

struct errand_result errand_finish(struct errand *errand)
{
    if (errand->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(errand->pid, NULL, 0));
    closep(&errand->fd);

    const struct errand_result result = *errand->result;
    munmap(take_pointer(&errand->result), sizeof(result));
    return result;
}
