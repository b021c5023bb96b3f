#include "sandbox/channel.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(2 * sizeof(int))];
};

int channel_send(int channel, const struct sandbox_news *news)
{
    const size_t size = news->fds[0] < 0 ? 0 : news->fds[1] < 0 ? sizeof(int) : 2 * sizeof(int);
    union rights rights = {.space = {0}};
    struct iovec data = {(void *)news, sizeof(*news)};
    const struct msghdr message = {.msg_iov = &data,
                                   .msg_iovlen = 1,
                                   .msg_control = &rights,
                                   .msg_controllen = size ? CMSG_SPACE(size) : 0};

    rights.header.cmsg_len = CMSG_LEN(size);
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&rights.header), news->fds, size);
    return TEMP_FAILURE_RETRY(sendmsg(channel, &message, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int channel_tell(int channel, enum sandbox_news_kind kind, int value)
{
    return channel_send(channel, &(struct sandbox_news){kind, value, {-1, -1}, {""}});
}

int channel_fail(int channel, int rc, const struct error *err)
{
    return channel_send(channel, &(struct sandbox_news){SANDBOX_FAILED, -rc, {-1, -1}, *err});
}

int channel_receive(int channel, struct sandbox_news *news)
{
    union rights rights;
    struct iovec data = {news, sizeof(*news)};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof(rights)};
    ssize_t size;

    /* A peer that closed with messages unread is reported first, before what it had sent. */
    do
        size = recvmsg(channel, &message, MSG_CMSG_CLOEXEC);
    while (size < 0 && (errno == EINTR || errno == ECONNRESET));
    if (size != sizeof(*news))
        return size < 0 ? -errno : -EPIPE;

    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    news->fds[0] = news->fds[1] = -1;
    if (header)
        memcpy(news->fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
    return message.msg_flags & MSG_CTRUNC ? -EMFILE : 0;
}
