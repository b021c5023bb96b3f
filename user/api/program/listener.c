#include "api/program/listener.h"

#include "api/program/reaper.h"
#include "api/program/routes.h"
#include "base/address.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/confinement.h"
#include "base/spawn.h"
#include "protocol/ask.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#define BUSY                                                                                       \
    "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\n"                  \
    "Content-Length: 0\r\n\r\n"

enum {
    STRANGERS_MAX = 512, /* connections that have shown no secret yet */
    REAPER_PAUSE_MS = 1000,
};

struct listener {
    const struct server *server;
    int lifeline[2];
    pid_t reaper;
    struct {
        pid_t pid; /* or 0 */
        uint64_t began;
    } slots[CONNECTIONS_MAX];
};

static int listen_on(int family, const void *address, socklen_t size)
{
    cleanup_close int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (const struct sockaddr *)address, size) < 0 || listen(fd, SOMAXCONN) < 0)
        return -errno;
    return take_fd(&fd);
}

static int open_unix(const char *path, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    cleanup_close int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct stat status;

    if (!*path || (size_t)snprintf(address.sun_path, sizeof(address.sun_path), "%s", path) >=
                      sizeof(address.sun_path))
        return error_set(err, EINVAL, "--listen: a socket's path has from 1 to 107 bytes");
    /* One that an earlier server left. */
    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(probe, (const struct sockaddr *)&address, sizeof(address)) < 0 &&
        errno == ECONNREFUSED)
        unlink(path);

    const int fd = listen_on(AF_UNIX, &address, sizeof(address));
    return fd < 0 ? error_code(err, fd, "cannot listen on %s", path) : fd;
}

static bool address_of(const struct sockaddr *given, struct address *out)
{
    char text[NI_MAXHOST];

    return given &&
           getnameinfo(given, sizeof(struct sockaddr_in6), text, sizeof(text), NULL, 0,
                       NI_NUMERICHOST) == 0 &&
           address_parse(strtok(text, "%"), out) == 0;
}

/* A policy may open the host's addresses, and its sandboxes must still not reach this port. */
static int deny_own_port(struct server *server, const char *port)
{
    struct ifaddrs *interfaces = NULL;
    int rc = strings_addf(&server->own_rules, "tcp://127.0.0.0/8:%s", port)
                 ?: strings_addf(&server->own_rules, "tcp://[::1]:%s", port);

    if (!server->on_loopback && getifaddrs(&interfaces) < 0)
        return -errno;
    for (const struct ifaddrs *next = interfaces; rc == 0 && next; next = next->ifa_next) {
        char text[INET6_ADDRSTRLEN];
        struct address address;

        if (address_of(next->ifa_addr, &address) && !address_is_loopback(&address))
            rc = strings_addf(&server->own_rules,
                              address_is_v4(&address) ? "tcp://%s:%s" : "tcp://[%s]:%s",
                              address_format(&address, text), port);
    }
    freeifaddrs(interfaces);
    return rc;
}

static int look_up(const char *given, struct addrinfo **found, struct error *err)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                   .ai_socktype = SOCK_STREAM};
    const char *colon = strrchr(given, ':');
    const size_t brackets = given[0] == '[' && colon && colon[-1] == ']';
    cleanup_free char *host =
        colon ? strndup(given + brackets, (size_t)(colon - given) - 2 * brackets) : NULL;

    if (!host || strtoul(colon + 1, NULL, 10) > UINT16_MAX || !colon[1] ||
        getaddrinfo(strcmp(host, "localhost") == 0 ? "127.0.0.1" : host, colon + 1, &hints,
                    found) != 0) {
        error_set(err, EINVAL, "--listen: \"%.100s\" is neither ADDRESS:PORT nor unix:PATH", given);
        return -EINVAL;
    }
    return 0;
}

static void addresses_freep(struct addrinfo **found)
{
    if (*found)
        freeaddrinfo(*found);
}

static int open_tcp(struct server *server, const char *given, struct buffer *shown,
                    struct error *err)
{
    cleanup(addresses_freep) struct addrinfo *found = NULL;
    struct sockaddr_storage bound;
    socklen_t size = sizeof(bound);
    struct address address;
    char port[sizeof("65535")];

    if (look_up(given, &found, err) < 0)
        return -EINVAL;
    server->on_loopback = address_of(found->ai_addr, &address) && address_is_loopback(&address);
    if (!server->on_loopback && !server->tls)
        return error_set(
            err, EPERM,
            "%s is not loopback, so keys would travel in the clear; give --tls-cert and --tls-key",
            given);

    cleanup_close int fd = listen_on(found->ai_family, found->ai_addr, found->ai_addrlen);
    if (fd < 0 || getsockname(fd, (struct sockaddr *)&bound, &size) < 0 ||
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof(port), NI_NUMERICSERV) !=
            0)
        return error_code(err, fd < 0 ? fd : -EINVAL, "cannot listen on %s", given);
    if (!*server->domain)
        snprintf(server->domain, sizeof(server->domain), "localhost:%s", port);
    buffer_printf(shown, "%s://%.*s:%s", server->tls ? "https" : "http",
                  (int)(strrchr(given, ':') - given), given, port);

    const int rc = deny_own_port(server, port);
    return rc < 0 ? error_code(err, rc, "cannot list this host's addresses") : take_fd(&fd);
}

int listener_open(struct server *server, const char *address, struct buffer *shown,
                  struct error *err)
{
    if (strncmp(address, "unix:", strlen("unix:")) != 0)
        return open_tcp(server, address, shown, err);
    /* Without a domain the SDKs would name a host of E2B's. */
    if (!*server->domain)
        snprintf(server->domain, sizeof(server->domain), "localhost");
    buffer_puts(shown, address);
    return open_unix(address + strlen("unix:"), err);
}

/* A child has neither the terminal nor the server's stdio, so that it can outlast the server. */
static pid_t fork_child(const struct listener *listener, int fd, int death_signal)
{
    const pid_t pid =
        spawn(&(struct spawn){.signals = SPAWN_SIGNALS_UNBLOCKED,
                              SPAWN_KEEP(fd, listener->lifeline[0], listener->server->state),
                              .null_stdio = true,
                              .own_session = true,
                              .death_signal = death_signal});

    if (pid == 0)
        monitor_use_line(-1);
    return pid;
}

/* Returns a free slot, or CONNECTIONS_MAX. Where strangers crowd, the oldest of them is dropped, so
 * that clients that stall cannot keep out those with a key. */
static size_t find_slot(const struct listener *listener)
{
    size_t vacant = CONNECTIONS_MAX;
    size_t oldest = CONNECTIONS_MAX;
    size_t strangers = 0;

    for (size_t i = 0; i < CONNECTIONS_MAX; i++) {
        if (!listener->slots[i].pid)
            vacant = i;
        else if (!listener->server->rates->trusted[i] &&
                 (strangers++ == 0 || listener->slots[i].began < listener->slots[oldest].began))
            oldest = i;
    }
    if (strangers == 0 || (strangers < STRANGERS_MAX && vacant < CONNECTIONS_MAX))
        return vacant;
    kill(listener->slots[oldest].pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(listener->slots[oldest].pid, NULL, 0));
    return oldest;
}

static void accept_client(struct listener *listener, int socket)
{
    cleanup_close int fd = accept4(socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    const size_t slot = fd < 0 ? CONNECTIONS_MAX : find_slot(listener);
    pid_t pid = -1;

    if (slot < CONNECTIONS_MAX) {
        listener->server->rates->trusted[slot] = false;
        pid = fork_child(listener, fd, 0);
        listener->slots[slot].pid = pid > 0 ? pid : 0;
        listener->slots[slot].began = clock_boot();
    }
    if (pid == 0) {
        routes_serve(listener->server, take_fd(&fd), slot, listener->lifeline[0]);
        _exit(EXIT_SUCCESS);
    }
    if (pid < 0 && fd >= 0 && !listener->server->tls)
        send(fd, BUSY, strlen(BUSY), MSG_NOSIGNAL);
}

static void collect_children(struct listener *listener)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;) {
        listener->reaper = pid == listener->reaper ? 0 : listener->reaper;
        for (size_t i = 0; i < CONNECTIONS_MAX; i++)
            listener->slots[i].pid = listener->slots[i].pid == pid ? 0 : listener->slots[i].pid;
    }
}

static void keep_reaper(struct listener *listener)
{
    if (listener->reaper > 0)
        return;
    listener->reaper = fork_child(listener, -1, SIGKILL);
    if (listener->reaper != 0)
        return;
    reaper_run(listener->server);
    poll(NULL, 0, REAPER_PAUSE_MS);
    _exit(EXIT_FAILURE);
}

int listener_run(const struct server *server, int socket, struct error *err)
{
    cleanup_free struct listener *listener = calloc(1, sizeof(*listener));
    struct signalfd_siginfo caught = {0};
    sigset_t wanted;

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGTERM);
    sigaddset(&wanted, SIGINT);
    sigprocmask(SIG_BLOCK, &wanted, NULL);

    cleanup_close int signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    if (!listener || signals < 0 || pipe2(listener->lifeline, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start the server");
    listener->server = server;

    const int rc = confine_process(CONFINE_CLIENT, err);
    while (rc == 0 && caught.ssi_signo != SIGTERM && caught.ssi_signo != SIGINT) {
        struct pollfd fds[] = {{signals, POLLIN, 0}, {socket, POLLIN, 0}};

        keep_reaper(listener);
        poll(fds, ARRAY_SIZE(fds), listener->reaper > 0 ? -1 : REAPER_PAUSE_MS);
        if (fds[0].revents && read(signals, &caught, sizeof(caught)) > 0)
            collect_children(listener);
        if (fds[1].revents)
            accept_client(listener, socket);
    }
    return rc;
}
