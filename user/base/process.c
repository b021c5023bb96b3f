#include "base/process.h"

#include "base/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <linux/landlock.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int compare_fds(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

int process_close_others(int *keep, size_t count)
{
    int next = 0;

    qsort(keep, count, sizeof(*keep), compare_fds);
    for (size_t i = 0; i < count; i++) {
        if (keep[i] > next && close_range((unsigned)next, (unsigned)keep[i] - 1, 0) < 0)
            return -errno;
        if (keep[i] >= next)
            next = keep[i] + 1;
    }
    return close_range((unsigned)next, ~0U, 0) < 0 ? -errno : 0;
}

int process_place_descriptors(int *fds, size_t count)
{
    /* Copy them out of the way first: one may sit on a number that another is to get. */
    for (size_t i = 0; i < count; i++) {
        const int copy = fds[i] < 0 ? -1 : fcntl(fds[i], F_DUPFD, (int)count);
        if (copy < 0 && fds[i] >= 0)
            return -errno;
        fds[i] = copy;
    }
    for (int i = 0; i < (int)count; i++) {
        if (fds[i] < 0)
            close(i);
        else if (dup2(fds[i], i) < 0)
            return -errno;
        else
            fds[i] = i;
    }
    return close_range((unsigned)count, ~0U, 0) < 0 ? -errno : 0;
}

/* The session keyring outlives a change of user, and whoever has it may use its keys. If keyctl()
 * is missing or filtered here, programs started later cannot call it either. */
int process_disown(void)
{
    if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) < 0 && errno != ENOSYS &&
        errno != EPERM)
        return -errno;
    return process_limit_capabilities(0);
}

int process_limit_capabilities(uint64_t kept)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    const struct __user_cap_data_struct sets[2] = {
        {.effective = (uint32_t)kept, .permitted = (uint32_t)kept},
        {.effective = (uint32_t)(kept >> 32), .permitted = (uint32_t)(kept >> 32)},
    };

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capset, &header, sets) < 0)
        return -errno;
    return 0;
}

int process_become(uid_t id)
{
    if (setgroups(0, NULL) < 0 || setresgid(id, id, id) < 0 || setresuid(id, id, id) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return -errno;
    return process_limit_capabilities(0);
}

int process_seclude(void)
{
    enum {
        SCOPES_ABI = 6,
        SCOPE_SIGNAL = 1 << 1,
    };
    const long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    /* Any Landlock domain stops tracing. A domain must restrict something, so this names a right
     * that no helper has. The struct is landlock_ruleset_attr, which older headers cut short. */
    const struct {
        uint64_t files, network, scopes;
    } handled = {LANDLOCK_ACCESS_FS_MAKE_BLOCK, 0, abi >= SCOPES_ABI ? SCOPE_SIGNAL : 0};

    if (abi < 0)
        return 0;

    cleanup_close int rules =
        (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    return rules < 0 || syscall(SYS_landlock_restrict_self, rules, 0) < 0 ? -errno : 0;
}

void process_wipe_variables(char *const *variables)
{
    for (char *const *variable = variables; variable && *variable; variable++)
        explicit_bzero(*variable, strlen(*variable));
}

void process_wipe_environment(void)
{
    process_wipe_variables(environ);
    clearenv();
}

void process_reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
}
