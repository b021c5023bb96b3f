#include "attach/name_files.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/uncounted.h"
#include "protocol/ask.h"
#include "resolver/view.h"
#include "walls/mount_table.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/stat.h>

enum {
    LOOKS_MAX = 1000, /* a millisecond apart */
};

static const char *const paths[] = {"/etc/resolv.conf", "/etc/hosts"};

struct name_file {
    int fd; /* -1 unless it is followed */
    struct stat identity;
    bool written; /* by the engine, since it was last read */
};

struct name_files {
    struct walls *walls;
    struct watch closes; /* fanotify: each time that a writer closes one of the files */
    struct name_file files[ARRAY_SIZE(paths)];
};

static bool is_on_hosts_mount(int fd)
{
    cleanup(mount_table_free) struct mount_table hosts = {0};
    struct error ignored;

    return mount_table_read(getpid(), &hosts, &ignored) == 0 && mount_table_find(&hosts, fd);
}

/* `writers` is the file as its writer had it open, or negative if that is not known. */
static void note_close(struct name_files *self, int writers)
{
    struct stat status;
    const bool known = writers >= 0 && fstat(writers, &status) == 0;

    for (struct name_file *file = self->files; file < self->files + ARRAY_SIZE(paths); file++) {
        if (file->fd < 0 || (known && (status.st_dev != file->identity.st_dev ||
                                       status.st_ino != file->identity.st_ino)))
            continue;
        file->written = known && is_on_hosts_mount(writers);
        if (!file->written)
            closep(&file->fd);
    }
}

/* Returns whether there were any. A workload that writes without end does not keep it here. */
static bool read_closes(struct name_files *self)
{
    bool any = false;

    for (int count = 0; count < LOOKS_MAX; count++) {
        struct fanotify_event_metadata event;
        const ssize_t size = read(self->closes.fd, &event, sizeof(event));

        if (size < 0 && errno == EAGAIN)
            break;

        cleanup_close int writers = size == sizeof(event) ? event.fd : -1;
        note_close(self, writers);
        any = true;
    }
    return any;
}

static int read_whole(int fd, struct buffer *out)
{
    return lseek(fd, 0, SEEK_SET) < 0 ? -errno : file_read_fd(fd, VIEW_MAX_FILE_SIZE, out);
}

/*
 * Whoever wrote what was read either has the file open still, or has closed it and so caused an
 * event. So the text is the engine's if neither is found afterwards. The kernel sends the event a
 * moment before it counts the file as closed.
 */
static int take_change(struct name_files *self, size_t index, struct error *err)
{
    struct name_file *file = &self->files[index];
    struct walls *walls = self->walls;

    for (int look = 0; file->fd >= 0 && look < LOOKS_MAX; look++, poll(NULL, 0, 1)) {
        cleanup(buffer_free) struct buffer text = {0};

        if (read_whole(file->fd, &text) < 0)
            break;
        if (monitor_ask(OP_CHECK_UNWRITTEN, &(struct ask){ASK_FDS(file->fd)}, err) < 0 ||
            read_closes(self))
            continue;
        file->written = false;
        return resolver_take_file(walls->journal.resolver, walls->claim.live, paths[index], &text,
                                  err);
    }
    file->written = false;
    return 0;
}

static int on_closes(void *context, uint32_t events, struct error *err)
{
    struct name_files *self = context;
    bool followed = false;
    int rc = 0;

    (void)events;
    read_closes(self);
    /* Taking one file's change may bring news of the other's. */
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(paths);) {
        const bool written = self->files[i].written;

        rc = written ? take_change(self, i, err) : 0;
        i = written ? 0 : i + 1;
    }
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        followed |= self->files[i].fd >= 0;
    if (!followed) {
        loop_watch(&self->walls->loop, &self->closes, 0);
        closep(&self->closes.fd);
    }
    return rc;
}

static int make_fanotify(void)
{
    return fanotify_init(FAN_CLASS_NOTIF | FAN_CLOEXEC | FAN_NONBLOCK, O_RDONLY | O_CLOEXEC);
}

/* A file of the image has no writer but the workload. */
static int open_if_mounted(const struct site *site, const char *path)
{
    cleanup_close int place = site_open_file(site, path, O_PATH);
    struct statx status;

    if (place < 0 || statx(place, "", AT_EMPTY_PATH, STATX_TYPE, &status) < 0 ||
        !S_ISREG(status.stx_mode) || !(status.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return -ENOENT;
    return view_open_original(site, path, &(struct error){0});
}

static int follow(struct name_files *self, size_t index)
{
    struct name_file *file = &self->files[index];
    cleanup_close int fd = open_if_mounted(self->walls->site, paths[index]);
    cleanup(buffer_free) struct buffer text = {0};

    if (fd < 0)
        return 0;
    if (self->closes.fd < 0 && (self->closes.fd = uncounted_open(make_fanotify)) < 0)
        return self->closes.fd;
    if (fanotify_mark(self->closes.fd, FAN_MARK_ADD, FAN_CLOSE_WRITE, fd, NULL) < 0 ||
        fstat(fd, &file->identity) < 0)
        return -errno;
    /* Nobody knows who changed it while there was no keeper. */
    if (read_whole(fd, &text) == 0 && view_has_copy(self->walls->claim.live, paths[index], &text))
        file->fd = take_fd(&fd);
    return 0;
}

int name_files_follow(struct walls *walls, struct name_files **out, struct error *err)
{
    cleanup(name_files_freep) struct name_files *self = malloc(sizeof(*self));
    int rc = 0;

    if (!self)
        return error_memory(err);
    *self = (struct name_files){walls, {on_closes, self, -1, 0}, {{.fd = -1}, {.fd = -1}}};
    for (size_t i = 0; rc == 0 && walls->site->own_mounts && i < ARRAY_SIZE(paths); i++)
        rc = follow(self, i);
    if (rc == 0 && self->closes.fd < 0)
        return 0;
    rc = rc ?: loop_watch(&walls->loop, &self->closes, EPOLLIN);
    if (rc < 0)
        return error_code(err, rc,
                          "cannot follow the target's resolv.conf and hosts with fanotify");
    *out = take_pointer(&self);
    return 0;
}

void name_files_freep(struct name_files **files)
{
    cleanup_free struct name_files *self = take_pointer(files);

    if (!self)
        return;
    loop_watch(&self->walls->loop, &self->closes, 0);
    closep(&self->closes.fd);
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        closep(&self->files[i].fd);
}
