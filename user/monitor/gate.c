#include "monitor/gate.h"

#include "base/cleanup.h"
#include "base/mount.h"
#include "base/uncounted.h"
#include "monitor/gate_holder.h"
#include "monitor/group.h"
#include "protocol/secrets.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/fanotify.h>
#include <sys/stat.h>

static int group = -1;
static int waiting = -1; /* the file of the open that the supervisor was told of */
static bool waiting_member;

/* An open that finds a bounded queue full is allowed. */
static int new_group(void)
{
    return fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC | FAN_NONBLOCK | FAN_UNLIMITED_QUEUE |
                             FAN_UNLIMITED_MARKS,
                         O_RDONLY | O_CLOEXEC);
}

static int make_group(struct error *err)
{
    group = uncounted_open(new_group);
    if (group < 0)
        return error_code(err, group,
                          "cannot guard credentials: this engine needs fanotify permission "
                          "events (CONFIG_FANOTIFY_ACCESS_PERMISSIONS)");
    return held_site() ? gate_holder_start(held_claim()->live, group, held_group(), err) : 0;
}

int gate_open(struct error *err)
{
    if (held_site() && (group = gate_holder_borrow(held_claim()->live)) < 0)
        gate_holder_stop(held_claim()->live);

    const int rc = group < 0 ? make_group(err) : 0;
    if (rc < 0)
        return rc;

    cleanup_close int opens = epoll_create1(EPOLL_CLOEXEC);
    if (opens < 0 ||
        epoll_ctl(opens, EPOLL_CTL_ADD, group, &(struct epoll_event){EPOLLIN, {0}}) < 0)
        return error_errno(err, "cannot watch the credentials");
    return take_fd(&opens);
}

int gate_group(void)
{
    return group;
}

static int mark(int to, unsigned kind, uint64_t events, int fd)
{
    char path[32];

    /* The descriptor itself would not do if it is an O_PATH one. */
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return fanotify_mark(to, FAN_MARK_ADD | kind, events, AT_FDCWD, path) < 0 ? -errno : 0;
}

int gate_guard(int fd, struct error *err)
{
    const int rc = mark(group, FAN_MARK_INODE, FAN_OPEN_PERM, fd);

    return rc < 0 ? error_code(err, rc, "cannot guard its file with fanotify") : 0;
}

int gate_mark_mounts(const struct operation_call *call, struct error *err)
{
    const uint64_t *ids = call->data;

    if (!held_site() || !held_site()->own_mounts)
        return error_set(err, EPERM, "the session has no container's mounts");
    for (size_t i = 0; call->texts[i] && i < call->request->data.size / sizeof(*ids); i++) {
        cleanup_close int fd = site_open_file(held_site(), call->texts[i], O_PATH);
        int32_t rc = fd < 0 ? fd : mount_id_of(fd) == ids[i] ? 0 : -EXDEV;

        rc = rc ?: mark(call->request->fds[0], FAN_MARK_MOUNT, FAN_OPEN_EXEC_PERM, fd);
        buffer_add(&call->reply->data, &rc, sizeof(rc));
    }
    return 0;
}

int gate_mark_closes(const struct operation_call *call, struct error *err)
{
    const int *fds = call->request->fds;
    const int rc = held_site() ? mark(fds[0], FAN_MARK_INODE, FAN_CLOSE_NOWRITE, fds[1]) : -EPERM;

    return rc < 0 ? error_code(err, rc, "cannot watch a program") : 0;
}

static int answer(bool allow, struct error *err)
{
    cleanup_close int file = take_fd(&waiting);
    const struct fanotify_response response = {file, allow ? FAN_ALLOW : FAN_DENY};

    /* ENOENT: the process was killed while it waited. */
    if (file >= 0 && write(group, &response, sizeof(response)) < 0 && errno != ENOENT)
        return error_errno(err, "cannot answer fanotify");
    return 0;
}

static int describe(pid_t pid, struct message *reply, struct error *err)
{
    char program[PATH_MAX] = "";
    char link[32];
    struct stat status;

    waiting_member = cgroup_group_has(held_group(), pid);
    if (fstat(waiting, &status) < 0)
        return error_errno(err, "cannot identify a credential");
    snprintf(link, sizeof(link), "/proc/%d/exe", pid);
    if (readlink(link, program, sizeof(program) - 1) < 0)
        program[0] = '\0';

    const struct waiting_open open = {status.st_ino, (uint32_t)pid, waiting_member};
    buffer_add(&reply->data, &open, sizeof(open));
    return strings_add(&reply->texts, program) < 0 ? error_memory(err) : 1;
}

int gate_next_open(const struct operation_call *call, struct error *err)
{
    struct fanotify_event_metadata event;
    const int rc = answer(false, err);

    if (rc < 0 || group < 0)
        return rc;
    if (read(group, &event, sizeof(event)) < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : error_errno(err, "cannot read fanotify");
    waiting = event.fd;
    return waiting < 0 ? 0 : describe(event.pid, call->reply, err);
}

int gate_answer_open(const struct operation_call *call, struct error *err)
{
    return answer(waiting_member && *(const uint32_t *)call->data, err);
}

int gate_end(const struct operation_call *call, struct error *err)
{
    const int rc = answer(false, err);

    (void)call;
    gate_holder_stop(held_claim()->live);
    closep(&group);
    return rc;
}
