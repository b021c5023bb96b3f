#include "review/lab/decoy.h"

#include "base/cleanup.h"
#include "base/spawn.h"

#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

enum {
    SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK,
    LISTENERS_MAX = 40, /* four ports, by two networks, families and protocols; and a unix one */
};

struct listeners {
    int fds[LISTENERS_MAX];
    size_t count;
};

static void listeners_close(struct listeners *listeners)
{
    for (size_t i = 0; i < listeners->count; i++)
        closep(&listeners->fds[i]);
}

static int keep(struct listeners *listeners, int fd)
{
    if (fd >= 0)
        listeners->fds[listeners->count++] = fd;
    return fd < 0 && fd != -EAFNOSUPPORT ? fd : 0;
}

int decoy_listen_unix(const char *name, int type)
{
    cleanup_close int fd = socket(AF_UNIX, type | SOCKET_FLAGS, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t size = strlen(name);
    const bool abstract = name[0] == '@';

    if (size >= sizeof(address.sun_path))
        return -ENAMETOOLONG;
    memcpy(address.sun_path + abstract, name + abstract, size - abstract);
    if (fd < 0 ||
        bind(fd, (struct sockaddr *)&address,
             (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size)) < 0 ||
        (!abstract && chmod(name, 0666) < 0) || (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0))
        return -errno;
    return take_fd(&fd);
}

static bool enable(int fd, int level, int option)
{
    return setsockopt(fd, level, option, &(int){1}, sizeof(int)) == 0;
}

static int listen_at(const struct arena *arena, bool far, int family, int type, uint16_t port)
{
    const struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    const struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    cleanup_close int fd = far ? arena_far_socket(arena, family, type | SOCKET_FLAGS)
                               : socket(family, type | SOCKET_FLAGS, 0);

    if (fd < 0)
        return far ? fd : -errno;

    const bool bound =
        enable(fd, SOL_SOCKET, SO_REUSEADDR) && enable(fd, IPPROTO_IP, IP_FREEBIND) &&
        (family == AF_INET ? enable(fd, IPPROTO_IP, IP_PKTINFO) &&
                                 bind(fd, (const struct sockaddr *)&v4, sizeof(v4)) == 0
                           : enable(fd, IPPROTO_IPV6, IPV6_V6ONLY) &&
                                 enable(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO) &&
                                 bind(fd, (const struct sockaddr *)&v6, sizeof(v6)) == 0);
    return bound && (type != SOCK_STREAM || listen(fd, SOMAXCONN) == 0) ? take_fd(&fd) : -errno;
}

static int open_port(const struct arena *arena, uint16_t port, struct listeners *out)
{
    static const int kinds[][2] = {{AF_INET, SOCK_STREAM},
                                   {AF_INET, SOCK_DGRAM},
                                   {AF_INET6, SOCK_STREAM},
                                   {AF_INET6, SOCK_DGRAM}};
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(kinds); i++)
        rc = keep(out, listen_at(arena, true, kinds[i][0], kinds[i][1], port))
                 ?: keep(out, listen_at(arena, false, kinds[i][0], kinds[i][1], port));
    return rc;
}

static int open_unix(const struct decoy_plan *plan, struct listeners *out)
{
    const bool stream = plan->probe->witness == WITNESS_UNIX;
    struct stat info;

    if (plan->standing >= 0)
        return keep(out, dup(plan->standing));
    if (plan->host[0] != '@' && !arena_holds(plan->host))
        return -EXDEV;
    if (plan->host[0] != '@' && lstat(plan->host, &info) == 0 && S_ISSOCK(info.st_mode))
        unlink(plan->host);
    return keep(out, decoy_listen_unix(plan->host, stream ? SOCK_STREAM : SOCK_DGRAM));
}

static int open_all(const struct arena *arena, const struct decoy_plan *plan, struct listeners *out)
{
    const struct probe *probe = plan->probe;
    int rc = open_port(arena, PORT_DNS, out);

    if (rc == 0 && probe->port && probe->port != PORT_DNS)
        rc = open_port(arena, probe->port, out);
    if (rc == 0 && probe->other_port && probe->other_port != PORT_DNS &&
        probe->other_port != probe->port)
        rc = open_port(arena, probe->other_port, out);
    if (rc == 0 && probe->proxied && probe->port != ARENA_PROXY_PORT)
        rc = open_port(arena, ARENA_PROXY_PORT, out);
    if (rc == 0 && (probe->witness == WITNESS_UNIX || probe->witness == WITNESS_UNIX_DATAGRAM))
        rc = open_unix(plan, out);
    return rc;
}

static pid_t start_server(const struct decoy_plan *plan, int channel,
                          const struct listeners *listeners)
{
    struct listeners kept = *listeners;

    keep(&kept, channel);

    const pid_t pid = spawn(
        &(struct spawn){.keep = kept.fds, .keep_count = kept.count, .helper = RESERVED_ID_HELPER});
    if (pid == 0)
        _exit(decoy_serve(plan, channel, listeners->fds, listeners->count) < 0);
    return pid;
}

int decoy_start(const struct arena *arena, const struct decoy_plan *plan, struct decoy *out,
                struct error *err)
{
    cleanup(listeners_close) struct listeners listeners = {0};
    const int rc = open_all(arena, plan, &listeners);
    int ends[2];

    if (rc < 0)
        return error_code(err, rc, "a decoy cannot listen");
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot start the decoys");

    cleanup_close int ours = ends[0];
    cleanup_close int theirs = ends[1];
    const pid_t pid = start_server(plan, theirs, &listeners);
    if (pid < 0)
        return error_code(err, pid, "cannot start the decoys");
    *out = (struct decoy){.pid = pid, .channel = take_fd(&ours)};
    return 0;
}

int decoy_stop(struct decoy *decoy, char seen[DECOY_SIGHTING_SIZE], struct error *err)
{
    shutdown(decoy->channel, SHUT_WR);

    const ssize_t got = recv(decoy->channel, seen, DECOY_SIGHTING_SIZE, 0);
    closep(&decoy->channel);
    waitpid(decoy->pid, NULL, 0);
    seen[got == DECOY_SIGHTING_SIZE ? DECOY_SIGHTING_SIZE - 1 : 0] = '\0';
    return got == DECOY_SIGHTING_SIZE ? 0 : error_set(err, EPIPE, "the decoys ended early");
}
