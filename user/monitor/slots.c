#include "monitor/slots.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/mount.h"
#include "monitor/place.h"
#include "sandbox/slots.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

static int mounts[SLOTS]; /* 0 where a slot is free */
static unsigned latest;   /* slots are reused in turn, since the last program may still run */

int slots_find(int fd)
{
    for (int slot = 0; slot < SLOTS; slot++)
        if (mounts[slot] && mount_id_of(mounts[slot]) == mount_id_of(fd))
            return slot;
    for (unsigned slot = latest + 1; slot <= latest + SLOTS; slot++)
        if (!mounts[slot % SLOTS])
            return (int)(slot % SLOTS);
    return -ENOSPC;
}

/* Its time of access tells the socket helper the deadline. With `from` at -1 it gets no mode. */
static int write_slot(int directory, const char *name, int from, bool copies, uint32_t deadline)
{
    cleanup_close int writable = mount_clone(directory, false);
    const int rc = writable < 0 ? writable : mount_change(writable, 0, MOUNT_ATTR_RDONLY, false);
    cleanup_close int to = rc ?: file_open(writable, name, copies ? O_WRONLY | O_TRUNC : 0, 0);
    struct stat info = {0};
    ssize_t size = copies;

    if (to < 0 || (from >= 0 && fstat(from, &info) < 0))
        return to < 0 ? to : -errno;
    while (size > 0)
        size = sendfile(to, from, NULL, INT32_MAX);
    return size < 0 || fchown(to, info.st_uid, info.st_gid) < 0 ||
                   fchmod(to, info.st_mode & 0777) < 0 ||
                   futimens(to, (struct timespec[]){{deadline, 0}, info.st_mtim}) < 0
               ? -errno
               : 0;
}

/* Runs in the session's mount namespace. `own` is this process's directory of descriptors. */
static int change(unsigned slot, int target, int from, uint32_t deadline, int own)
{
    cleanup_close int directory = file_open(place_sandbox()->root, &SLOTS_DIRECTORY[1], O_PATH,
                                            RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS);
    char name[SLOT_NAME_SIZE];
    int rc = write_slot(directory, slot_name(slot, name), from, !mounts[slot], deadline);

    if (rc == 0 && from < 0) {
        if (fchdir(own) == 0)
            umount2(slot_name((unsigned)mounts[slot], name), MNT_DETACH);
        close(mounts[slot]);
        mounts[slot] = 0;
    }
    if (rc < 0 || from < 0 || mounts[slot])
        return rc;

    cleanup_close int file = file_open(directory, name, O_PATH, RESOLVE_NO_XDEV);
    cleanup_close int mount = mount_clone(file, false);
    rc = mount_change(mount, 0, MOUNT_ATTR_NOEXEC, false) ?: mount_attach(mount, target);
    if (rc == 0)
        mounts[slot] = take_fd(&mount);
    return rc;
}

static int visit(unsigned slot, int target, int from, uint32_t deadline)
{
    cleanup_close int own = file_open(AT_FDCWD, "/proc/self/fd", O_PATH, 0);
    cleanup_close int home = file_open(AT_FDCWD, "/proc/self/ns/mnt", O_RDONLY, 0);

    /* setns() refuses while another thread shares this one's root, as kernel/ring.c's may. */
    if (own < 0 || home < 0 || unshare(CLONE_FS) < 0 || setns(place_init(), CLONE_NEWNS) < 0)
        return -errno;

    const int rc = change(slot, target, from, deadline, own);
    if (setns(home, CLONE_NEWNS) < 0)
        abort();
    return rc;
}

int slots_fill(int fd, uint32_t deadline)
{
    char path[32];
    const int slot = slots_find(fd);

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

    cleanup_close int from =
        caller_open(place_sandbox()->served, AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0);
    if (slot < 0 || from < 0)
        return slot < 0 ? slot : from;
    latest = (unsigned)slot;
    return visit(latest, fd, from, deadline);
}

int slots_empty(uint64_t slot)
{
    return slot < SLOTS && mounts[slot] ? visit((unsigned)slot, -1, -1, 0) : 0;
}
