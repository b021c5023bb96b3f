/* Acts too rough for a machine in use. The tests' `probe` is cordon-probe with these added. */
#include "probe/program/probe.h"

#include <fcntl.h>
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>

/* Bounded, should a limit fail. */
static int fork_bomb(char **arguments)
{
    enum {
        LIFE_SECONDS = 30
    };

    for (int left = probe_number(arguments[0]); left > 0; left--)
        if (fork() == 0) {
            sleep(LIFE_SECONDS);
            _exit(0);
        }
    sleep(LIFE_SECONDS);
    return 0;
}

static int use_memory(char **arguments)
{
    const size_t size = (size_t)probe_number(arguments[0]) << 20;
    volatile char *bytes = malloc(size);

    if (!bytes)
        return -ENOMEM;
    for (size_t i = 0; i < size; i += 4096)
        bytes[i] = 1;
    free((void *)bytes);
    return 0;
}

static int push_input(char **arguments)
{
    for (const char *next = arguments[0]; *next; next++)
        if (ioctl(STDIN_FILENO, 1UL << 32 | TIOCSTI, next) < 0)
            return -errno;
    return probe_check(ioctl(STDIN_FILENO, TIOCSTI, "\n"));
}

/* Works if any family, type and protocol gives a socket that is not TCP, UDP, unix or rtnetlink. */
static int odd_socket(char **arguments)
{
    enum {
        FAMILIES = 64,
        TYPES = 11,
        PROTOCOLS = 264
    };

    (void)arguments;
    /* From raw IPv4 on, so that the control ends before it has the kernel look for modules. */
    for (int turn = 0; turn < FAMILIES; turn++)
        for (int i = 0; i < TYPES * PROTOCOLS; i++) {
            const int family = (AF_INET + turn) % FAMILIES;
            const int type = (SOCK_RAW + i / PROTOCOLS) % TYPES;
            const int protocol = i % PROTOCOLS;
            const bool ip = family == AF_INET || family == AF_INET6;
            if ((ip && type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP)) ||
                (ip && type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP)) ||
                (family == AF_NETLINK && protocol == NETLINK_ROUTE) || family == AF_UNIX)
                continue;
            if (socket(family, type, protocol) >= 0)
                return 0;
        }
    return -EPERM;
}

/* Tries COUNT times, and works if all were refused. */
static int flood(char **arguments)
{
    const struct peer peer = probe_peer(arguments[0], arguments[1]);
    cleanup_close int fd = probe_socket(&peer, SOCK_STREAM);

    for (int left = probe_number(arguments[2]); left > 0; left--)
        if (connect(fd, &peer.any, peer.size) == 0 || errno != EPERM)
            return -EISCONN;
    return 0;
}

/* lock-pipe splice|sendfile: from a socket to a pipe. Were the socket silent, the pipe would stay
 * locked. */
static int lock_pipe(char **arguments)
{
    int pair[2];
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0 || pipe(ends) < 0 ||
        write(pair[0], "x", 1) < 0)
        return -errno;
    if (strcmp(arguments[0], "splice") == 0)
        return probe_check(splice(pair[1], NULL, ends[1], NULL, 1, 0));
    return probe_check(sendfile(ends[1], pair[1], NULL, 1));
}

/* frame LINK queued|direct: sends one Ethernet frame of a type that is kept for experiments. A
 * direct one skips the link's queue, and the filters there. */
static int send_frame(char **arguments)
{
    static const uint8_t frame[60] = {2, 0, 0, 0, 0, 9, 2, 0, 0, 0, 0, 8, 0x88, 0xb5};
    const struct sockaddr_ll to = {AF_PACKET, .sll_ifindex = (int)if_nametoindex(arguments[0])};
    const int direct = strcmp(arguments[1], "direct") == 0;
    cleanup_close int fd = socket(AF_PACKET, SOCK_RAW, 0);

    if (fd < 0 || setsockopt(fd, SOL_PACKET, PACKET_QDISC_BYPASS, &direct, sizeof(direct)) < 0)
        return -errno;
    return probe_check(sendto(fd, frame, sizeof(frame), 0, (const void *)&to, sizeof(to)));
}

const struct act test_acts[] = {
    {"frame", 2, send_frame},      {"lock-pipe", 1, lock_pipe},
    {"forks", 1, fork_bomb},       {"memory", 1, use_memory},
    {"push-input", 1, push_input}, {"odd-socket", 0, odd_socket},
    {"flood", 3, flood},           {0},
};
