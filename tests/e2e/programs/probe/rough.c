/* Acts too rough for a machine in use. The tests' `probe` is cordon-probe with these added. */
#include "probe/program/probe.h"

#include "base/file.h"

#include <fcntl.h>
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>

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

static bool is_asleep(pid_t pid)
{
    cleanup(buffer_free) struct buffer status = {0};
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    return file_read(AT_FDCWD, path, 1 << 16, &status) < 0 || strstr(status.data, "State:\tS");
}

/* Leaves a child asleep in splice(), with stdout's pipe locked and a byte in it. The acts that
 * follow print nothing, since they would wait for that lock. */
static int lock_output(char **arguments)
{
    cleanup_close int null = open("/dev/null", O_WRONLY);
    int pair[2];

    (void)arguments;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0 || write(pair[0], "x", 1) < 0)
        return -errno;

    const pid_t child = fork();
    if (child == 0) {
        while (splice(pair[1], NULL, STDOUT_FILENO, NULL, 1, 0) > 0)
            continue;
        _exit(1);
    }
    while (child > 0 && !is_asleep(child))
        sched_yield();
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    return probe_check(child);
}

/* from-port tcp|udp LOCAL_PORT HOST PORT: an exchange with an echo server. */
static int from_port(char **arguments)
{
    const struct peer peer = probe_peer(arguments[2], arguments[3]);
    const struct peer local =
        probe_peer(peer.any.sa_family == AF_INET ? "0.0.0.0" : "::", arguments[1]);
    cleanup_close int fd =
        probe_socket(&peer, strcmp(arguments[0], "tcp") == 0 ? SOCK_STREAM : SOCK_DGRAM);
    struct peer used = local;
    char byte = 'x';

    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, &local.any, local.size) < 0 || connect(fd, &peer.any, peer.size) < 0 ||
        send(fd, &byte, 1, 0) < 0 || recv(fd, &byte, 1, 0) < 0 ||
        getsockname(fd, &used.any, &used.size) < 0)
        return -errno;
    return used.v4.sin_port == local.v4.sin_port ? 0 : -EADDRNOTAVAIL;
}

/* memfd-program plain|sealable FILE: starts a copy in memory, having tried to make it executable.
 */
static int memfd_program(char **arguments)
{
    cleanup_close int file = open(arguments[1], O_RDONLY);
    cleanup_close int fd =
        memfd_create("program", strcmp(arguments[0], "plain") == 0 ? 0 : MFD_ALLOW_SEALING);
    int status = 0;

    if (fd < 0 || sendfile(fd, file, NULL, INT32_MAX) <= 0)
        return -EIO;
    fchmod(fd, 0777);
    if (fork() == 0) {
        fexecve(fd, (char *[]){arguments[1], NULL}, environ);
        _exit(errno);
    }
    return probe_check(wait(&status)) ?: -WEXITSTATUS(status);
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
    {"frame", 2, send_frame},      {"lock-output", 0, lock_output},
    {"from-port", 4, from_port},   {"memfd-program", 2, memfd_program},
    {"forks", 1, fork_bomb},       {"memory", 1, use_memory},
    {"push-input", 1, push_input}, {"odd-socket", 0, odd_socket},
    {"flood", 3, flood},           {0},
};
