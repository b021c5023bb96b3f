#include "sandbox/builtin_streams.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree.h"
#include "sandbox/builtin_files.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/socket.h>

enum {
    EVENTS = IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_ATTRIB,
    WATCHES_MAX = 16384, /* they count against the caller's own, on the host */
    CHUNK_BYTES = 64 << 10,
};

struct watcher {
    int fd;
    bool recursive;
    size_t name_start;
    struct strings paths; /* by the watch's number, which counts from 1 */
};

static void watcher_free(struct watcher *watcher)
{
    closep(&watcher->fd);
    strings_free(&watcher->paths);
}

static int note_path(struct watcher *watcher, size_t number, const char *path)
{
    int rc = number > WATCHES_MAX ? -ENOSPC : 0;

    while (rc == 0 && watcher->paths.count < number)
        rc = strings_add(&watcher->paths, "");

    char *copy = rc < 0 || !watcher->paths.items ? NULL : strdup(path);
    if (!copy)
        return rc ?: -ENOMEM;
    free(watcher->paths.items[number - 1]);
    watcher->paths.items[number - 1] = copy;
    return 0;
}

/* In a `fresh` directory, what was made before its watch stood is told as created. */
static int add_watch(struct watcher *watcher, const char *path, uint32_t flags, bool fresh)
{
    cleanup(strings_free) struct strings names = {0};
    const int number = inotify_add_watch(watcher->fd, path, EVENTS | IN_ONLYDIR | flags);
    int rc = number < 0 ? -errno : note_path(watcher, (size_t)number, path);

    if (rc == 0 && watcher->recursive)
        tree_list(AT_FDCWD, path, &names);
    for (size_t i = 0; rc == 0 && i < names.count; i++) {
        cleanup_free char *below = malloc(PATH_MAX);

        rc = below ? path_format(below, "%s/%s", path, names.items[i]) : -ENOMEM;
        if (rc == 0 && fresh)
            rc = builtin_print_entry(below, IN_CREATE, watcher->name_start);
        rc = rc ?: add_watch(watcher, below, IN_DONT_FOLLOW, fresh);
    }
    return flags && (rc == -ENOTDIR || rc == -ENOENT || rc == -EACCES) ? 0 : rc;
}

static int take_event(struct watcher *watcher, const struct inotify_event *event)
{
    char path[PATH_MAX];

    if (event->mask & IN_Q_OVERFLOW)
        return -ENOBUFS;
    if (event->wd == 1 && (event->mask & IN_IGNORED))
        return -ENOENT;
    if (!event->len || !watcher->paths.items || (size_t)event->wd > watcher->paths.count)
        return 0;

    const int rc = path_format(path, "%s/%s", watcher->paths.items[event->wd - 1], event->name)
                       ?: builtin_print_entry(path, event->mask, watcher->name_start);
    return rc == 0 && watcher->recursive && (event->mask & IN_ISDIR) &&
                   (event->mask & (IN_CREATE | IN_MOVED_TO))
               ? add_watch(watcher, path, IN_DONT_FOLLOW, event->mask & IN_CREATE)
               : rc;
}

int builtin_watch(char *const *words, struct error *err)
{
    cleanup(watcher_free) struct watcher watcher = {.fd = inotify_init1(IN_CLOEXEC),
                                                    .recursive = words[1] != NULL};
    _Alignas(struct inotify_event) char events[CHUNK_BYTES];
    char path[PATH_MAX] = "";
    int rc = watcher.fd < 0 ? -errno : builtin_make_absolute(words[0], path);

    watcher.name_start = strlen(path) + 1;
    rc = rc ?: add_watch(&watcher, path, 0, false);
    rc = rc ?: builtin_print_entry("", 0, 0);
    while (rc == 0) {
        const ssize_t size = read(watcher.fd, events, sizeof(events));

        rc = size < 0 ? -errno : 0;
        for (ssize_t at = 0; rc == 0 && at < size;) {
            const struct inotify_event *event = (const struct inotify_event *)(events + at);

            rc = take_event(&watcher, event);
            at += (ssize_t)(sizeof(*event) + event->len);
        }
    }
    if (rc == -ENOBUFS || rc == -ENOSPC)
        return error_set(err, ENOBUFS, "cannot watch %.800s: it has too many %s", words[0],
                         rc == -ENOSPC ? "directories" : "unread events");
    return error_code(err, rc, "cannot watch %.800s", words[0]);
}

static int dial(const void *address, socklen_t size)
{
    cleanup_close int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);

    if (fd < 0 || connect(fd, (const struct sockaddr *)address, size) < 0)
        return -errno;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return take_fd(&fd);
}

/* It ends when the server does. A server that does not read holds up nothing that it sends. */
static int relay(int server)
{
    static char upward[CHUNK_BYTES];
    static char downward[CHUNK_BYTES];
    ssize_t waiting = 0;
    ssize_t sent = 0;

    for (int input = STDIN_FILENO;;) {
        struct pollfd fds[] = {{server, (short)(POLLIN | (sent < waiting ? POLLOUT : 0)), 0},
                               {sent < waiting ? -1 : input, POLLIN, 0}};

        if (poll(fds, ARRAY_SIZE(fds), -1) < 0)
            return -errno;
        if (fds[0].revents & ~POLLOUT) {
            const ssize_t size = read(server, downward, sizeof(downward));

            if (size <= 0 || file_write_all(STDOUT_FILENO, downward, (size_t)size) < 0)
                return 0;
        } else if (fds[0].revents) {
            const ssize_t size =
                send(server, upward + sent, (size_t)(waiting - sent), MSG_DONTWAIT | MSG_NOSIGNAL);

            sent = size < 0 && errno != EAGAIN ? waiting : sent + (size > 0 ? size : 0);
        }
        if (fds[1].revents) {
            sent = 0;
            waiting = read(input, upward, sizeof(upward));
            input = waiting > 0 ? input : -1;
        }
    }
}

int builtin_connect(char *const *words, struct error *err)
{
    const in_port_t port = htons((uint16_t)strtoul(words[0], NULL, 10));
    const struct sockaddr_in v4 = {AF_INET, port, {htonl(INADDR_LOOPBACK)}, {0}};
    cleanup_close int fd = dial(&v4, sizeof(v4));

    if (fd < 0)
        return error_set(err, ECONNREFUSED, "nothing in the sandbox serves port %.10s", words[0]);

    const int rc = file_write_all(STDOUT_FILENO, "", 1) ?: relay(fd);
    return rc < 0 ? error_code(err, rc, "the connection to port %.10s broke", words[0]) : 0;
}
