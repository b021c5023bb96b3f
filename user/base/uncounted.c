#include "base/uncounted.h"

#include "base/request.h"

#include <errno.h>
#include <linux/securebits.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Unlike seteuid(), this leaves the other threads as they are. */
static bool set_own_euid(uid_t uid)
{
    return syscall(SYS_setresuid, -1, uid, -1) == 0;
}

int uncounted_open(int (*make)(void))
{
    const uid_t own = geteuid();
    const int bits = prctl(PR_GET_SECUREBITS);
    /* This bit lets the thread keep its capabilities while it has the other id. */
    const bool keeps = bits >= 0 && prctl(PR_SET_SECUREBITS, bits | SECBIT_NO_SETUID_FIXUP) == 0;
    const bool changed = keeps && set_own_euid(SUPERVISOR_ID_FIRST - (uid_t)getpid());
    const int fd = make();
    const int rc = fd < 0 ? -errno : fd;

    /* With that bit left on, giving up root later would leave the capabilities in place. */
    if ((changed && !set_own_euid(own)) || (keeps && prctl(PR_SET_SECUREBITS, bits) < 0))
        abort();
    return rc;
}
