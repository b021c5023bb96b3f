/* A session's monitor locks both bytes of its file and a recoverer only the second, so they exclude
 * each other and can be told apart. Only the holder unlinks the file, and a lock on an unlinked
 * file counts for nothing. */
#include "store/lock.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

enum {
    SUPERVISOR_BYTE = 0,
    RECOVERER_BYTE = 1,
};

#define RECOVERY_PATIENCE (5 * NS_PER_SECOND)

/* The descriptor through which this process last took a lock. It may have been closed since. */
static int last_locked = -1;

static int lock_from(int fd, off_t byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte};
    struct stat status;

    if (fcntl(fd, F_SETLK, &lock) < 0)
        return errno == EAGAIN || errno == EACCES ? -EBUSY : -errno;
    if (fstat(fd, &status) < 0)
        return -errno;
    last_locked = fd;
    return status.st_nlink > 0 ? 0 : -ENOENT;
}

int store_lock_new(int locks, const char *id)
{
    cleanup_close int fd = openat(locks, id, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const int rc = fd < 0 ? -errno : lock_from(fd, SUPERVISOR_BYTE);

    /* Until it is locked the file looks like a crash, and a recoverer may have come first. */
    if (fd >= 0 && (rc == -EBUSY || rc == -ENOENT))
        return -EEXIST;
    return rc < 0 ? rc : take_fd(&fd);
}

int store_lock_supervise(int lock)
{
    return lock_from(lock, SUPERVISOR_BYTE);
}

/* Closing any descriptor of a file drops the process's POSIX locks on it. So when the lock is this
 * process's own, which only F_OFD_GETLK shows, `*fd` is given up and stays open. */
static int find_holder(int *fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

    if (fcntl(*fd, F_OFD_GETLK, &lock) < 0)
        return -errno;
    if (lock.l_type == F_UNLCK)
        return HOLDER_NONE;
    if (lock.l_pid == getpid())
        take_fd(fd);
    return lock.l_start == SUPERVISOR_BYTE ? HOLDER_SUPERVISOR : HOLDER_RECOVERER;
}

int store_lock_holder(int locks, const char *id)
{
    struct stat asked;
    struct stat own;

    /* Or each question about this process's own session would leave a descriptor open. */
    if (fstat(last_locked, &own) == 0 && fstatat(locks, id, &asked, 0) == 0 &&
        own.st_dev == asked.st_dev && own.st_ino == asked.st_ino)
        return find_holder(&(int){last_locked});

    cleanup_close int fd = openat(locks, id, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : find_holder(&fd);
}

int store_lock_crashed(int locks, const char *id)
{
    cleanup_close int fd = openat(locks, id, O_RDWR | O_CLOEXEC);
    /* Not F_SETLKW: one stopped recoverer must not hold up every command for good. */
    const uint64_t deadline = clock_boot() + RECOVERY_PATIENCE;

    if (fd < 0)
        return -errno;
    do {
        const int holder = find_holder(&fd);
        if (holder < 0)
            return holder;
        if (holder == HOLDER_SUPERVISOR || fd < 0)
            break;
        const int rc = lock_from(fd, RECOVERER_BYTE);
        if (rc != -EBUSY)
            return rc < 0 ? rc : take_fd(&fd);
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
    } while (clock_boot() < deadline);
    return -EBUSY;
}

void store_beacons_init(struct beacons *beacons, int directory)
{
    beacons->directory = directory;
    for (size_t i = 0; i < ARRAY_SIZE(beacons->files); i++)
        beacons->files[i] = -1;
}

void store_beacons_close(struct beacons *beacons)
{
    closep(&beacons->directory);
    for (size_t i = 0; i < ARRAY_SIZE(beacons->files); i++)
        closep(&beacons->files[i]);
}

static struct flock beacon_of(const char *id)
{
    return (struct flock){
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = strtoll(id, NULL, 16), .l_len = 1};
}

int store_beacon_light(int directory, const char *id)
{
    const char name[] = {id[0], '\0'};
    cleanup_close int fd = openat(directory, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct flock lock = beacon_of(id);

    return fd < 0 || fcntl(fd, F_SETLK, &lock) < 0 ? -1 : take_fd(&fd);
}

bool store_beacon_is_lit(struct beacons *beacons, const char *id)
{
    const char name[] = {id[0], '\0'};
    int *fd = &beacons->files[strtoul(name, NULL, 16)];
    struct flock lock = beacon_of(id);

    if (*fd < 0)
        *fd = openat(beacons->directory, name, O_RDONLY | O_CLOEXEC);
    return fcntl(*fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
