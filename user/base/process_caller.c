/* The part of process.h by which a process follows its caller's limits and signals. */
#include "base/process.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>

int process_adopt_limits(const struct rlimit limits[RLIM_NLIMITS])
{
    for (unsigned resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;

        if (getrlimit(resource, &limit) < 0)
            return -errno;
        limit.rlim_max = MIN(limit.rlim_max, limits[resource].rlim_max);
        limit.rlim_cur = MIN(limit.rlim_max, limits[resource].rlim_cur);
        if (resource != RLIMIT_CORE && setrlimit(resource, &limit) < 0)
            return -errno;
    }
    return 0;
}

void process_raise_blocked(int signal)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, signal);
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}
