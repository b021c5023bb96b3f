/* What this kernel's Landlock can do. The monitor needs that, and nothing else of landlock.h. */
#include "sandbox/landlock.h"

#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

static long read_abi(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

int landlock_check(struct error *err)
{
    const long abi = read_abi();

    if (abi < LANDLOCK_ABI_NEEDED)
        return error_set(err, EOPNOTSUPP,
                         "Landlock is not active; add `landlock` to lsm= on the kernel's command "
                         "line");
    return (int)abi;
}

bool landlock_walls_unix_sockets(void)
{
    return read_abi() >= LANDLOCK_ABI_PATHNAME;
}
