#include "broker/program/inside.h"

#include "base/cleanup.h"

#include <ares.h>
#include <arpa/nameser.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>

enum {
    TRY_MS = 2000,
    TRIES = 2,
    TURN_MS = 100,
    SOCKETS_MAX = 2 * MESSAGE_SERVERS_MAX,
};

struct lookup {
    struct link *link;
    const struct message_report *report;
    struct pollfd sockets[SOCKETS_MAX]; /* one that is not in use has no `events` */
    struct buffer *addresses;
    int status;
    bool done;
};

int inside_socket(struct link *link, const struct message_report *report, int family, int type)
{
    struct message_report request = *report;
    int fd = -1;

    request.kind = family == AF_INET ? MESSAGE_SOCKET_V4 : MESSAGE_SOCKET_V6;
    request.status = (uint32_t)(type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC));
    link_fetch(link, &request, &fd, sizeof(fd), &fd);
    return fd;
}

static void add_address(struct buffer *addresses, const struct address *address)
{
    char text[INET6_ADDRSTRLEN];

    buffer_printf(addresses, address_is_v4(address) ? "%s%s" : "%s[%s]", addresses->size ? "," : "",
                  address_format(address, text));
}

/* c-ares has made a socket, and not connected it yet. One of the container's takes its number. */
static int on_new_socket(ares_socket_t fd, int type, void *context)
{
    const struct lookup *lookup = context;
    int family = 0;

    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)});

    cleanup_close int theirs = inside_socket(lookup->link, lookup->report, family, type);
    if (theirs < 0 || dup3(theirs, fd, O_CLOEXEC) < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        return -1;
    return ARES_SUCCESS;
}

static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable)
{
    struct pollfd *sockets = ((struct lookup *)context)->sockets;
    const short events = (short)((readable ? POLLIN : 0) | (writable ? POLLOUT : 0));
    struct pollfd *found = NULL;

    for (struct pollfd *one = sockets; one < sockets + SOCKETS_MAX; one++)
        if (one->events ? one->fd == fd : !found)
            found = one;
    if (found)
        *found = (struct pollfd){events ? fd : -1, events, 0};
}

static void on_answer(void *context, int status, int timeouts, struct ares_addrinfo *answer)
{
    struct lookup *lookup = context;

    (void)timeouts;
    for (const struct ares_addrinfo_node *node = answer ? answer->nodes : NULL; node;
         node = node->ai_next) {
        const union socket_name *name = (const void *)node->ai_addr;
        struct address address = address_from_v4(&name->v4.sin_addr);

        if (node->ai_family == AF_INET6)
            memcpy(address.bytes, &name->v6.sin6_addr, sizeof(address.bytes));
        add_address(lookup->addresses, &address);
    }
    if (answer)
        ares_freeaddrinfo(answer);
    lookup->status = status;
    lookup->done = true;
}

/* As the session's resolver does, it first tries a name with a dot as it is written. */
static int open_channel(struct lookup *lookup, struct message_names *names, ares_channel *out)
{
    cleanup(buffer_free) struct buffer servers = {0};
    char *domains[MESSAGE_DOMAINS_MAX];
    char lookups[] = "b";
    struct ares_options options = {
        .flags = ARES_FLAG_NOALIASES | (names->domain_count ? 0 : ARES_FLAG_NOSEARCH),
        .timeout = TRY_MS,
        .tries = TRIES,
        .ndots = names->ndots > 0,
        .domains = domains,
        .ndomains = (int)names->domain_count,
        .lookups = lookups,
        .sock_state_cb = on_socket_state,
        .sock_state_cb_data = lookup,
    };

    for (size_t i = 0; i < names->domain_count; i++)
        domains[i] = names->domains[i];
    for (size_t i = 0; i < names->server_count; i++)
        buffer_printf(&servers, "%s%s", i ? "," : "",
                      address_format(&names->servers[i], (char[INET6_ADDRSTRLEN]){0}));

    const int status =
        ares_init_options(out, &options,
                          ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_NDOTS |
                              ARES_OPT_DOMAINS | ARES_OPT_LOOKUPS | ARES_OPT_SOCK_STATE_CB);
    if (status != ARES_SUCCESS)
        return status;
    ares_set_socket_configure_callback(*out, on_new_socket, lookup);
    return servers.failed ? ARES_ENOMEM : ares_set_servers_csv(*out, servers.data);
}

static int ask_servers(struct lookup *lookup, struct message_names *names, const char *host)
{
    const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC};
    ares_channel channel = NULL;

    for (size_t i = 0; i < SOCKETS_MAX; i++)
        lookup->sockets[i].fd = -1;
    lookup->status = open_channel(lookup, names, &channel);
    lookup->done = lookup->status != ARES_SUCCESS;
    if (!lookup->done)
        ares_getaddrinfo(channel, host, NULL, &hints, on_answer, lookup);
    while (!lookup->done) {
        struct pollfd ready[SOCKETS_MAX];

        memcpy(ready, lookup->sockets, sizeof(ready));
        poll(ready, SOCKETS_MAX, TURN_MS);
        for (const struct pollfd *one = ready; one < ready + SOCKETS_MAX; one++)
            ares_process_fd(channel, one->revents & ~POLLOUT ? one->fd : ARES_SOCKET_BAD,
                            one->revents & POLLOUT ? one->fd : ARES_SOCKET_BAD);
    }
    if (channel)
        ares_destroy(channel);
    return lookup->status;
}

/* Connecting a datagram socket sends nothing, and fails where there is no route. */
static bool has_route(const struct lookup *lookup, const struct address *server)
{
    const bool v4 = address_is_v4(server);
    cleanup_close int fd =
        inside_socket(lookup->link, lookup->report, v4 ? AF_INET : AF_INET6, SOCK_DGRAM);
    union socket_name name = {0};

    if (v4) {
        name.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(NS_DEFAULTPORT)};
        memcpy(&name.v4.sin_addr, &server->bytes[ADDRESS_V4_PREFIX / 8], sizeof(name.v4.sin_addr));
    } else {
        name.v6 =
            (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(NS_DEFAULTPORT)};
        memcpy(&name.v6.sin6_addr, server->bytes, sizeof(name.v6.sin6_addr));
    }
    return fd < 0 || connect(fd, &name.any, sizeof(name)) == 0 || errno != ENETUNREACH;
}

int inside_look_up(struct link *link, const struct message_report *report, struct buffer *addresses,
                   const char **why)
{
    struct lookup lookup = {.link = link, .report = report, .addresses = addresses};
    struct message_report request = *report;
    struct message_names names;
    bool networked = false;

    request.kind = MESSAGE_NAMES;
    *why = "the session is ending";
    if (link_fetch(link, &request, &names, sizeof(names), NULL) < 0)
        return -1;
    for (size_t i = 0; i < names.listed_count; i++)
        add_address(addresses, &names.listed[i]);
    if (names.listed_count > 0)
        return 1;
    for (size_t i = 0; !networked && i < names.server_count; i++)
        networked = has_route(&lookup, &names.servers[i]);
    if (!networked)
        return 0;

    const int status = ask_servers(&lookup, &names, link->plan->routes[report->route].host);
    *why = status == ARES_SUCCESS || status == ARES_ENOTFOUND || status == ARES_ENODATA
               ? "the container's name servers have no address for it"
               : "the container's name servers do not answer";
    return addresses->size > 0 ? 1 : -1;
}
