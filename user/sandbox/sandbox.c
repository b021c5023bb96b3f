#include "sandbox/sandbox.h"

#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "base/file.h"
#include "base/helper.h"
#include "base/process.h"
#include "sandbox/spec_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>

static int program = -1;

int sandbox_open_program(struct error *err)
{
    if (program < 0)
        program = helper_open(INIT_PROGRAM, err);
    return program;
}

/* One of the two processes that cordon-init becomes. */
struct child {
    const char *name;
    uint64_t namespaces;
    int fds[INIT_ARGUMENTS - 1]; /* as its arguments name them */
    struct buffer *keep;         /* the other descriptors that it inherits, as ints */
};

/* Returns only on failure. */
static int exec_child(const struct child *child, const struct sandbox_host *host)
{
    char numbers[ARRAY_SIZE(child->fds)][12];
    char *argv[INIT_ARGUMENTS + 1] = {(char *)child->name};
    int rc = setsid() < 0 ? -errno : 0;

    for (size_t i = 0; rc == 0 && i < host->join_count; i++)
        if (host->join[i] >= 0)
            rc = file_write_all(host->join[i], "0", 1);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        snprintf(numbers[i], sizeof(numbers[i]), "%d", child->fds[i]);
        argv[i + 1] = numbers[i];
    }
    buffer_add(child->keep, child->fds, sizeof(child->fds));
    buffer_add(child->keep, &program, sizeof(program));
    if (rc < 0 || child->keep->failed)
        return rc ?: -ENOMEM;

    int *keep = (int *)child->keep->data;
    const size_t count = child->keep->size / sizeof(*keep);
    for (size_t i = 0; i < count; i++)
        if (keep[i] >= 0 && keep[i] != program)
            fcntl(keep[i], F_SETFD, 0);
    rc = process_close_others(keep, count);
    return rc ?: fexecve(program, argv, (char *[]){NULL}) < 0 ? -errno : 0;
}

static pid_t start_child(const struct child *child, const struct sandbox_host *host, int *pidfd,
                         struct error *err)
{
    const pid_t pid = cgroup_group_fork(host->group, child->namespaces, pidfd);

    if (pid == 0) {
        const int rc = error_code(err, exec_child(child, host), "cannot start %s", child->name);

        channel_fail(child->fds[INIT_ARGUMENT_CHANNEL - 1], rc, err);
        _exit(EXIT_FAILURE);
    }
    if (pid > 0)
        return pid;
    return error_code(err, pid,
                      child->namespaces ? "cannot make the session's namespaces"
                                        : "cannot start the socket helper");
}

int sandbox_begin(const struct sandbox_spec *spec, const struct sandbox_host *host,
                  struct sandbox *out, struct error *err)
{
    cleanup(buffer_free) struct buffer keep = {0};
    cleanup_close int file = spec_file_write(spec, &keep);
    cleanup_close int to_monitor = -1;
    cleanup_close int to_supervisor = -1;
    cleanup_close int to_helper = -1;
    cleanup_close int to_init = -1;
    int rc = file < 0 ? file : socket_pair(0, &out->channel, &to_monitor);

    rc = rc ?: socket_pair(SOCK_NONBLOCK, &out->execs, &to_supervisor);
    rc = rc ?: socket_pair(0, &to_helper, &to_init);
    if (rc < 0)
        return error_code(err, rc, "cannot make the sandbox's channels");
    if (sandbox_open_program(err) < 0)
        return program;
    buffer_add(&keep, host->hold, host->hold_count * sizeof(*host->hold));
    out->served = spec->served;

    const uint64_t namespaces = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS;
    const struct child init = {INIT_PROGRAM, namespaces, {file, to_monitor, to_helper}, &keep};
    const struct child helper = {
        "cordon-sockets", 0, {file, to_init, to_supervisor}, &(struct buffer){0}};

    /* The helper makes the network namespace while init builds the root. */
    rc = out->pid = start_child(&init, host, &out->pidfd, err);
    if (rc > 0)
        rc = start_child(&helper, host, &out->helper, err);
    return rc < 0 ? rc : 0;
}

int sandbox_await(struct sandbox *sandbox, struct error *err)
{
    struct sandbox_news news;
    const int rc = sandbox_hear(sandbox, &news);

    if (rc < 0)
        return error_code(err, rc, "the session's init died while it built the sandbox");
    if (news.kind != SANDBOX_READY) {
        *err = news.error;
        return -news.value;
    }
    sandbox->root = news.fds[0];
    sandbox->master = news.fds[1];
    return 0;
}

int sandbox_tell(const struct sandbox *sandbox, enum sandbox_news_kind kind, int value)
{
    return channel_tell(sandbox->channel, kind, value);
}

int sandbox_hear(const struct sandbox *sandbox, struct sandbox_news *news)
{
    return channel_receive(sandbox->channel, news);
}

int sandbox_open(const struct sandbox *sandbox, const char *path)
{
    return caller_open(sandbox->served, sandbox->root, path, O_PATH,
                       RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
}

int sandbox_open_system(const struct sandbox *sandbox, const char *path)
{
    return caller_open(sandbox->served, sandbox->root, path, O_PATH,
                       RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

static void reap(int *pidfd)
{
    siginfo_t info;

    if (*pidfd >= 0)
        TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)*pidfd, &info, WEXITED | __WALL));
    closep(pidfd);
}

void sandbox_close(struct sandbox *sandbox)
{
    closep(&sandbox->channel);
    closep(&sandbox->execs);
    closep(&sandbox->root);
    closep(&sandbox->master);
    reap(&sandbox->pidfd);
    reap(&sandbox->helper);
}
