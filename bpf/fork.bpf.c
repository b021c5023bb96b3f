// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* clone3() can start a child in any cgroup that root can see, since many kernels do not ask whether
 * the mount is read-only. ENOSYS is what the engines' seccomp profiles say, so callers fall back.
 */
#include "guard.h"

#include <linux/sched.h>

HOOK("task_alloc", "security_task_alloc")
int BPF_PROG(fork_check, struct task_struct *child, __u64 flags, int earlier)
{
    if (earlier || !(flags & CLONE_INTO_CGROUP))
        return earlier;

    const struct ward ward = ward_of(current_session());
    return ward.session && !is_runtime(&ward) ? denial(&ward, ENOSYS) : 0;
}
