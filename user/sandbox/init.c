/* Init builds the root with all of root's rights, then keeps only what it needs to signal commands
 * and wipe the credentials. It takes no input from the session but the command's wait status. The
 * supervisor can have it signal the session's processes and start commands, and nothing else. */
#include "sandbox/init.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/fd_passing.h"
#include "base/mount.h"
#include "base/process.h"
#include "sandbox/channel.h"
#include "sandbox/command.h"
#include "sandbox/landlock.h"
#include "sandbox/launcher.h"
#include "sandbox/netns.h"
#include "sandbox/root.h"
#include "sandbox/sockets.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

struct init {
    const struct sandbox_spec *spec;
    struct command command;
    struct launcher launcher;
    int channel;
    int credentials; /* a writable mount of them */
    int master;
    pid_t child;
};

static int leave_the_host(struct error *err)
{
    if (unshare(CLONE_NEWNS) < 0)
        return error_errno(err, "cannot make the session's namespaces");
    /* It has joined the v1 groups by now, so every hierarchy shows the session's as its root. */
    if (unshare(CLONE_NEWCGROUP) < 0 || sethostname(ROOT_HOSTNAME, strlen(ROOT_HOSTNAME)) < 0 ||
        setdomainname("", 0) < 0)
        return error_errno(err, "cannot set up the session's namespaces");
    return 0;
}

static int enter_network(const struct init *init, struct error *err)
{
    struct sandbox_news news;
    int rc = channel_receive(init->command.helper, &news);

    if (rc < 0)
        return error_code(err, rc, "the session's socket helper died at its start");
    if (news.kind != SANDBOX_NETWORK) {
        *err = news.error;
        return -news.value;
    }
    rc = netns_enter(news.fds[0]);
    close(news.fds[0]);
    return rc < 0 ? error_code(err, rc, "cannot enter the session's network namespace") : 0;
}

/* Init leads the terminal's session, so that the command's group is no orphan and can stop. */
static int open_terminal(struct init *init, struct error *err)
{
    const int rc = command_open_terminal(&init->command, &init->master, err);

    if (rc == 0 && init->master >= 0 && ioctl(init->command.terminal, TIOCSCTTY, 0) < 0)
        return error_errno(err, "cannot take the session's terminal");
    return rc;
}

static int keep_credentials(struct init *init, struct error *err)
{
    init->credentials = mount_clone(init->spec->credentials, false);

    const int rc = init->credentials < 0
                       ? init->credentials
                       : mount_change(init->credentials, 0, MOUNT_ATTR_RDONLY, false);
    return rc < 0 ? error_code(err, rc, "cannot keep hold of the credentials") : 0;
}

static int announce(struct init *init, struct error *err)
{
    cleanup_close int root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    const struct sandbox_news ready = {SANDBOX_READY, 0, {root, init->master}, {""}};
    int rc = root < 0 ? -errno : 0;

    rc = rc ?: sockets_give_root(init->command.helper, root);
    rc = rc ?: channel_send(init->channel, &ready);
    closep(&init->master);
    return rc < 0 ? error_code(err, rc, "cannot hand over the session's root") : 0;
}

static int prepare(struct init *init, struct error *err)
{
    const struct sandbox_spec *spec = init->spec;
    int rc = leave_the_host(err);

    rc = rc ?: root_build(spec, err);
    rc = rc ?: command_open_proc(&init->command, err);
    if (rc == 0 && spec->credentials >= 0)
        rc = keep_credentials(init, err);
    if (rc == 0)
        rc = open_terminal(init, err);
    if (rc == 0 && spec->engine == ENGINE_LANDLOCK)
        rc = landlock_prepare(spec, &init->command.ruleset, err);
    for (size_t i = 0; i < spec->layout.count; i++)
        closep(&spec->layout.entries[i].fd);
    rc = rc ?: enter_network(init, err);
    return rc ?: announce(init, err);
}

static int keep_only(uint64_t capabilities, struct error *err)
{
    const int rc = process_limit_capabilities(capabilities);

    return rc < 0 ? error_code(err, rc, "init cannot give up its capabilities") : 0;
}

static int start_command(struct init *init, struct error *err)
{
    const uint64_t kept = 1U << CAP_KILL | 1U << CAP_DAC_OVERRIDE;
    struct sandbox_news news;
    const int rc = channel_receive(init->channel, &news);

    if (rc < 0 || news.kind != SANDBOX_GO)
        return error_set(err, ECANCELED, "the start was called off");
    if (!init->spec->argv)
        return command_make_users(&init->command, err) ?: keep_only(kept | 1U << CAP_CHOWN, err);
    init->child = command_start(&init->command, err);
    if (init->child < 0)
        return init->child;
    for (size_t i = 0; i < ARRAY_SIZE(init->spec->stdio); i++)
        if (init->spec->stdio[i] >= 0)
            close(init->spec->stdio[i]);
    closep(&init->command.ruleset);
    return keep_only(kept, err);
}

/* Reaps orphans too. Returns true once the command has ended. */
static bool reap(struct init *init, int signals)
{
    struct signalfd_siginfo signal;
    int status;

    if (read(signals, &signal, sizeof(signal)) < 0)
        return false;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        if (!WIFSTOPPED(status))
            launcher_reaped(&init->launcher, pid, status);
        if (pid != init->child)
            continue;
        if (!WIFSTOPPED(status)) {
            channel_tell(init->channel, SANDBOX_ENDED, status);
            return true;
        }
        /* A command can stop without end; init must not wait on a supervisor that does not read. */
        if (poll(&(struct pollfd){.fd = init->channel, .events = POLLOUT}, 1, 0) > 0)
            channel_tell(init->channel, SANDBOX_STOPPED, WSTOPSIG(status));
    }
    return false;
}

/* Returns false once the supervisor is gone. */
static bool obey(struct init *init)
{
    struct sandbox_news news;

    if (!init->spec->argv)
        return launcher_obey(&init->launcher, init->channel);
    if (channel_receive(init->channel, &news) < 0)
        return false;
    fds_close(news.fds, ARRAY_SIZE(news.fds));
    /* The command may have left the group that it was given. */
    if (news.kind == SANDBOX_SIGNAL || kill(-init->child, news.value) < 0)
        kill(init->child, news.value);
    return true;
}

static int serve(struct init *init, const sigset_t *children, struct error *err)
{
    const uint64_t deadline = init->spec->deadline;
    const struct itimerspec when = {
        .it_value = {(time_t)(deadline / NS_PER_SECOND), (long)(deadline % NS_PER_SECOND)}};
    cleanup_close int signals = signalfd(-1, children, SFD_CLOEXEC | SFD_NONBLOCK);
    cleanup_close int timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
    struct pollfd waits[] = {{signals, POLLIN, 0},
                             {init->channel, POLLIN, 0},
                             {timer, POLLIN, 0},
                             {init->command.helper, POLLIN, 0}};

    if (signals < 0 || timer < 0 || timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL) < 0)
        return error_errno(err, "init cannot wait for the command");
    while (TEMP_FAILURE_RETRY(poll(waits, ARRAY_SIZE(waits), -1)) > 0) {
        if ((waits[0].revents && reap(init, signals)) || (waits[1].revents && !obey(init)))
            return 0;
        if (waits[2].revents) {
            channel_tell(init->channel, SANDBOX_TIMED_OUT, 0);
            return 0;
        }
        /* The socket helper was killed, as at the memory limit. That counts as a kill of init. */
        if (waits[3].revents)
            return 0;
    }
    return error_errno(err, "init cannot wait for the command");
}

/* If init is the last to hold the fanotify group, its exit lets every waiting open go ahead. */
static void wipe_credentials(int mount)
{
    cleanup_closedir DIR *files = fchdir(mount) == 0 ? opendir(".") : NULL;

    for (const struct dirent *entry; files && (entry = readdir(files));)
        if (entry->d_type == DT_REG && truncate(entry->d_name, 0) < 0)
            unlink(entry->d_name);
}

pid_t init_fork(uint64_t namespaces, int *pidfd)
{
    struct clone_args args = {.flags = namespaces | CLONE_PARENT | CLONE_PIDFD,
                              .pidfd = (uintptr_t)pidfd};
    const long pid = syscall(SYS_clone3, &args, sizeof(args));

    return pid < 0 ? -errno : (pid_t)pid;
}

int init_run(const struct sandbox_spec *spec, int channel, int helper)
{
    struct init init = {
        .spec = spec,
        .command = {.spec = spec,
                    .channel = channel,
                    .helper = helper,
                    .terminal = -1,
                    .ruleset = -1,
                    .users = -1,
                    .proc = -1,
                    .arguments = -1},
        .launcher = {.model = &init.command},
        .channel = channel,
        .credentials = -1,
        .master = -1,
    };
    struct error err;
    sigset_t children;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);

    int rc = prepare(&init, &err);
    rc = rc ?: start_command(&init, &err);
    rc = rc ?: serve(&init, &children, &err);
    if (rc < 0)
        channel_fail(channel, rc, &err);
    /* Before the descriptors that it only holds are closed. */
    kill(-1, SIGKILL);
    if (init.credentials >= 0)
        wipe_credentials(init.credentials);
    return rc < 0;
}
