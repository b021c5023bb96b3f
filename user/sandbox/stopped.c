#include "sandbox/stopped.h"

#include <errno.h>
#include <fcntl.h>

bool stopped_is_waiting(const struct stopped_call *call)
{
    return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->notice.id) == 0;
}

/* SECCOMP_ADDFD_FLAG_SEND would save a step, but the caller could then close a socket while this
 * process's copy still kept it listening, or in an epoll set. */
int stopped_give(const struct stopped_call *call, int fd, bool close_on_exec)
{
    const struct seccomp_notif_addfd addition = {
        .id = call->notice.id, .srcfd = (uint32_t)fd, .newfd_flags = close_on_exec ? O_CLOEXEC : 0};
    const int number = ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &addition);

    return number < 0 ? -errno : number;
}

/* If the caller was killed meanwhile, nobody is left to hear of a failure. */
void stopped_answer(const struct stopped_call *call, int result)
{
    struct seccomp_notif_resp response = {.id = call->notice.id};

    if (result == CALL_PROCEED)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (result < 0)
        response.error = result;
    else
        response.val = result;
    ioctl(call->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}
