#include "base/view.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/remote.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

static bool is_own_root(int root)
{
    struct statx theirs;
    struct statx ours;

    return statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) == 0 &&
           statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) == 0 &&
           theirs.stx_mnt_id == ours.stx_mnt_id && theirs.stx_ino == ours.stx_ino;
}

static bool is_same_file(int a, int b)
{
    struct stat first;
    struct stat second;

    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool is_read_only(int fd)
{
    struct statvfs mount;

    return fstatvfs(fd, &mount) < 0 || (mount.f_flag & ST_RDONLY);
}

/* A path that is missing in both views is judged by the directory in which it would be made. */
static int compare(int root, char *path, bool write)
{
    for (;; path = dirname(path)) {
        cleanup_close int ours = file_open(AT_FDCWD, path, O_PATH, RESOLVE_NO_MAGICLINKS);
        cleanup_close int theirs =
            file_open(root, path, O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);

        if (ours == -ENOENT && theirs == -ENOENT && strlen(path) > 1)
            continue;
        if (ours < 0 || theirs < 0)
            return ours == theirs ? 0 : -EXDEV;
        if (!is_same_file(ours, theirs))
            return -EXDEV;
        return write && is_read_only(theirs) && !is_read_only(ours) ? -EROFS : 0;
    }
}

int view_locate(const struct request *request, const char *path, char out[PATH_MAX],
                struct error *err)
{
    const int rc = path[0] == '/' || path[0] == '\0'
                       ? path_format(out, "%s", path)
                       : path_format(out, "%s/%s", request->directory, path);

    return rc < 0 ? error_code(err, rc, "%.200s", path) : 0;
}

int view_check(const struct request *request, const char *path, bool write, struct error *err)
{
    char copy[PATH_MAX];

    if (!request->remote)
        return 0;

    const int root = request->remote->root;
    if (is_own_root(root))
        return 0;

    const int rc = path_format(copy, "%s", path) ?: compare(root, copy, write);
    if (rc == -EXDEV)
        return error_set(err, EXDEV,
                         "%.400s is not the same file for the service as for the caller, which has "
                         "mounts of its own (as with PrivateTmp=); use a path that both see",
                         path);
    if (rc == -EROFS)
        return error_set(err, EROFS,
                         "%.400s is read-only in the caller's own mounts; make it writable there "
                         "(as with ReadWritePaths=)",
                         path);
    return rc < 0 ? error_code(err, rc, "%.200s", path) : 0;
}

static int find_stdio(const struct request *request, const char *path)
{
    static const char *const names[][3] = {{"/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"},
                                           {"/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"},
                                           {"/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"}};

    for (size_t fd = 0; fd < ARRAY_SIZE(names); fd++)
        for (size_t i = 0; i < ARRAY_SIZE(names[fd]); i++)
            if (strcmp(path, names[fd][i]) == 0)
                return request->stdio[fd];
    return -1;
}

/* A socket cannot be opened anew, nor can a pipe that another user made. */
static int open_stdio(int stdio, int flags)
{
    const int fd = file_reopen(stdio, flags & ~O_CREAT);

    if (fd != -ENXIO && fd != -EACCES)
        return fd;

    const int copy = fcntl(stdio, F_DUPFD_CLOEXEC, 3);
    return copy < 0 ? -errno : copy;
}

/* A process may read its own /proc entries whatever its ids, and here they are the worker's. */
static int open_outside_proc(const char *path, int flags, mode_t mode)
{
    const struct open_how how = {.flags = (unsigned)flags,
                                 .mode = flags & O_CREAT ? mode : 0,
                                 .resolve = RESOLVE_NO_MAGICLINKS};
    cleanup_close int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
    struct statfs filesystem;

    if (fd < 0 || fstatfs(fd, &filesystem) < 0)
        return -errno;
    return filesystem.f_type == PROC_SUPER_MAGIC ? -ELOOP : take_fd(&fd);
}

/* The client may open a file that is only read or written. A directory is later used by its path,
 * so that path must lead to the same place here. */
static int open_for_remote(const struct request *request, const char *path, int flags, mode_t mode,
                           const char *shown, struct error *err)
{
    const bool by_path = flags & (O_PATH | O_DIRECTORY);
    const bool in_proc = path_is_within(path, "/dev/fd") || path_is_within(path, "/proc");
    const int rc = in_proc ? 0 : view_check(request, path, (flags & O_ACCMODE) != O_RDONLY, err);

    if (rc < 0 && (rc != -EXDEV || by_path))
        return rc;

    int fd = in_proc || rc < 0 ? -ELOOP : open_outside_proc(path, flags, mode);
    if (fd == -ELOOP && by_path)
        return error_set(err, ELOOP,
                         "%s leads into /proc, or into a loop of links; give the real path", shown);
    if (fd == -ELOOP)
        fd = remote_open(request->remote, path, flags, mode);
    return fd < 0 ? error_code(err, fd, "%s", shown) : fd;
}

int view_open(const struct request *request, const char *path, int flags, mode_t mode,
              const char *shown, struct error *err)
{
    const int stdio = request->remote ? find_stdio(request, path) : -1;

    flags |= O_CLOEXEC | (flags & O_PATH ? 0 : O_NOCTTY);
    if (request->remote && stdio < 0)
        return open_for_remote(request, path, flags, mode, shown, err);

    const int fd = stdio >= 0 ? open_stdio(stdio, flags) : open(path, flags, mode);
    return fd >= 0 ? fd : error_code(err, stdio >= 0 ? fd : -errno, "%s", shown);
}

int request_open(const struct request *request, const char *path, int flags, mode_t mode,
                 struct error *err)
{
    char full[PATH_MAX];
    const int rc = view_locate(request, path, full, err) ?: caller_enter(&request->caller, err);

    if (rc < 0)
        return rc;
    const int fd = view_open(request, full, flags, mode, path, err);
    caller_leave(&request->caller);
    return fd;
}

const char *request_getenv(const struct request *request, const char *name)
{
    const size_t size = strlen(name);

    for (char *const *entry = request->environment; entry && *entry; entry++)
        if (strncmp(*entry, name, size) == 0 && (*entry)[size] == '=')
            return *entry + size + 1;
    return NULL;
}
