/* lab-echo PORT...: TCP and UDP echo on every address, with one line on stdout for each peer.
 * The lab routes whole networks to this host, so a reply has to name its source address. */
#include "base/cleanup.h"

#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

enum {
    SOCKETS_MAX = 64,
    DATAGRAM_MAX = 65536,
};

static const char *address_text(const struct in6_addr *address, char text[INET6_ADDRSTRLEN])
{
    if (IN6_IS_ADDR_V4MAPPED(address))
        return inet_ntop(AF_INET, &address->s6_addr[12], text, INET6_ADDRSTRLEN);
    return inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

static struct sockaddr_in6 own_address(int fd)
{
    struct sockaddr_in6 own = {0};

    getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof(own)});
    return own;
}

static void log_peer(const char *protocol, const struct sockaddr_in6 *own,
                     const struct sockaddr_in6 *peer)
{
    char to[INET6_ADDRSTRLEN];
    char from[INET6_ADDRSTRLEN];

    dprintf(STDOUT_FILENO, "%s %s %u from %s\n", protocol, address_text(&own->sin6_addr, to),
            ntohs(own->sin6_port), address_text(&peer->sin6_addr, from));
}

static void echo_stream(int listener)
{
    struct sockaddr_in6 peer = {0};
    cleanup_close int fd = accept(listener, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)});
    char data[DATAGRAM_MAX];
    ssize_t size;

    if (fd < 0)
        return;
    const struct sockaddr_in6 own = own_address(fd);
    log_peer("tcp", &own, &peer);
    if (fork() != 0)
        return;
    do
        size = recv(fd, data, sizeof(data), 0);
    while (size > 0 && send(fd, data, (size_t)size, 0) == size);
    _exit(0);
}

static void echo_datagram(int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
    struct sockaddr_in6 own = own_address(fd);
    struct sockaddr_in6 peer;
    char data[DATAGRAM_MAX];
    struct iovec vector = {data, sizeof(data)};
    struct msghdr message = {.msg_name = &peer,
                             .msg_namelen = sizeof(peer),
                             .msg_iov = &vector,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    const ssize_t size = recvmsg(fd, &message, 0);

    if (size < 0 || !CMSG_FIRSTHDR(&message))
        return;
    memcpy(&own.sin6_addr, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(own.sin6_addr));
    log_peer("udp", &own, &peer);
    vector.iov_len = (size_t)size;
    sendmsg(fd, &message, 0);
}

static int open_port(int type, const char *port)
{
    const struct sockaddr_in6 any = {.sin6_family = AF_INET6,
                                     .sin6_port = htons((uint16_t)strtoul(port, NULL, 10))};
    cleanup_close int fd = socket(AF_INET6, type | SOCK_NONBLOCK, 0);

    if (fd < 0 || bind(fd, (const struct sockaddr *)&any, sizeof(any)) < 0)
        return -1;
    const int rc = type == SOCK_STREAM
                       ? listen(fd, SOMAXCONN)
                       : setsockopt(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, &(int){1}, sizeof(int));
    return rc < 0 ? -1 : take_fd(&fd);
}

int main(int argc, char **argv)
{
    struct pollfd sockets[SOCKETS_MAX];
    const nfds_t count = 2 * ((nfds_t)argc - 1);

    if (count == 0 || count > SOCKETS_MAX)
        errx(2, "usage: lab-echo PORT...");
    for (nfds_t i = 0; i < count; i++) {
        const char *port = argv[1 + i / 2];

        sockets[i] = (struct pollfd){open_port(i % 2 ? SOCK_DGRAM : SOCK_STREAM, port), POLLIN, 0};
        if (sockets[i].fd < 0)
            err(1, "port %s", port);
    }
    signal(SIGCHLD, SIG_IGN);
    dprintf(STDOUT_FILENO, "ready\n");
    while (poll(sockets, count, -1) >= 0)
        for (nfds_t i = 0; i < count; i++)
            if (sockets[i].revents)
                (i % 2 ? echo_datagram : echo_stream)(sockets[i].fd);
    err(1, "poll");
}
