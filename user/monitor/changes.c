#include "monitor/changes.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/mount.h"
#include "base/tree.h"
#include "protocol/session.h"
#include "protocol/workspace.h"
#include "store/catalog.h"
#include "store/usage.h"
#include "workspace/names.h"
#include "workspace/unapplied.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <string.h>
#include <sys/xattr.h>

enum {
    CLOSING_MS = 200
};

/* The value of OVERLAY_ORIGIN: `struct ovl_fb` in the kernel's fs/overlayfs/overlayfs.h. */
struct stored_origin {
    uint8_t version;
    uint8_t magic;
    uint8_t size;
    uint8_t flags;
    uint8_t type;
    uint8_t uuid[16];
    uint8_t handle[MAX_HANDLE_SZ];
};

static int loans[LOAN_COUNT] = {-1, -1, -1};
static int opened = -1; /* what LOAN_OPENED is a mount of */

static struct buffer members_mounts; /* a descriptor of each that a member's own process got */

static int open_below(int directory, const char *path, int flags)
{
    return file_open(directory, *path ? path : ".", flags | O_NOFOLLOW,
                     RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

/* Opens a directory that only root can write. A supervisor can add entries, but none like that. */
static int open_roots_own(int parent, const char *name)
{
    cleanup_close int fd = open_below(parent, name, O_RDONLY | O_DIRECTORY);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : -errno;
    return status.st_uid == 0 && !(status.st_mode & (S_IWGRP | S_IWOTH)) ? take_fd(&fd) : -EPERM;
}

int changes_open_private(int parent, bool make)
{
    if (make && mkdirat(parent, PRIVATE_DIRECTORY, 0700) < 0 && errno != EEXIST)
        return -errno;
    return open_roots_own(parent, PRIVATE_DIRECTORY);
}

/* Changes the owner of a tree, from the inside out, and `levels` deep at most. */
static int give(int parent, const char *path, unsigned levels, const struct caller *heir)
{
    cleanup(strings_free) struct strings names = {0};
    cleanup_close int fd = levels ? open_below(parent, path, O_PATH | O_DIRECTORY) : -1;
    int rc = fd < 0 ? 0 : tree_list(fd, ".", &names);

    for (size_t i = 0; rc == 0 && i < names.count; i++)
        rc = give(fd, names.items[i], levels - 1, heir);
    if (rc == 0 && fchownat(parent, path, heir->uid, heir->gid, AT_SYMLINK_NOFOLLOW) < 0)
        rc = errno == ENOENT ? 0 : -errno;
    return rc;
}

/* cordon's own files lie in the first two levels. Deeper ones keep their owners, since they may be
 * links to the host's files or an overlay's copies of them. A layer that was never mounted, and so
 * has no work directory, holds neither. */
static int hand_over(int changes, const struct caller *heir)
{
    int rc = 0;

    if (faccessat(changes, "workspace/" OVERLAY_WORK, F_OK, 0) < 0) {
        rc = give(changes, "workspace/" OVERLAY_UPPER, PATH_MAX / 2, heir);
        rc = rc ?: give(changes, "repository/" OVERLAY_UPPER, PATH_MAX / 2, heir);
    }
    return rc ?: give(changes, ".", 2, heir);
}

int changes_open_in(int parent, const char *old_name, const struct caller *heir)
{
    cleanup_close int old = open_roots_own(parent, old_name);
    cleanup_close int private = changes_open_private(parent, old >= 0);
    int rc = private < 0 ? private : lock_take(private);

    if (rc < 0)
        return rc;
    if (old >= 0 && faccessat(private, CHANGES_DIRECTORY, F_OK, 0) < 0 &&
        (renameat(parent, old_name, private, CHANGES_DIRECTORY) < 0 ||
         symlinkat(PRIVATE_DIRECTORY "/" CHANGES_DIRECTORY, parent, old_name) < 0))
        return -errno;

    cleanup_close int roots = heir ? open_roots_own(private, CHANGES_DIRECTORY) : -1;
    rc = roots < 0 ? 0 : hand_over(roots, heir);
    return rc ?: open_below(private, CHANGES_DIRECTORY, O_RDONLY | O_DIRECTORY);
}

int changes_lend(const struct operation_call *call, enum loan loan, int directory,
                 struct error *err)
{
    cleanup_close int mount = directory < 0 ? directory : mount_clone_inert(directory);
    int rc = mount < 0 ? mount : 0;

    rc = rc ?: message_give(call->reply, open_below(mount, "", O_RDONLY | O_DIRECTORY));
    if (rc < 0)
        return error_code(err, rc, "cannot open the session's changes");
    closep(&loans[loan]);
    loans[loan] = take_fd(&mount);
    return 0;
}

int changes_loan(enum loan loan)
{
    return loans[loan];
}

void changes_end_loans(void)
{
    for (size_t i = 0; i < LOAN_COUNT; i++)
        closep(&loans[i]);
    closep(&opened);
}

/* Root's commands carry out these operations in their own process. */
static bool is_root(const struct asker *asker)
{
    return asker->role == ROLE_CLIENT && !asker->member;
}

static uid_t user_of(const struct asker *asker)
{
    return asker->caller.uid ?: RESERVED_ID_COMMAND;
}

int changes_check_lent(const struct operation_call *call, struct error *err)
{
    const uint64_t mount = mount_id_of(call->request->fds[0]);

    for (size_t i = 0; mount && i < LOAN_COUNT; i++)
        if (loans[i] >= 0 && mount_id_of(loans[i]) == mount)
            return 0;
    return is_root(call->asker) ? 0 : error_set(err, EPERM, "that is not in a session's changes");
}

/* Where the disk cannot hold a layer, a live session's changes lie in its scratch. */
static int open_stored(const struct places *places, const char *id, const struct caller *heir,
                       struct error *err)
{
    cleanup_close int kept = catalog_open_kept(places, id, err);

    if (kept < 0)
        return kept == -ENOENT ? -ESRCH : kept; /* -ENOENT would say that it left no changes */

    int fd = changes_open_in(kept, CHANGES_DIRECTORY, heir);
    if (fd != -ENOENT)
        return fd >= 0 ? fd : error_code(err, fd, "cannot open the session's changes");

    cleanup_close int live = catalog_open_live(places, id, err);
    if (live >= 0 && faccessat(live, LIVE_OWN, F_OK, 0) < 0 &&
        faccessat(live, LIVE_CONTROL, F_OK, 0) == 0)
        return error_set(err, EBUSY,
                         "a session that cordon 0.1.0 started shows its changes only once it has "
                         "ended; stop it first");
    if (faccessat(kept, CHANGES_DIRECTORY, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        return error_set(err, ENOENT, "that session left no changes");

    fd = file_open(live, LIVE_SCRATCH "/" PRIVATE_DIRECTORY "/" CHANGES_DIRECTORY,
                   O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    if (fd >= 0)
        return fd;
    return error_set(err, ENODATA,
                     "the session's changes were lost in a reboot: they lay in memory, because "
                     "the filesystem of cordon's own directory cannot hold an overlay's layer");
}

static int count_loan(const struct places *places, struct error *err)
{
    const int mount = fcntl(loans[LOAN_OPENED], F_DUPFD_CLOEXEC, 0);

    if (mount >= 0)
        buffer_add(&members_mounts, &mount, sizeof(mount));
    if (mount < 0 || members_mounts.failed)
        return error_errno(err, "cannot open the session's changes");
    return usage_lend(places, true, err);
}

/* A mount cannot turn read-only while a file on it is open for writing. A client that is exiting
 * closes its last within moments. If one stays open, so does the doubt about users.disk. */
void changes_take_back(const struct places *places)
{
    const int *mounts = (const int *)members_mounts.data;
    size_t left = members_mounts.size / sizeof(*mounts);
    struct error ignored;

    for (int waited = 0; left > 0 && waited < CLOSING_MS; waited++) {
        while (left > 0 && mount_change(mounts[left - 1], MOUNT_ATTR_RDONLY, 0, false) == 0)
            left--;
        poll(NULL, 0, left > 0);
    }
    if (mounts && left == 0)
        usage_lend(places, false, &ignored);
}

int changes_serve_open(const struct operation_call *call, struct error *err)
{
    const struct asker *asker = call->asker;
    const char *id = call->texts[0];
    struct places places = asker->places;
    struct stat status;

    if (!store_is_id(id))
        return error_set(err, EINVAL, "that is no session's id");

    /* Changes that an earlier cordon stored belong to root. They go to the member whose session it
     * was, or else to the user of sudo who resumes them. */
    const struct caller member = {.uid = catalog_owner(&asker->places, id), .gid = (gid_t)-1};
    const bool sudo = !asker->member && asker->caller.uid != 0;
    const bool resumes = sudo && asker->role == ROLE_SUPERVISOR && !places.tenant;
    /* Sessions started through sudo count as root's, so there only the changes' owner decides. */
    places.tenant = sudo ? 0 : places.tenant;

    cleanup_close int fd = open_stored(&places, id,
                                       member.uid ? &member
                                       : resumes  ? &asker->caller
                                                  : NULL,
                                       err);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : error_errno(err, "cannot open the session's changes");

    const bool roots = status.st_uid == 0 || status.st_uid == RESERVED_ID_COMMAND;
    if (is_root(asker) && roots)
        return message_give(call->reply, take_fd(&fd));
    if (!is_root(asker) && (roots ? 0 : status.st_uid) != asker->caller.uid)
        return error_set(err, EPERM,
                         "the changes of session %s belong to uid %u; run this as that user", id,
                         roots ? 0 : status.st_uid);

    int rc = changes_lend(call, LOAN_OPENED, fd, err);
    if (rc == 0 && asker->role == ROLE_CLIENT && asker->member)
        rc = count_loan(&asker->places, err);
    closep(&opened);
    opened = take_fd(&fd);
    return rc;
}

int changes_serve_has_unapplied(const struct operation_call *call, struct error *err)
{
    cleanup_close int kept = store_is_id(call->texts[0])
                                 ? catalog_open_kept(&call->asker->places, call->texts[0], err)
                                 : -1;

    return kept >= 0 && changes_await_apply(kept);
}

static int open_named(const struct operation_call *call, int flags, struct error *err)
{
    const int rc = changes_check_lent(call, err);
    const int fd = rc ?: open_below(call->request->fds[0], call->texts[0], flags);

    return fd < 0 && rc == 0 ? error_code(err, fd, "cannot open an entry of the changes") : fd;
}

/* An overlay copies a file with its owner, so another user's may lie there. */
int changes_serve_open_entry(const struct operation_call *call, struct error *err)
{
    const uint32_t flags = *(const uint32_t *)call->data;
    cleanup_close int fd = open_named(call, O_PATH | (int)(flags & O_DIRECTORY), err);
    struct stat status;

    if (fd < 0 || (flags & O_PATH))
        return message_give(call->reply, take_fd(&fd));

    const bool readable = fstat(fd, &status) == 0 &&
                          (S_ISDIR(status.st_mode) ||
                           (S_ISREG(status.st_mode) && status.st_uid == user_of(call->asker)));
    const int rc =
        message_give(call->reply, readable ? file_reopen(fd, O_RDONLY | O_NONBLOCK) : -EACCES);
    return rc < 0 ? error_code(err, rc, "cannot read an entry of the changes") : 0;
}

int changes_serve_read_marks(const struct operation_call *call, struct error *err)
{
    cleanup_close int fd = open_named(call, O_RDONLY | O_DIRECTORY, err);
    char redirect[PATH_MAX] = "";
    char opaque = '\0';

    if (fd < 0)
        return fd;
    fgetxattr(fd, OVERLAY_OPAQUE, &opaque, 1);
    fgetxattr(fd, OVERLAY_REDIRECT, redirect, sizeof(redirect) - 1);
    return strings_add(&call->reply->texts, redirect) < 0 ? error_memory(err) : opaque == 'y';
}

/* The asker chooses the filesystem to search, so a member is told only of its own files. */
int changes_serve_read_origin(const struct operation_call *call, struct error *err)
{
    cleanup_close int entry = open_named(call, O_PATH, err);
    struct stored_origin origin;
    struct stat status = {0};
    char link[PATH_MAX];
    union {
        struct file_handle handle;
        char room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    } id;

    path_format(link, "/proc/self/fd/%d", entry);

    const ssize_t size = getxattr(link, OVERLAY_ORIGIN, &origin, sizeof(origin));
    if (size <= (ssize_t)offsetof(struct stored_origin, handle) || origin.version != 0)
        return entry < 0 ? entry : error_set(err, ENODATA, "it has no origin");
    id.handle.handle_bytes = (unsigned)((size_t)size - offsetof(struct stored_origin, handle));
    id.handle.handle_type = origin.type;
    memcpy(id.room + sizeof(id.handle), origin.handle, id.handle.handle_bytes);

    cleanup_close int fd = open_by_handle_at(call->request->fds[1], &id.handle, O_PATH | O_CLOEXEC);
    if (fd < 0 ? errno == ESTALE : fstat(fd, &status) == 0 && status.st_nlink == 0)
        return error_set(err, ESTALE, "its origin is gone");
    if (!status.st_nlink || (call->asker->member && status.st_uid != user_of(call->asker)))
        return error_set(err, ENODATA, "it has no origin");
    buffer_add(&call->reply->data, &status, sizeof(status));
    return 0;
}

/* No operation sets a redirect, which would make the overlay look somewhere else. */
int changes_serve_set_mark(const struct operation_call *call, struct error *err)
{
    const uint32_t mark = *(const uint32_t *)call->data;
    const int rc = changes_check_lent(call, err);
    cleanup_close int fd = rc ?: open_below(call->request->fds[0], "", O_RDONLY | O_DIRECTORY);

    if (fd < 0)
        return rc ?: error_code(err, fd, "cannot mark a directory");

    const int result = mark == MARK_OPAQUE   ? fsetxattr(fd, OVERLAY_OPAQUE, "y", 1, 0)
                       : mark == MARK_MERGED ? fsetxattr(fd, OVERLAY_ORIGIN, "", 0, 0)
                                             : fremovexattr(fd, OVERLAY_REDIRECT);
    return result < 0 ? error_errno(err, "cannot mark a directory") : 0;
}

/* No hard link crosses mounts, so `apply` needs this to save a host file without copying it. */
int changes_serve_link_in(const struct operation_call *call, struct error *err)
{
    char *name = strrchr(call->texts[0], '/');
    char file[PATH_MAX];

    if (!name || call->asker->caller.uid == 0)
        return error_set(err, EINVAL, "that is no place for a link");
    *name++ = '\0';
    path_format(file, "/proc/self/fd/%d", call->request->fds[0]);

    cleanup_close int parent = open_below(opened, call->texts[0], O_PATH | O_DIRECTORY);
    int rc = caller_enter(&call->asker->caller, err);
    if (rc == 0 && linkat(AT_FDCWD, file, parent, name, AT_SYMLINK_FOLLOW) < 0)
        rc = error_errno(err, "cannot link a file");
    caller_leave(&call->asker->caller);
    return rc;
}

/* The reply is not on the nosuid mount, so the file must be unable to give any rights. */
int changes_serve_link_out(const struct operation_call *call, struct error *err)
{
    const struct caller *caller = &call->asker->caller;
    cleanup_close int fd = open_below(opened, call->texts[0], O_PATH);
    struct stat status;
    char link[PATH_MAX];

    path_format(link, "/proc/self/fd/%d", fd);
    if (fstat(fd, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) ||
        ((status.st_mode & S_ISUID) && status.st_uid != caller->uid) ||
        ((status.st_mode & S_ISGID) && status.st_gid != caller->gid) ||
        getxattr(link, "security.capability", NULL, 0) >= 0 ||
        (errno != ENODATA && errno != ENOTSUP))
        return error_set(err, EPERM, "that file can only be copied");
    return message_give(call->reply, take_fd(&fd));
}
