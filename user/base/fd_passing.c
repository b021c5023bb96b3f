#include "base/fd_passing.h"

#include "base/cleanup.h"

#include <string.h>
#include <sys/socket.h>

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(FDS_MAX * sizeof(int))];
};

struct sockaddr_un socket_address_in(int directory, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", directory, name);
    return address;
}

int socket_pair(int flags, int *one, int *other)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0, ends) < 0)
        return -errno;
    *one = ends[0];
    *other = ends[1];
    return 0;
}

int fds_send(int socket, const void *message, size_t size, const int *fds, size_t count)
{
    union rights rights = {.space = {0}};
    struct iovec data = {(void *)message, size};
    struct msghdr whole = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &rights};
    size_t used = 0;

    if (count > FDS_MAX)
        return -E2BIG;
    for (size_t i = 0; i < count; i++) {
        if (fds[i] < 0)
            continue;
        memcpy(CMSG_DATA(&rights.header) + used, &fds[i], sizeof(int));
        used += sizeof(int);
    }
    rights.header.cmsg_len = CMSG_LEN(used);
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    whole.msg_controllen = used ? CMSG_SPACE(used) : 0;
    return TEMP_FAILURE_RETRY(sendmsg(socket, &whole, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int fds_receive_any(int socket, void *message, size_t size, struct fds_arrival *out)
{
    union rights rights;
    struct iovec data = {message, size};
    struct msghdr whole = {.msg_iov = &data,
                           .msg_iovlen = 1,
                           .msg_control = &rights,
                           .msg_controllen = sizeof(rights)};
    ssize_t got;

    *out = (struct fds_arrival){0};
    /* A peer that closed with messages unread is reported first, before what it had sent. */
    do
        got = recvmsg(socket, &whole, MSG_CMSG_CLOEXEC);
    while (got < 0 && (errno == EINTR || errno == ECONNRESET));
    if (got < 0)
        return -errno;

    const struct cmsghdr *header = CMSG_FIRSTHDR(&whole);
    if (header && header->cmsg_type == SCM_RIGHTS) {
        out->count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(out->fds, CMSG_DATA(header), out->count * sizeof(int));
    }
    out->size = (size_t)got;
    if (got > 0 && !(whole.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return 0;
    fds_close(out->fds, out->count);
    out->count = 0;
    return got == 0 ? -EPIPE : -EPROTO;
}

static int forget(struct fds_arrival *arrival, int *fds, size_t count, int rc)
{
    fds_close(arrival->fds, arrival->count);
    for (size_t i = 0; i < count; i++)
        fds[i] = -1;
    return rc;
}

int fds_place(struct fds_arrival *arrival, int *fds, size_t count)
{
    size_t wanted = 0;

    for (size_t i = 0; i < count; i++)
        if (fds[i] >= 0 && wanted++ < arrival->count)
            fds[i] = arrival->fds[wanted - 1];
    return wanted == arrival->count ? 0 : forget(arrival, fds, count, -EPROTO);
}

int fds_receive(int socket, void *message, size_t size, int *fds, size_t count)
{
    struct fds_arrival arrival;
    const int rc = fds_receive_any(socket, message, size, &arrival);

    if (rc < 0 || arrival.size != size)
        return forget(&arrival, fds, count, rc ?: -EPROTO);
    return fds_place(&arrival, fds, count);
}

void fds_close(int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        closep(&fds[i]);
}
