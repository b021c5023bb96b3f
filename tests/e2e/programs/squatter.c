/* usage: squatter ROOT SESSION [hold]
 * Opens a session's stored changes as a member's own process may, and leaves the service. With
 * `hold` it has a file open for writing by then. For each line of its input, it then tries to write
 * 1 MiB there, and prints the outcome. */
#include "base/file.h"
#include "protocol/ask.h"
#include "protocol/socket.h"

#include <fcntl.h>
#include <string.h>
#include <sys/pidfd.h>

static int open_junk(int changes)
{
    return openat(changes, "junk", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

int main(int argc, char **argv)
{
    static const char junk[1 << 20];
    char run[PATH_MAX];
    char line[16];
    struct error err;

    if (argc < 3 || path_format(run, "%s/run/cordon", argv[1]) < 0)
        return 2;
    monitor_use_line(service_socket_connect(&(struct places){.run = run}));
    monitor_tell(OP_HELLO, &(struct ask){ASK_FDS(pidfd_open(getpid(), 0))});

    const int changes = monitor_ask_fd(OP_OPEN_CHANGES, &(struct ask){ASK_TEXTS(argv[2])}, &err);
    const int held = changes < 0 ? -1 : open_junk(changes);
    if (held < 0 || (argc == 3 && close(held) < 0))
        return 1;
    monitor_hang_up();
    setlinebuf(stdout);
    puts("left");
    while (fgets(line, sizeof(line), stdin)) {
        cleanup_close int fd = argc == 3 ? open_junk(changes) : dup(held);

        puts(fd < 0 || write(fd, junk, sizeof(junk)) < 0 ? strerror(errno) : "written");
    }
    return 0;
}
