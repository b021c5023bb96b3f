#include "sandbox/sandbox.h"

#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "base/file.h"
#include "base/helper.h"
#include "base/process.h"
#include "sandbox/spec_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/wait.h>

static int program = -1;

int sandbox_open_program(struct error *err)
{
    if (program < 0)
        program = helper_open(INIT_PROGRAM, err);
    return program;
}

/* Returns only on failure. */
static int exec_program(int channel, int execs, const int *join, size_t join_count)
{
    int fds[] = {-1, -1, -1, [INIT_FD_CHANNEL] = channel, [INIT_FD_EXECS] = execs, program};
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < join_count; i++)
        if (join[i] >= 0)
            rc = file_write_all(join[i], "0", 1);
    rc = rc ?: process_place_descriptors(fds, ARRAY_SIZE(fds));
    if (rc == 0 && fcntl(fds[INIT_FDS], F_SETFD, FD_CLOEXEC) == 0)
        fexecve(fds[INIT_FDS], (char *[]){(char *)INIT_PROGRAM, NULL}, (char *[]){NULL});
    rc = rc ?: -errno;

    struct error err;
    return channel_fail(fds[INIT_FD_CHANNEL], error_code(&err, rc, "cannot start " INIT_PROGRAM),
                        &err);
}

int sandbox_launch(const struct cgroup_group *group, const int *join, size_t join_count,
                   struct sandbox *out, struct error *err)
{
    cleanup_close int channel = -1;
    cleanup_close int execs = -1;

    if (sandbox_open_program(err) < 0)
        return program;
    if (socket_pair(0, &out->channel, &channel) < 0 ||
        socket_pair(SOCK_NONBLOCK, &out->execs, &execs) < 0)
        return error_errno(err, "cannot make the sandbox's channels");

    const pid_t pid = cgroup_group_fork(group, 0, &out->helper);
    if (pid == 0) {
        exec_program(channel, execs, join, join_count);
        _exit(EXIT_FAILURE);
    }
    return pid < 0 ? error_code(err, pid, "cannot start the socket helper") : 0;
}

static int expect(const struct sandbox *sandbox, enum sandbox_news_kind kind,
                  struct sandbox_news *news, struct error *err)
{
    const int rc = channel_receive(sandbox->channel, news);

    if (rc < 0)
        return error_code(err, rc, "the session's init died while it built the sandbox");
    if (news->kind == kind)
        return 0;
    *err = news->error;
    return -news->value;
}

int sandbox_begin(const struct sandbox_spec *spec, const int *hold, size_t hold_count,
                  struct sandbox *sandbox, struct error *err)
{
    struct sandbox_news news;
    int rc = expect(sandbox, SANDBOX_STARTED, &news, err);

    if (rc < 0)
        return rc;
    sandbox->served = spec->served;
    sandbox->pid = news.value;
    sandbox->pidfd = news.fds[0];
    rc = spec_file_send(sandbox->channel, spec, hold, hold_count);
    /* If init is gone, sandbox_await() hears why. */
    return rc < 0 && rc != -EPIPE && rc != -ECONNRESET
               ? error_code(err, rc, "cannot describe the sandbox to init")
               : 0;
}

int sandbox_await(struct sandbox *sandbox, struct error *err)
{
    struct sandbox_news news;
    const int rc = expect(sandbox, SANDBOX_READY, &news, err);

    if (rc < 0)
        return rc;
    sandbox->root = news.fds[0];
    sandbox->master = news.fds[1];
    return 0;
}

int sandbox_tell(const struct sandbox *sandbox, enum sandbox_news_kind kind, int value)
{
    return channel_tell(sandbox->channel, kind, value);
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
