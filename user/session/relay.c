#include "session/relay.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/sandbox.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    CAREFUL_BYTES = 65536
};

void relay_init(struct relay *relay)
{
    *relay = (struct relay){.inner = {-1, -1, -1},
                            .outer_stdin = -1,
                            .flows = {FLOW_NONE, FLOW_NONE, FLOW_NONE},
                            .terminal = TERMINAL_NONE};
}

/* O_NONBLOCK on the caller's own descriptor would be everyone's who shares it. */
static int own_copy(int fd, int access)
{
    struct stat info;
    unsigned number;
    int copy = -1;

    if (fstat(fd, &info) < 0)
        return -errno;
    /* Opening a pty's master again would make a new pty. */
    if (S_ISFIFO(info.st_mode) || (isatty(fd) && ioctl(fd, TIOCGPTN, &number) < 0))
        copy = file_reopen(fd, access | O_NONBLOCK);
    if (copy < 0)
        copy = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    return copy < 0 ? -errno : copy;
}

static bool is_same_file(int a, int b)
{
    struct stat first;
    struct stat second;

    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool is_pipe(int fd)
{
    struct stat info;

    return fstat(fd, &info) == 0 && (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode));
}

/* The command reads the end of its input only when the last writer has closed. */
static bool on_input_end(void *context, int error)
{
    struct flow *input = context;

    (void)error;
    flow_close(input);
    return true;
}

static int open_pipe(struct relay *relay, int number, int outer_fd, uid_t uid, gid_t gid,
                     struct loop *loop)
{
    const bool input = number == STDIN_FILENO;
    cleanup_close int outer = own_copy(outer_fd, input ? O_RDONLY : O_WRONLY);
    struct flow *flow = &relay->flows[number];
    struct stat info;
    int ends[2];

    if (outer < 0)
        return outer;
    if (fstat(outer, &info) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    relay->inner[number] = ends[!input];

    cleanup_close int ours = ends[input];
    if (fchown(ours, uid, gid) < 0 || fcntl(ours, F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    if (!input)
        return flow_start(flow, loop, take_fd(&ours), take_fd(&outer));
    if (S_ISFIFO(info.st_mode) && fcntl(ours, F_SETPIPE_SZ, 1) > 0)
        flow->careful = CAREFUL_BYTES;
    relay->outer_stdin = outer_fd;
    flow->ended = on_input_end;
    flow->context = flow;
    return flow_start(flow, loop, take_fd(&outer), take_fd(&ours));
}

static int open_terminal(struct relay *relay, const int stdio[3])
{
    static const int preferred[] = {STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO};

    for (size_t i = 0; i < ARRAY_SIZE(preferred); i++) {
        const int fd = stdio[preferred[i]];
        if (!isatty(fd))
            continue;

        const int tty = own_copy(fd, O_RDWR);
        const bool is_stdin = isatty(stdio[STDIN_FILENO]);
        return tty < 0 ? tty
                       : terminal_open(&relay->terminal, tty, is_stdin,
                                       is_stdin && !is_pipe(stdio[STDOUT_FILENO]));
    }
    return 0;
}

int relay_open(struct relay *relay, const int stdio[3], uid_t uid, gid_t gid, struct loop *loop,
               struct error *err)
{
    int rc = open_terminal(relay, stdio);

    for (int i = 0; rc == 0 && i < 3; i++) {
        if (isatty(stdio[i])) {
            relay->inner[i] = SANDBOX_TERMINAL;
        } else if (i == STDERR_FILENO && is_same_file(stdio[STDOUT_FILENO], stdio[i])) {
            /* One pipe, so that the two stay in order. */
            relay->inner[i] = fcntl(relay->inner[STDOUT_FILENO], F_DUPFD_CLOEXEC, 3);
            relay->messages = &relay->flows[STDOUT_FILENO];
            rc = relay->inner[i] < 0 ? -errno : 0;
        } else {
            rc = open_pipe(relay, i, stdio[i], uid, gid, loop);
            relay->messages = i == STDERR_FILENO ? &relay->flows[i] : NULL;
        }
    }
    return rc < 0 ? error_code(err, rc, "cannot set up the command's stdio") : 0;
}

int relay_start(struct relay *relay, struct loop *loop, int master, struct error *err)
{
    const int rc = master < 0 ? 0 : terminal_start(&relay->terminal, loop, master);

    /* The input's stays, to tell how much of it was never read. */
    closep(&relay->inner[STDOUT_FILENO]);
    closep(&relay->inner[STDERR_FILENO]);
    return rc < 0 ? error_code(err, rc, "cannot relay the terminal") : 0;
}

void relay_say(struct relay *relay, const char *lines)
{
    if (relay->messages)
        flow_insert(relay->messages, lines, strlen(lines));
    else
        terminal_say(&relay->terminal, lines);
}

void relay_finish(struct relay *relay, int interrupt)
{
    struct flow *input = &relay->flows[STDIN_FILENO];
    int unread = 0;

    if (relay->inner[STDIN_FILENO] >= 0 &&
        ioctl(relay->inner[STDIN_FILENO], FIONREAD, &unread) == 0) {
        flow_give_back(input, (size_t)unread);
        lseek(relay->outer_stdin, -((off_t)unread + (off_t)input->pending.size), SEEK_CUR);
    }
    flow_finish(&relay->flows[STDOUT_FILENO], interrupt);
    flow_finish(&relay->flows[STDERR_FILENO], interrupt);
    terminal_finish(&relay->terminal, interrupt);
}

void relay_close(struct relay *relay)
{
    for (int i = 0; i < 3; i++) {
        closep(&relay->inner[i]);
        flow_close(&relay->flows[i]);
    }
    terminal_close(&relay->terminal);
}
