#include "store/background.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "base/spawn.h"
#include "kernel/share.h"
#include "protocol/ask.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* The starter gets one of these for each note, and then one with `last` set. */
struct report {
    bool last;
    int32_t rc;
    char id[SESSION_ID_SIZE];
    struct error words;
};

static int open_group(const char *name, struct cgroup_group *group, struct error *err)
{
    const int rc = cgroup_group_find(name, group, err);

    return rc == -ENOENT ? cgroup_group_make_path(name, err) ?: cgroup_group_find(name, group, err)
                         : rc;
}

static int let_go(struct background *background, const int keep[BACKGROUND_KEPT], struct error *err)
{
    const int channel = fcntl(background->channel, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

    if (channel < 0)
        return error_errno(err, "cannot go into the background");
    background->channel = channel;
    umask(022);
    if (keep[0] != monitor_line())
        monitor_use_line(-1);
    if (process_close_others((int[]){channel, keep[0], keep[1], keep[2], keep[3]},
                             BACKGROUND_KEPT + 1) < 0 ||
        setsid() < 0 || chdir("/") < 0 || open("/dev/null", O_RDWR) != STDIN_FILENO ||
        dup2(STDIN_FILENO, STDOUT_FILENO) < 0 || dup2(STDIN_FILENO, STDERR_FILENO) < 0)
        return error_errno(err, "cannot go into the background");
    return 0;
}

static int hear(int channel, char id[SESSION_ID_SIZE], struct strings *notes, struct error *err)
{
    struct report report;

    while (TEMP_FAILURE_RETRY(recv(channel, &report, sizeof(report), 0)) == sizeof(report)) {
        if (report.last) {
            memcpy(id, report.id, SESSION_ID_SIZE);
            *err = report.words;
            return report.rc;
        }
        strings_add(notes, report.words.text);
    }
    return error_set(err, ECHILD, "the session's supervisor died as it started");
}

/* For root, the child is forked straight into cordon's cgroup, since moving a process waits for
 * RCU. A member's worker is in its user's cgroup already, and the child has to stay there. */
static pid_t fork_away(struct error *err)
{
    cleanup(cgroup_group_close) struct cgroup_group group = CGROUP_GROUP_NONE;
    cleanup_close int child = -1;
    const int rc = geteuid() == 0 ? open_group(SHARE_BACKGROUND, &group, err) : 0;

    if (rc < 0)
        return rc;

    const pid_t pid =
        group.fd < 0 ? spawn(&(struct spawn){0}) : cgroup_group_fork(&group, 0, &child);
    return pid < 0 ? error_code(err, pid, "cannot start a process in the background") : pid;
}

static pid_t parent;

int background_step_aside(struct error *err)
{
    int status = 0;

    if (geteuid() != 0)
        return 0;
    parent = getpid();

    const pid_t child = fork_away(err);
    if (child <= 0)
        return child;
    TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL));
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

void background_follow_parent(void)
{
    if (parent && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        raise(SIGKILL);
}

int background_start(void (*run)(void *context, struct background *background), void *context,
                     char id[SESSION_ID_SIZE], struct strings *notes, struct error *err)
{
    return background_start_keeping((int[]){-1, -1, -1, -1}, run, context, id, notes, err);
}

int background_start_keeping(const int keep[BACKGROUND_KEPT],
                             void (*run)(void *context, struct background *background),
                             void *context, char id[SESSION_ID_SIZE], struct strings *notes,
                             struct error *err)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot make a socket pair");

    cleanup_close int channel = ends[0];
    const pid_t pid = fork_away(err);
    if (pid == 0) {
        struct background background = {ends[1]};
        const int rc = let_go(&background, keep, err);

        if (rc == 0)
            run(context, &background);
        else
            background_report(&background, rc, (char[SESSION_ID_SIZE]){0}, NULL, err);
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);

    const int rc = pid < 0 ? pid : hear(channel, id, notes, err);
    if (rc < 0 && pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, __WALL));
    return rc;
}

static void tell(int channel, const struct report *report)
{
    TEMP_FAILURE_RETRY(send(channel, report, sizeof(*report), MSG_NOSIGNAL));
}

void background_report(struct background *background, int rc, const char id[SESSION_ID_SIZE],
                       const struct strings *notes, const struct error *err)
{
    cleanup_close int channel = take_fd(&background->channel);
    struct report report = {0};

    if (channel < 0)
        return;
    for (size_t i = 0; notes && i < notes->count; i++) {
        snprintf(report.words.text, sizeof(report.words.text), "%s", notes->items[i]);
        tell(channel, &report);
    }
    report = (struct report){.last = true, .rc = rc};
    memcpy(report.id, id, SESSION_ID_SIZE);
    if (rc < 0)
        report.words = *err;
    tell(channel, &report);
}
