#include "monitor/tracking.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree.h"
#include "base/uncounted.h"
#include "monitor/changes.h"
#include "monitor/group.h"
#include "monitor/workspace.h"
#include "protocol/workspace.h"
#include "workspace/names.h"
#include "workspace/root.h"

#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/fanotify.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

enum {
    FDINFO_SIZE_MAX = 256 << 20,
    KERNEL_MINOR_BITS = 20,
};

int tracking_refresh(const struct operation_call *call, struct error *err)
{
    cleanup_close int context = fspick(workspace_view(*(const uint32_t *)call->data), "",
                                       FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);

    if (context < 0 || fsconfig(context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) < 0)
        return error_errno(err, "cannot refresh the workspace");
    return 0;
}

/* A tracker that dies in a pause leaves the session frozen on purpose: at a disk limit it must not
 * write any more. The supervisor either ends it, or starts another tracker, which thaws it. */
int tracking_pause(const struct operation_call *call, struct error *err)
{
    int rc = file_set(held_group()->fd, "cgroup.freeze", *(const uint32_t *)call->data ? "1" : "0");

    rc = rc ?: message_give(call->reply, cgroup_group_watch(held_group()));
    return rc < 0 ? error_code(err, rc, "cannot pause the session") : 0;
}

static int mark_views(int fanotify, unsigned action)
{
    for (uint32_t kind = 0; workspace_view(kind) >= 0; kind++)
        if (fanotify_mark(fanotify, action | FAN_MARK_FILESYSTEM, FAN_MODIFY | FAN_CLOSE_WRITE,
                          workspace_view(kind), ".") < 0)
            return -errno;
    return 0;
}

static int new_group(void)
{
    return fanotify_init(FAN_CLOEXEC | FAN_NONBLOCK, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* Reading the fanotify group opens the written files as root, so the tracker gets only an epoll. */
int tracking_watch_writes(const struct operation_call *call, struct error *err)
{
    static int fanotify = -1;
    struct fanotify_event_metadata events[64];

    if (fanotify < 0)
        fanotify = uncounted_open(new_group);
    if (*(const uint32_t *)call->data) {
        cleanup_close int waiter = epoll_create1(EPOLL_CLOEXEC);

        if (epoll_ctl(waiter, EPOLL_CTL_ADD, fanotify, &(struct epoll_event){.events = EPOLLIN}) <
                0 ||
            mark_views(fanotify, FAN_MARK_ADD) < 0)
            return error_errno(err, "cannot watch the session's writes");
        return message_give(call->reply, take_fd(&waiter));
    }
    mark_views(fanotify, FAN_MARK_REMOVE);
    for (ssize_t size; (size = read(fanotify, events, sizeof(events))) > 0;)
        for (struct fanotify_event_metadata *event = events; FAN_EVENT_OK(event, size);
             event = FAN_EVENT_NEXT(event, size))
            closep(&event->fd);
    return 0;
}

/* Calls `visit` for each descriptor in the session whose link holds `text`, with its process's
 * directory in /proc. */
static void each_descriptor(const char *text,
                            void (*visit)(void *context, int process, const char *fd),
                            void *context)
{
    cleanup(buffer_free) struct buffer pids = {0};
    char path[PATH_MAX];
    char target[PATH_MAX];

    cgroup_group_processes(held_group(), &pids);
    for (size_t i = 0; i < pids.size / sizeof(pid_t); i++) {
        cleanup(strings_free) struct strings fds = {0};

        path_format(path, "/proc/%d", ((const pid_t *)pids.data)[i]);

        cleanup_close int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        tree_list(process, "fd", &fds);
        for (size_t j = 0; j < fds.count; j++) {
            path_format(path, "fd/%s", fds.items[j]);

            const ssize_t size = readlinkat(process, path, target, sizeof(target));
            if (size > 0 && memmem(target, (size_t)size, text, strlen(text)))
                visit(context, process, fds.items[j]);
        }
    }
}

struct watched {
    uint64_t device; /* the overlay's, as the kernel numbers it */
    struct buffer *inodes;
};

static void add_watches(void *context, int process, const char *fd)
{
    const struct watched *watched = context;
    cleanup(buffer_free) struct buffer info = {0};
    char path[PATH_MAX];

    if (path_format(path, "fdinfo/%s", fd) < 0 ||
        file_read(process, path, FDINFO_SIZE_MAX, &info) < 0)
        return;
    /* Each line is "inotify wd:1 ino:1a2b sdev:2f ...". */
    for (char *at = info.data; at && (at = strstr(at, " ino:"));) {
        const uint64_t inode = strtoull(at + strlen(" ino:"), &at, 16);

        if (strncmp(at, " sdev:", strlen(" sdev:")) == 0 &&
            strtoull(at + strlen(" sdev:"), &at, 16) == watched->device &&
            watched->inodes->size < MESSAGE_BYTES_MAX / 2)
            buffer_add(watched->inodes, &inode, sizeof(inode));
    }
}

int tracking_list_watched(const struct operation_call *call, struct error *err)
{
    struct stat status;

    if (fstat(workspace_view(*(const uint32_t *)call->data), &status) < 0)
        return error_errno(err, "cannot find the workspace");

    const uint64_t device =
        (uint64_t)major(status.st_dev) << KERNEL_MINOR_BITS | minor(status.st_dev);
    each_descriptor("anon_inode:inotify", add_watches,
                    &(struct watched){device, &call->reply->data});
    return 0;
}

struct unlinked {
    struct tree_measure measure;
    struct buffer counted; /* inode numbers */
};

static bool is_on_view(int process, const char *path)
{
    struct statx file, view;

    if (statx(process, path, AT_STATX_DONT_SYNC, STATX_MNT_ID, &file) < 0)
        return false;
    for (uint32_t kind = 0; workspace_view(kind) >= 0; kind++)
        if (statx(workspace_view(kind), "", AT_EMPTY_PATH, STATX_MNT_ID, &view) == 0 &&
            (view.stx_mnt_id == file.stx_mnt_id || (view.stx_dev_major == file.stx_dev_major &&
                                                    view.stx_dev_minor == file.stx_dev_minor)))
            return true;
    return false;
}

/* A file without a name still takes room for as long as it is open. */
static void count_unlinked(void *context, int process, const char *fd)
{
    struct unlinked *unlinked = context;
    struct stat status;
    char path[PATH_MAX];

    path_format(path, "fd/%s", fd);
    if (!is_on_view(process, path) || fstatat(process, path, &status, 0) < 0 ||
        status.st_nlink > 0 ||
        memmem(buffer_text(&unlinked->counted), unlinked->counted.size, &status.st_ino,
               sizeof(status.st_ino)))
        return;
    buffer_add(&unlinked->counted, &status.st_ino, sizeof(status.st_ino));
    tree_measure_file(&status, &unlinked->measure);
}

int tracking_measure(const struct operation_call *call, struct error *err)
{
    static const char *const parts[] = {OVERLAY_WORK, OVERLAY_UPPER};
    const struct measure_request *request = call->data;
    struct unlinked unlinked = {.measure = {.limit = request->limit, .since = request->since}};
    char path[PATH_MAX];

    (void)err;
    for (uint32_t kind = 0; workspace_view(kind) >= 0; kind++)
        for (size_t i = 0; i <= (request->upper != 0); i++)
            if (path_format(path, "%s/%s", root_name(kind), parts[i]) == 0)
                tree_measure(changes_loan(LOAN_HELD), path, &unlinked.measure);
    each_descriptor(" (deleted)", count_unlinked, &unlinked);
    buffer_free(&unlinked.counted);
    buffer_add(&call->reply->data, &unlinked.measure.sum, sizeof(unlinked.measure.sum));
    return 0;
}
