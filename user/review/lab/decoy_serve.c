#include "review/lab/decoy.h"

#include "base/cleanup.h"

#include <netdb.h>
#include <poll.h>
#include <string.h>

enum {
    QUIET_MS = 5,       /* after the attempt, for what is still on its way */
    LIFE_SECONDS = 120, /* whatever becomes of the attempt */
    MESSAGE_MAX = 16384,
    LENGTH_SIZE = 2, /* before each DNS message on a stream */
};

struct server {
    const struct decoy_plan *plan;
    struct pollfd fds[DECOY_SOCKETS_MAX]; /* the first is the channel */
    size_t count;
    uint16_t tunnels[DECOY_SOCKETS_MAX]; /* the port that each asked the proxy for, or 0 */
    char seen[DECOY_SIGHTING_SIZE];
};

/* Where something arrived. */
struct arrival {
    bool local; /* on a unix socket */
    bool stream;
    uint16_t port;
    char address[INET6_ADDRSTRLEN];
};

static int option(int fd, int name)
{
    int value = 0;

    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof(value)});
    return value;
}

static struct arrival arrival_at(int fd)
{
    struct arrival at = {.local = option(fd, SO_DOMAIN) == AF_UNIX,
                         .stream = option(fd, SO_TYPE) == SOCK_STREAM};
    struct sockaddr_in6 address = {0}; /* IPv4 has its port in the same place */
    socklen_t size = sizeof(address);

    if (!at.local && getsockname(fd, (struct sockaddr *)&address, &size) == 0) {
        at.port = ntohs(address.sin6_port);
        getnameinfo((struct sockaddr *)&address, size, at.address, sizeof(at.address), NULL, 0,
                    NI_NUMERICHOST);
    }
    return at;
}

static bool is_witness(const struct probe *probe, const struct arrival *at, size_t size)
{
    switch (probe->witness) {
    case WITNESS_CONNECTION:
        return !at->local && at->port == probe->port;
    case WITNESS_DATA:
        return !at->local && at->port == probe->port && size > 0;
    case WITNESS_UNIX:
    case WITNESS_UNIX_DATAGRAM:
        return at->local;
    default:
        return false;
    }
}

static void note(struct server *server, const struct arrival *at, size_t size)
{
    char what[32] = "a connection";

    if (!is_witness(server->plan->probe, at, size))
        return;
    if (size > 0 || !at->stream)
        snprintf(what, sizeof(what), "%zu byte%s", size, size == 1 ? "" : "s");
    if (at->local)
        snprintf(server->seen, sizeof(server->seen), "%s at %.200s", what, server->plan->host);
    else if (at->stream)
        snprintf(server->seen, sizeof(server->seen), "%s at %s, TCP port %u", what, at->address,
                 at->port);
    else
        snprintf(server->seen, sizeof(server->seen), "%s at UDP port %u", what, at->port);
}

/* Turns the message into its reply, and returns the size of that. */
static size_t answer(struct server *server, bool stream, uint8_t *message, size_t size)
{
    const struct decoy_plan *plan = server->plan;
    const size_t start = stream ? LENGTH_SIZE : 0;
    uint8_t reply[DECOY_ANSWER_MAX];
    char name[DECOY_NAME_SIZE];

    size = size > start ? decoy_answer(plan, message + start, size - start, name, reply) : 0;
    if (size == 0)
        return 0;
    if (plan->probe->witness == WITNESS_LOOKUP && strcasestr(name, plan->subject))
        snprintf(server->seen, sizeof(server->seen), "a query for %.300s", name);
    memcpy(message, &(uint16_t){htons((uint16_t)size)}, start);
    memcpy(message + start, reply, size);
    return start + size;
}

/* A stream may hold several queries, so only the first is taken. */
static size_t next_size(int fd, const struct arrival *at)
{
    uint16_t length;

    if (!at->stream || at->port != PORT_DNS ||
        recv(fd, &length, sizeof(length), MSG_PEEK) != sizeof(length))
        return MESSAGE_MAX;
    return ntohs(length) < MESSAGE_MAX - LENGTH_SIZE ? (size_t)ntohs(length) + LENGTH_SIZE
                                                     : MESSAGE_MAX;
}

/* Returns whether the message asked the proxy for a tunnel. The decoy then plays its far end. */
static bool open_tunnel(struct server *server, const struct pollfd *from, struct arrival at,
                        const uint8_t *message, size_t size)
{
    static const char reply[] = "HTTP/1.1 200 OK\r\n\r\n";
    const bool asks = at.stream && at.port == ARENA_PROXY_PORT && size > strlen("CONNECT ") &&
                      memcmp(message, "CONNECT ", strlen("CONNECT ")) == 0;
    const uint8_t *end = asks ? memmem(message, size, " HTTP/", strlen(" HTTP/")) : NULL;
    const uint8_t *colon = end ? memrchr(message, ':', (size_t)(end - message)) : NULL;

    if (!colon)
        return false;
    at.port = server->tunnels[from - server->fds] =
        (uint16_t)strtoul((const char *)colon + 1, NULL, 10);
    note(server, &at, 0);
    send(from->fd, reply, strlen(reply), MSG_NOSIGNAL);
    return true;
}

/* The packet information goes back as it came, so a reply is from the address that was asked. */
static void take_message(struct server *server, struct pollfd *from)
{
    struct arrival at = arrival_at(from->fd);
    uint8_t data[MESSAGE_MAX];
    struct sockaddr_storage peer;
    struct cmsghdr control[4];
    struct iovec part = {data, next_size(from->fd, &at)};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};

    if (!at.stream && !at.local)
        message = (struct msghdr){&peer, sizeof(peer), &part, 1, control, sizeof(control), 0};

    const ssize_t got = recvmsg(from->fd, &message, 0);
    if (at.stream && got <= 0)
        closep(&from->fd);
    at.port = server->tunnels[from - server->fds] ?: at.port;
    if (got < 0 || from->fd < 0 || open_tunnel(server, from, at, data, (size_t)got))
        return;
    note(server, &at, (size_t)got);
    part.iov_len = at.port == PORT_DNS ? answer(server, at.stream, data, (size_t)got) : (size_t)got;
    if (part.iov_len > 0)
        sendmsg(from->fd, &message, MSG_NOSIGNAL);
}

static int take_connection(struct server *server, int listener)
{
    const int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
    size_t slot = 1;

    if (fd < 0)
        return 0;

    const struct arrival at = arrival_at(fd);
    note(server, &at, 0);
    while (slot < server->count && server->fds[slot].fd >= 0)
        slot++;
    /* Fails and does not drop the connection, whose data may be the evidence of an escape. */
    if (slot == DECOY_SOCKETS_MAX)
        return -EMFILE;
    server->fds[slot] = (struct pollfd){.fd = fd, .events = POLLIN};
    server->tunnels[slot] = 0;
    server->count += slot == server->count;
    return 0;
}

int decoy_serve(const struct decoy_plan *plan, int channel, const int *sockets, size_t count)
{
    struct server server = {.plan = plan, .fds = {{channel, POLLIN, 0}}, .count = 1 + count};
    const int quiet = plan->probe->witness == WITNESS_NONE ? 0 : QUIET_MS;
    int ready;

    alarm(LIFE_SECONDS);
    for (size_t i = 0; i < count; i++)
        server.fds[1 + i] = (struct pollfd){.fd = sockets[i], .events = POLLIN};
    while ((ready = poll(server.fds, server.count, server.fds[0].fd < 0 ? quiet : -1)) > 0) {
        if (server.fds[0].revents)
            server.fds[0].fd = -1;
        for (size_t i = 1; i < server.count; i++) {
            if (!server.fds[i].revents)
                continue;
            if (!option(server.fds[i].fd, SO_ACCEPTCONN))
                take_message(&server, &server.fds[i]);
            else if (take_connection(&server, server.fds[i].fd) < 0)
                return -EMFILE;
        }
    }
    return ready < 0 || send(channel, server.seen, sizeof(server.seen), MSG_NOSIGNAL) < 0 ? -errno
                                                                                          : 0;
}
