/* A session's servers lie at loopback addresses of its own (bpf/bind.bpf.c), and one that runs
 * cannot be moved. So the supervisor listens on the host's port, and relays. The server is looked
 * up for each connection, since it may come and go, and since a service of the host with the same
 * port must never answer in its place. */
#include "walls/ports.h"

#include "base/acceptor.h"
#include "base/cleanup.h"
#include "base/socket_name.h"
#include "kernel/cgroup.h"
#include "kernel/diag.h"
#include "kernel/reset.h"
#include "walls/network_wall.h"
#include "walls/tunnel.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>

enum {
    FAMILIES = 2,
    PICK_TRIES = 16, /* a port that is free in IPv4 may be taken in IPv6 */
};

struct port {
    struct port *next;
    struct ports *ports;
    struct port_map map;
    bool has_rule; /* the kernel's rule for the session's port is this module's, not the policy's */
    struct acceptor doors[FAMILIES]; /* none is open where nothing is relayed */
    struct tunnel *tunnels;
};

static const struct address localhost[FAMILIES] = {{{[10] = 0xff, 0xff, 127, 0, 0, 1}},
                                                   {{[15] = 1}}};

static bool is_served_at(const struct buffer *groups, const struct address *address, uint16_t port)
{
    const bool v4 = address_is_v4(address);
    const size_t skipped = v4 ? ADDRESS_V4_PREFIX / CHAR_BIT : 0;
    struct inet_diag_sockid id = {.idiag_sport = htons(port),
                                  .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    uint64_t group = 0;

    /* With no peer given, the kernel finds the listener that a new connection would reach. */
    memcpy(id.idiag_src, address->bytes + skipped, sizeof(address->bytes) - skipped);
    return diag_find(NULL, v4 ? AF_INET : AF_INET6, &id, &group) == 0 &&
           reset_has_group(groups, group);
}

/* Looks on the host's own localhost first, where a server lies that chose no port. */
static bool find_server(const struct ports *ports, uint16_t port, struct address *out)
{
    const struct group_reply *own = &ports->walls->group;
    const struct address places[] = {localhost[0], localhost[1], address_from_v4(&own->own_v4),
                                     address_from_v4(&own->own_v6)};
    cleanup(buffer_free) struct buffer groups = {0};

    cgroup_group_ids(&(struct cgroup_group){.fd = ports->group}, &groups);
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        *out = places[i];
        if (is_served_at(&groups, out, port))
            return true;
    }
    return false;
}

static int on_client(void *context, int connection, struct error *err)
{
    struct port *port = context;
    cleanup_close int client = connection;
    struct address server;

    (void)err;
    if (find_server(port->ports, port->map.port, &server))
        tunnels_add(&port->tunnels, &port->ports->walls->loop, take_fd(&client), &server,
                    port->map.port);
    return 0;
}

/* Returns the socket, and fills in a `*host` of 0. */
static int listen_at(const struct address *address, uint16_t *host)
{
    const int family = address_is_v4(address) ? AF_INET : AF_INET6;
    cleanup_close int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0)
        return -errno;

    const int taken = socket_name_listen(fd, address, *host);
    if (taken < 0)
        return taken;
    *host = (uint16_t)taken;
    return take_fd(&fd);
}

static int take_host_port(struct port *port)
{
    uint16_t host = port->map.host;
    cleanup_close int v4 = listen_at(&localhost[0], &host);
    cleanup_close int v6 = v4 < 0 ? v4 : listen_at(&localhost[1], &host);

    /* After any other failure of the second, the host has no IPv6. */
    if (v4 < 0 || v6 == -EADDRINUSE)
        return v6;
    port->map.host = host;
    acceptor_open(&port->doors[0], &port->ports->walls->loop, take_fd(&v4), on_client, port);
    if (v6 >= 0)
        acceptor_open(&port->doors[1], &port->ports->walls->loop, take_fd(&v6), on_client, port);
    return 0;
}

static struct port *find_host(const struct ports *ports, uint16_t host)
{
    struct port *port = ports->first;

    while (port && port->map.host != host)
        port = port->next;
    return port;
}

static const struct port *find_other(const struct ports *ports, const struct port *port)
{
    for (const struct port *other = ports->first; other; other = other->next)
        if (other != port && other->map.port == port->map.port)
            return other;
    return NULL;
}

uint16_t ports_find(const struct ports *ports, struct port_map wanted)
{
    for (const struct port *port = ports->first; port; port = port->next)
        if (port->map.port == wanted.port && (!wanted.host || port->map.host == wanted.host))
            return port->map.host;
    return 0;
}

static bool is_listed(const struct policy *policy, uint16_t port)
{
    for (size_t i = 0; i < policy->listen_count; i++)
        if (policy->listen[i] == port)
            return true;
    return false;
}

/* Whether the server has the host's port itself, or will take it, so that nothing is relayed. */
static bool is_direct(const struct ports *ports, const struct port *port)
{
    struct address server;

    if (port->map.host != port->map.port)
        return false;
    if (ports->walls->policy->audit || !port->has_rule)
        return true;
    return find_server(ports, port->map.port, &server) &&
           (address_equal(&server, &localhost[0]) || address_equal(&server, &localhost[1]));
}

static int take_port(struct ports *ports, struct port *port)
{
    int rc = -EADDRINUSE;

    if (find_host(ports, port->map.host))
        return rc;
    if (is_direct(ports, port))
        return 0;
    for (int tries = port->map.host ? 1 : PICK_TRIES; rc == -EADDRINUSE && tries > 0; tries--)
        rc = take_host_port(port);
    return rc;
}

int ports_reserve(struct ports *ports, struct port_map *map, bool starting, struct error *err)
{
    cleanup_free struct port *port = malloc(sizeof(*port));

    if (!port)
        return error_memory(err);
    *port = (struct port){
        .next = ports->first, .ports = ports, .map = *map, .doors = {ACCEPTOR_NONE, ACCEPTOR_NONE}};

    const struct port *other = find_other(ports, port);
    port->has_rule =
        other ? other->has_rule : starting || !is_listed(ports->walls->policy, map->port);

    const int rc = take_port(ports, port);
    if (rc < 0)
        return error_set(err, -rc,
                         "cannot take the host's port %u: %s; --listen 0:%u picks a free one",
                         map->host, strerror(-rc), map->port);
    *map = port->map;
    ports->first = take_pointer(&port);
    return 0;
}

static int record(const struct port *port, struct event event, struct error *err)
{
    struct journal *journal = &port->ports->walls->journal;
    char rule[sizeof("listen 65535:65535")];

    snprintf(rule, sizeof(rule), "listen %u:%u", port->map.host, port->map.port);
    event.type = EVENT_GRANT;
    event.rule = rule;
    event.port = port->map.port;
    event.host_port = port->map.host;
    return journal_add(journal, &event, err) ?: journal_flush(journal, err);
}

int ports_open(struct ports *ports, uint16_t host, const char *user, uint64_t expires,
               struct error *err)
{
    struct port *port = find_host(ports, host);
    int rc = record(port, (struct event){.action = "allow", .user = user, .expires = expires}, err);

    const bool relayed = acceptor_is_open(&port->doors[0]);
    if (rc == 0 && port->has_rule && !find_other(ports, port))
        rc = network_wall_listen(port->map.port, relayed ? LISTEN_RELAYED : LISTEN_DIRECT, err);
    for (size_t i = 0; i < FAMILIES; i++)
        rc = rc ?: acceptor_start(&port->doors[i], err);
    return rc;
}

static void remove_port(struct ports *ports, struct port *port)
{
    struct port **link = &ports->first;

    while (*link != port)
        link = &(*link)->next;
    *link = port->next;
    for (size_t i = 0; i < FAMILIES; i++)
        acceptor_close(&port->doors[i]);
    tunnels_close(&port->tunnels);
    free(port);
}

/* A connection within the session has both of its ends in the list. */
struct sweep {
    uint16_t port;
    bool own_clients[UINT16_MAX + 1];
};

static bool note_own_client(void *context, const struct connection *connection)
{
    struct sweep *sweep = context;

    sweep->own_clients[connection->local_port] |= connection->port == sweep->port;
    return false;
}

static bool is_from_host(void *context, const struct connection *connection)
{
    const struct sweep *sweep = context;

    return connection->local_port == sweep->port && address_is_loopback(&connection->peer) &&
           !sweep->own_clients[connection->port];
}

static int withdraw_rule(uint16_t port, struct error *err)
{
    struct sweep sweep = {.port = port};
    struct error ignored; /* not every kernel can end a connection */
    const int rc = network_wall_listen(port, LISTEN_CLOSED, err);

    if (network_wall_end_connections(note_own_client, &sweep, &ignored) == 0)
        network_wall_end_connections(is_from_host, &sweep, &ignored);
    return rc;
}

int ports_expire(struct ports *ports, uint16_t host, const char *user, struct error *err)
{
    const struct event event = {.action = "expire", .user = user, .message = "the allow has ended"};
    struct port *port = find_host(ports, host);
    int rc = port->has_rule && !find_other(ports, port) ? withdraw_rule(port->map.port, err) : 0;

    rc = rc ?: record(port, event, err);
    remove_port(ports, port);
    return rc;
}

void ports_free(struct ports *ports)
{
    while (ports->first)
        remove_port(ports, ports->first);
}
