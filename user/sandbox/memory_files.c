#include "sandbox/memory_files.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

enum {
    MEMFD_NAME_SIZE = 250
};

struct order {
    char name[MEMFD_NAME_SIZE];
    unsigned flags;
    int result;
};

/* A file with no name on the session's noexec tmpfs behaves as a memfd that takes no seals. */
static int make_plain(int root)
{
    const struct open_how how = {.flags = O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC,
                                 .mode = 0600,
                                 .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
    cleanup_close int fd = (int)syscall(SYS_openat2, root, "/dev/shm", &how, sizeof(how));
    struct statvfs mount;

    if (fd < 0 || fchmod(fd, 0666) < 0 || fstatvfs(fd, &mount) < 0)
        return -errno;
    return mount.f_flag & ST_NOEXEC ? take_fd(&fd) : -EPERM;
}

/* A thread has file ids of its own, and could not take the command's again after this. */
static void *make_as_helper(void *context)
{
    struct order *order = context;
    struct stat info;

    setfsuid(geteuid());

    cleanup_close int fd = memfd_create(order->name, order->flags | MFD_CLOEXEC);
    if (fd < 0 || fchmod(fd, 0) < 0 || fstat(fd, &info) < 0)
        order->result = -errno;
    else
        order->result = info.st_uid == geteuid() ? take_fd(&fd) : -EPERM;
    return NULL;
}

/* Only a real memfd takes seals. This one has mode 0 and another owner, so the session can use the
 * descriptor, but can neither start the file nor open it by a path, as the loader would. */
static int make_sealable(struct order *order)
{
    pthread_t thread;
    const int rc = pthread_create(&thread, NULL, make_as_helper, order);

    if (rc != 0)
        return -rc;
    pthread_join(thread, NULL);
    return order->result;
}

int memory_files_create(struct tracee *tracee, const struct stopped_call *call)
{
    const struct seccomp_data *data = &call->notice.data;
    struct order order = {.flags = (unsigned)data->args[1]};

    if (tracee_begin(tracee, (pid_t)call->notice.pid, NULL)) {
        const int rc = tracee_read_string(tracee, data->args[0], order.name, sizeof(order.name));

        if (rc < 0)
            return rc == -ENAMETOOLONG ? -EINVAL : rc;
    }

    cleanup_close int fd = order.flags & ~MFD_CLOEXEC ? -1 : make_plain(tracee->root);
    if (fd < 0)
        fd = make_sealable(&order);
    return fd < 0 ? fd : stopped_give(call, fd, order.flags & MFD_CLOEXEC);
}
