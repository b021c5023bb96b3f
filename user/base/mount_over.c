/* The part of mount.h that only init needs. */
#include "base/mount.h"

#include "base/cleanup.h"

int mount_over_itself(int fd, uint64_t set, uint64_t clear)
{
    int rc = set || clear ? mount_change(fd, set, clear, true) : -EINVAL;

    if (rc != -EINVAL)
        return rc; /* `fd` was a mount point already */

    cleanup_close int copy = mount_clone(fd, true);
    if (copy < 0)
        return copy;
    rc = set || clear ? mount_change(copy, set, clear, true) : 0;
    return rc < 0 ? rc : mount_attach(copy, fd);
}
