#include "broker/launch.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "protocol/helpers.h"

#include <sys/socket.h>

enum {
    PATIENCE_SECONDS = 60
};

static int make_pair(int *ours, int *theirs)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    *ours = pair[0];
    *theirs = pair[1];
    return setsockopt(*ours, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience))
               ?: setsockopt(*ours, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
}

static int hear_hello(struct launch *launch, struct error *err)
{
    struct message_hello hello;

    if (TEMP_FAILURE_RETRY(recv(launch->reports, &hello, sizeof(hello), 0)) != sizeof(hello))
        return error_set(err, ECHILD, "cordon-broker did not start: %s", launch_stop(launch));
    hello.text[sizeof(hello.text) - 1] = '\0';
    if (hello.version != BROKER_MESSAGE_VERSION)
        return error_set(err, EPROTO, "cordon-broker is from another version of cordon");
    return hello.rc ? error_set(err, ECHILD, "cordon-broker: %.900s", hello.text) : 0;
}

int launch_open(struct launch *launch, struct error *err)
{
    if (make_pair(&launch->reports, &launch->ends[0]) < 0 ||
        make_pair(&launch->keys, &launch->ends[1]) < 0)
        return error_errno(err, "cannot start the broker");
    return 0;
}

static int start(struct launch *launch, const struct plan *plan, const struct buffer *roots,
                 int listener, struct error *err)
{
    cleanup_close int reports = take_fd(&launch->ends[0]);
    cleanup_close int keys = take_fd(&launch->ends[1]);
    cleanup_close int proxy = take_fd(&launch->proxy);
    cleanup_close int packed = plan_pack(plan, err);
    cleanup_close int trusted = file_in_memory(buffer_text(roots), roots->size);
    const int fds[1 + MESSAGE_DESCRIPTORS] = {STDERR_FILENO,
                                              [1 + MESSAGE_REPORTS] = reports,
                                              [1 + MESSAGE_KEYS] = keys,
                                              [1 + MESSAGE_LISTENER] = listener,
                                              [1 + MESSAGE_PLAN] = packed,
                                              [1 + MESSAGE_ROOTS] = trusted,
                                              [1 + MESSAGE_PROXY] = proxy};

    if (packed < 0)
        return packed;
    if (trusted < 0)
        return error_code(err, trusted, "cannot start the broker");
    launch->lifeline = helper_start(HELPER_BROKER, fds, ARRAY_SIZE(fds), err);
    return launch->lifeline < 0 ? launch->lifeline : 0;
}

int launch_start(struct launch *launch, const struct plan *plan, const struct buffer *roots,
                 int listener, struct error *err)
{
    return start(launch, plan, roots, listener, err) ?: hear_hello(launch, err);
}

const char *launch_stop(struct launch *launch)
{
    const int status = helper_stop(&launch->lifeline);

    closep(&launch->keys);
    return helper_describe_end(status);
}

void launch_close(struct launch *launch)
{
    launch_stop(launch);
    closep(&launch->reports);
    closep(&launch->ends[0]);
    closep(&launch->ends[1]);
    closep(&launch->proxy);
}
