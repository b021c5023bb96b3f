/* cordon-init: a session's socket helper and its init. The monitor starts it as root, in the
 * session's cgroup, and sends the spec later. So it loads while the session is being planned. */
#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "sandbox/channel.h"
#include "sandbox/init.h"
#include "sandbox/sockets.h"
#include "sandbox/spec_file.h"

#include <fcntl.h>
#include <sys/prctl.h>

static int be_init(int helper)
{
    const struct sandbox_spec *spec = NULL;
    struct error err;

    close(INIT_FD_EXECS);
    prctl(PR_SET_NAME, INIT_PROGRAM, 0, 0, 0);
    setsid();

    const int rc = spec_file_receive(INIT_FD_CHANNEL, helper, &spec, &err);
    if (rc == 0)
        return init_run(spec, INIT_FD_CHANNEL, helper);
    channel_fail(INIT_FD_CHANNEL, rc, &err);
    return EXIT_FAILURE;
}

/* Tells the monitor of its new child. Returns the helper's end of the channel between the two. */
static int start_init(struct error *err)
{
    cleanup_close int to_helper = -1;
    cleanup_close int to_init = -1;
    cleanup_close int pidfd = -1;

    if (close_range(0, ~0U, CLOSE_RANGE_CLOEXEC) < 0 || socket_pair(0, &to_helper, &to_init) < 0)
        return error_errno(err, "cannot make the socket helper's channel");

    const pid_t pid = init_fork(INIT_NAMESPACES, &pidfd);
    if (pid == 0) {
        close(to_init);
        _exit(be_init(to_helper));
    }
    if (pid < 0)
        return error_code(err, pid, "cannot make the session's namespaces");
    channel_send(INIT_FD_CHANNEL, &(struct sandbox_news){SANDBOX_STARTED, pid, {pidfd, -1}, {""}});
    return take_fd(&to_init);
}

int main(void)
{
    struct error err;

    if (getuid() != 0 || fcntl(INIT_FD_EXECS, F_GETFD) < 0 || fcntl(STDERR_FILENO, F_GETFD) >= 0) {
        fputs(INIT_PROGRAM " is a part of cordon, which starts it for a session\n", stderr);
        return 2;
    }

    const int channel = start_init(&err);
    if (channel < 0) {
        channel_fail(INIT_FD_CHANNEL, channel, &err);
        return EXIT_FAILURE;
    }
    close(INIT_FD_CHANNEL);
    prctl(PR_SET_NAME, "cordon-sockets", 0, 0, 0);
    setsid();
    _exit(sockets_run(channel, INIT_FD_EXECS));
}
