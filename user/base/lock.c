#include "base/lock.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/pidfd.h>

int lock_take(int fd)
{
    return TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 ? -errno : 0;
}

int lock_try(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) < 0 ? -errno : 0;
}

int lock_open(int dirfd, const char *path, int flags)
{
    cleanup_close int fd = openat(dirfd, path, flags | O_CLOEXEC, 0600);

    return fd < 0 ? -errno : lock_take(fd) ?: take_fd(&fd);
}

int lock_as_process(int fd, bool wait)
{
    struct flock whole = {.l_type = F_WRLCK};

    if (TEMP_FAILURE_RETRY(fcntl(fd, wait ? F_SETLKW : F_SETLK, &whole)) == 0)
        return 0;
    /* POSIX allows either for a lock that is held. */
    if (errno == EACCES)
        errno = EWOULDBLOCK;
    return -errno;
}

void lock_release_as_process(int fd)
{
    fcntl(fd, F_SETLK, &(struct flock){.l_type = F_UNLCK});
}

pid_t lock_holder(int fd)
{
    struct flock held = {.l_type = F_WRLCK};

    return fcntl(fd, F_GETLK, &held) < 0 || held.l_type == F_UNLCK ? 0 : held.l_pid;
}

int lock_open_holder(int fd)
{
    const pid_t pid = lock_holder(fd);
    cleanup_close int holder = pid > 0 ? pidfd_open(pid, 0) : -1;

    return holder >= 0 && lock_holder(fd) == pid ? take_fd(&holder) : -ESRCH;
}
