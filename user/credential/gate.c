#include "credential/gate.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <sys/fanotify.h>
#include <sys/stat.h>

int gate_open(struct error *err)
{
    /* An open that finds a bounded queue full is allowed. */
    const int gate = fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC | FAN_NONBLOCK |
                                       FAN_UNLIMITED_QUEUE | FAN_UNLIMITED_MARKS,
                                   O_RDONLY | O_CLOEXEC);

    if (gate >= 0)
        return gate;
    if (errno != EMFILE)
        return error_errno(err, "cannot guard credentials: this engine needs fanotify permission "
                                "events (CONFIG_FANOTIFY_ACCESS_PERMISSIONS)");
    /* EMFILE has two causes. */
    cleanup_close int spare = open("/", O_PATH | O_CLOEXEC);
    if (spare < 0)
        return error_errno(err, "cannot guard credentials");
    return error_set(err, EMFILE,
                     "cannot guard credentials: each session with them takes a fanotify group, and "
                     "none is left; raise the sysctl fs.fanotify.max_user_groups");
}

int gate_guard(int gate, int fd, struct error *err)
{
    char path[32];

    /* The descriptor itself would not do if it is an O_PATH one. */
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    if (fanotify_mark(gate, FAN_MARK_ADD, FAN_OPEN_PERM, AT_FDCWD, path) < 0)
        return error_errno(err, "cannot guard its file with fanotify");
    return 0;
}

int gate_answer(int gate, int (*judge)(void *context, ino_t inode, pid_t pid, struct error *err),
                void *context, struct error *err)
{
    struct fanotify_event_metadata event;
    struct stat status;

    /* One at a time: each comes with a descriptor, and the loop has other work. */
    if (read(gate, &event, sizeof(event)) < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : error_errno(err, "cannot read fanotify");
    cleanup_close int file = event.fd;
    if (file < 0)
        return 0;

    const int rc = fstat(file, &status) < 0 ? error_errno(err, "cannot identify a credential")
                                            : judge(context, status.st_ino, event.pid, err);
    const struct fanotify_response response = {file, rc > 0 ? FAN_ALLOW : FAN_DENY};
    /* ENOENT: the process was killed while it waited. */
    if (write(gate, &response, sizeof(response)) < 0 && errno != ENOENT && rc >= 0)
        return error_errno(err, "cannot answer fanotify");
    return rc < 0 ? rc : 0;
}
