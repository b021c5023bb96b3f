#include "stdio/relay.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/remote.h"
#include "sandbox/sandbox.h"
#include "stdio/signals.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

void relay_init(struct relay *relay)
{
    *relay = (struct relay){.inner = {-1, -1, -1},
                            .pumps = {PUMP_NONE, PUMP_NONE, PUMP_NONE},
                            .terminal = TERMINAL_NONE};
}

/* Setting O_NONBLOCK on the caller's own descriptor would affect everyone who shares it. */
int relay_own_copy(int fd)
{
    const int flags = fcntl(fd, F_GETFL);
    struct stat info;
    unsigned number;
    int copy = -1;

    if (flags < 0 || fstat(fd, &info) < 0)
        return -errno;
    /* Opening a pty's master again would make a new pty. The copy keeps the same access mode. */
    if (S_ISFIFO(info.st_mode) || (isatty(fd) && ioctl(fd, TIOCGPTN, &number) < 0))
        copy = flags & O_PATH ? -1 : file_reopen(fd, (flags & O_ACCMODE) | O_NONBLOCK);
    /* After a hang-up, the same device may be the terminal of somebody else. */
    if (!S_ISFIFO(info.st_mode) && !isatty(fd))
        closep(&copy);
    if (copy < 0)
        copy = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    return copy < 0 ? -errno : copy;
}

bool relay_is_same_file(int a, int b)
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

/* A reader sees the end of the output when the command closes it, not when cordon exits. */
static void end_output(void *context)
{
    struct relay *relay = context;
    struct pump *output = &relay->pumps[STDOUT_FILENO];
    cleanup_close int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

    if (relay->messages == output || null < 0)
        return;
    flow_close_target(&output->flow);
    dup2(null, relay->outer[STDOUT_FILENO]);
}

static bool on_output_end(void *context, int error)
{
    (void)error;
    end_output(context);
    return false;
}

/* cordon's own lines may still follow. */
static void keep_errors(void *context)
{
    (void)context;
}

static bool is_null_device(const struct stat *info)
{
    return S_ISCHR(info->st_mode) && info->st_rdev == makedev(1, 3);
}

static int open_pipe(struct relay *relay, int number, struct loop *loop)
{
    const bool input = number == STDIN_FILENO;
    cleanup_close int outer = relay_own_copy(relay->outer[number]);
    struct pump *pump = &relay->pumps[number];
    struct flow *flow = &pump->flow;
    struct stat info;
    int ends[2];

    if (outer < 0)
        return outer;
    if (fstat(outer, &info) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    relay->inner[number] = ends[!input];

    cleanup_close int ours = ends[input];
    /* The command may want to open /dev/stdout. A pipe without a name is in nobody else's reach. */
    if (fchmod(ours, 0666) < 0 || fcntl(ours, F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    if (number == STDOUT_FILENO) {
        flow->ended = on_output_end;
        flow->context = relay;
    }
    if (!input) {
        flow->hung_up = number == STDOUT_FILENO ? end_output : keep_errors;
        return pump_start(pump, loop, take_fd(&ours), take_fd(&outer));
    }
    if (is_null_device(&info))
        return 0;
    if (S_ISFIFO(info.st_mode) && fcntl(ours, F_SETPIPE_SZ, 1) > 0)
        flow->careful = FLOW_CAREFUL_BYTES;
    flow->ended = flow_close_at_end;
    flow->context = flow;
    return pump_start(pump, loop, take_fd(&outer), take_fd(&ours));
}

static int first_terminal(int a, int b, int c)
{
    return isatty(a) ? a : isatty(b) ? b : isatty(c) ? c : -1;
}

static int open_terminal(struct relay *relay, const struct request *request)
{
    const int *stdio = request->stdio;
    const int keyboard = first_terminal(stdio[0], stdio[1], stdio[2]);
    const int screen = first_terminal(stdio[1], stdio[2], stdio[0]);
    const bool is_stdin = keyboard == stdio[STDIN_FILENO];
    const bool piped = is_pipe(stdio[STDOUT_FILENO]);

    if (keyboard < 0)
        return 0;
    relay->terminal.remote = relay->remote;
    relay->terminal.filter.eight_bit = escape_is_eight_bit(screen, request);
    return terminal_open(&relay->terminal, relay_own_copy(keyboard), relay_own_copy(screen),
                         is_stdin, is_stdin && !piped);
}

int relay_open(struct relay *relay, const struct request *request, struct loop *loop,
               struct error *err)
{
    const int *stdio = request->stdio;

    relay->remote = request->remote;

    int rc = open_terminal(relay, request);
    memcpy(relay->outer, stdio, sizeof(relay->outer));
    for (int i = 0; rc == 0 && i < 3; i++) {
        if (isatty(stdio[i])) {
            relay->inner[i] = SANDBOX_TERMINAL;
        } else if (i == STDERR_FILENO && relay_is_same_file(stdio[STDOUT_FILENO], stdio[i])) {
            /* One pipe, so that the two stay in order. */
            relay->inner[i] = fcntl(relay->inner[STDOUT_FILENO], F_DUPFD_CLOEXEC, 3);
            relay->messages = &relay->pumps[STDOUT_FILENO];
            rc = relay->inner[i] < 0 ? -errno : 0;
        } else {
            rc = open_pipe(relay, i, loop);
            relay->messages = i == STDERR_FILENO ? &relay->pumps[i] : NULL;
        }
    }
    return rc < 0 ? error_code(err, rc, "cannot set up the command's stdio") : 0;
}

int relay_start(struct relay *relay, struct loop *loop, int master, bool clipboard,
                struct error *err)
{
    relay->terminal.filter.list.clipboard = clipboard;

    const int rc = master < 0 ? 0 : terminal_start(&relay->terminal, loop, master);

    /* The command's end of stdin stays open, to tell later how much of it was never read. */
    closep(&relay->inner[STDOUT_FILENO]);
    closep(&relay->inner[STDERR_FILENO]);
    return rc < 0 ? error_code(err, rc, "cannot relay the terminal") : 0;
}

void relay_say(struct relay *relay, const char *lines)
{
    if (relay->messages)
        pump_insert(relay->messages, lines, strlen(lines));
    else
        terminal_say(&relay->terminal, lines);
}

int relay_take_signals(bool stops)
{
    sigset_t taken;

    sigemptyset(&taken);
    for (size_t i = 0; i < ARRAY_SIZE(signals_passed_on); i++)
        sigaddset(&taken, signals_passed_on[i]);
    if (stops)
        sigaddset(&taken, SIGTSTP);

    cleanup_close int signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    /* Blocked and not ignored, so that the command inherits what the caller had. */
    sigaddset(&taken, SIGPIPE);
    sigaddset(&taken, SIGTTIN);
    sigaddset(&taken, SIGTTOU);
    sigaddset(&taken, SIGXFSZ);
    return signals < 0 || sigprocmask(SIG_BLOCK, &taken, NULL) < 0 ? -errno : take_fd(&signals);
}

/* The monitor cannot pass a signal on as SI_KERNEL, so it sends such a one with sigqueue(). */
bool relay_is_for_job(const struct relay *relay, const struct signalfd_siginfo *info)
{
    return info->ssi_code == (relay->remote ? SI_QUEUE : SI_KERNEL) || info->ssi_signo == SIGCONT;
}

void relay_heed_only_endings(int signals)
{
    sigset_t ending;

    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGHUP);
    if (signals >= 0)
        signalfd(signals, &ending, 0);
}

int relay_finish(struct relay *relay, int interrupt, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(relay->pumps); i++)
        pump_stop(&relay->pumps[i]);

    struct flow *input = &relay->pumps[STDIN_FILENO].flow;
    const size_t unread = flow_give_back(input, relay->inner[STDIN_FILENO]);
    if (unread > 0)
        lseek(relay->outer[STDIN_FILENO], -(off_t)unread, SEEK_CUR);
    flow_finish(&relay->pumps[STDOUT_FILENO].flow, interrupt);
    flow_finish(&relay->pumps[STDERR_FILENO].flow, interrupt);
    terminal_finish(&relay->terminal, interrupt);

    /* The command's own write succeeded, so it may not know that its output was lost. */
    const int rc = flow_loss(&relay->pumps[STDOUT_FILENO].flow);
    return rc < 0 ? error_code(err, rc, "cannot write the command's output") : 0;
}

void relay_close(struct relay *relay)
{
    for (int i = 0; i < 3; i++) {
        pump_stop(&relay->pumps[i]);
        closep(&relay->inner[i]);
        flow_close(&relay->pumps[i].flow);
    }
    terminal_close(&relay->terminal);
}
