#include "proxy/tunnels.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "protocol/helpers.h"
#include "proxy/message.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

enum {
    RESTARTS_MAX = 5,
    LOCATE_SECONDS = 30,
    FINISH_SECONDS = 10,
};

struct tunnel_end {
    struct address address;
    uint16_t port;
};

struct tunnels {
    const struct proxy *proxy;
    struct loop *loop;
    struct tunnel_hooks hooks;
    struct watch listener; /* watched while there is no relay */
    struct watch channel;
    uint16_t port;
    int relay; /* its lifeline, or -1 */
    int lease;
    bool ready;
    unsigned restarts;
    struct address proxy_addresses[PROXY_ADDRESSES_MAX];
    size_t proxy_address_count;
    struct tunnel_end ends[UINT16_MAX + 1]; /* by the client's port; untouched pages cost nothing */
};

/* Returns the lifeline, and sets `channel`. */
static int launch(const struct proxy *proxy, int listener, int lease, int *channel,
                  struct error *err)
{
    cleanup_close int settings = proxy_pack_file(proxy, err);
    int pair[2];

    if (settings < 0)
        return settings;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_errno(err, "cannot start cordon-proxy");

    cleanup_close int theirs = pair[1];
    const int fds[1 + TUNNEL_DESCRIPTORS] = {STDERR_FILENO, theirs, settings, listener, lease};
    *channel = pair[0];
    return helper_start(HELPER_PROXY, fds, ARRAY_SIZE(fds), err);
}

static int update_watches(struct tunnels *tunnels, struct error *err)
{
    const bool running = tunnels->relay >= 0;
    int rc = loop_watch(tunnels->loop, &tunnels->listener, running ? 0 : EPOLLIN);

    rc = rc ?: loop_watch(tunnels->loop, &tunnels->channel, running ? EPOLLIN : 0);
    return rc < 0 ? error_code(err, rc, "cannot watch cordon-proxy") : 0;
}

static int start_relay(struct tunnels *tunnels, struct error *err)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start cordon-proxy");

    cleanup_close int theirs = ends[0];
    tunnels->lease = ends[1];
    tunnels->relay =
        launch(tunnels->proxy, tunnels->listener.fd, theirs, &tunnels->channel.fd, err);
    return tunnels->relay < 0 ? tunnels->relay : update_watches(tunnels, err);
}

/* Returns as helper_stop(). */
static int stop_relay(struct tunnels *tunnels)
{
    loop_watch(tunnels->loop, &tunnels->channel, 0);
    closep(&tunnels->channel.fd);
    closep(&tunnels->lease);
    return helper_stop(&tunnels->relay);
}

bool tunnels_proxy_is_at(const struct tunnels *tunnels, const struct address *address)
{
    for (size_t i = 0; i < tunnels->proxy_address_count; i++)
        if (address_equal(&tunnels->proxy_addresses[i], address))
            return true;
    return false;
}

static int note_proxy(struct tunnels *tunnels, const struct address *address, struct error *err)
{
    if (tunnels->proxy_address_count == PROXY_ADDRESSES_MAX ||
        tunnels_proxy_is_at(tunnels, address))
        return 0;
    tunnels->proxy_addresses[tunnels->proxy_address_count++] = *address;
    return tunnels->hooks.proxy_at(tunnels->hooks.context, address, err);
}

static int answer(struct tunnels *tunnels, const struct tunnel_report *report)
{
    const struct tunnel_hooks *hooks = &tunnels->hooks;
    struct tunnel_ruling ruling = {.port = report->port};
    char spare[INET6_ADDRSTRLEN];

    snprintf(ruling.host, sizeof(ruling.host), "%s",
             hooks->host_of(hooks->context, &report->address, report->port, spare) ?: "");
    tunnels->ends[report->client_port] = (struct tunnel_end){report->address, report->port};
    return send(tunnels->channel.fd, &ruling, sizeof(ruling), MSG_DONTWAIT | MSG_NOSIGNAL) < 0;
}

/* Returns 1 if the relay has gone or broken the protocol. */
static int take_report(struct tunnels *tunnels, struct error *err)
{
    struct tunnel_report report;
    struct error cause;

    if (recv(tunnels->channel.fd, &report, sizeof(report), MSG_DONTWAIT | MSG_TRUNC) !=
        sizeof(report))
        return 1;
    switch (report.kind) {
    case TUNNEL_PROXY_AT:
        return note_proxy(tunnels, &report.address, err);
    case TUNNEL_READY:
        tunnels->ready = true;
        return 0;
    case TUNNEL_ASK:
        return answer(tunnels, &report);
    case TUNNEL_FAILED:
        proxy_explain(tunnels->proxy, report.failure, &cause);
        return tunnels->hooks.failed(tunnels->hooks.context, &report.address, report.port,
                                     cause.text, err);
    default:
        return 1;
    }
}

/* The same, but it waits for one. Returns 1 at the deadline too. */
static int await_report(struct tunnels *tunnels, uint64_t deadline, struct error *err)
{
    struct pollfd channel = {.fd = tunnels->channel.fd, .events = POLLIN};
    const uint64_t now = clock_boot();

    if (now >= deadline ||
        TEMP_FAILURE_RETRY(poll(&channel, 1, (int)((deadline - now) / NS_PER_MS))) <= 0)
        return 1;
    return take_report(tunnels, err);
}

static int on_connection(void *tunnels, uint32_t events, struct error *err)
{
    (void)events;
    return start_relay(tunnels, err);
}

static int on_report(void *context, uint32_t events, struct error *err)
{
    struct tunnels *tunnels = context;
    const int rc = take_report(tunnels, err);

    (void)events;
    if (rc <= 0)
        return rc;

    const int status = stop_relay(tunnels);
    if (tunnels->restarts++ < RESTARTS_MAX)
        return update_watches(tunnels, err);
    return error_set(err, ECHILD, "cordon-proxy stopped %u times; the last cause: %s",
                     tunnels->restarts, helper_describe_end(status));
}

int tunnels_open(const struct proxy *proxy, int listener, struct loop *loop,
                 const struct tunnel_hooks *hooks, struct tunnels **out, struct error *err)
{
    cleanup(tunnels_freep) struct tunnels *tunnels = calloc(1, sizeof(*tunnels));
    cleanup(proxy_wipe) struct buffer packed = {0};
    struct sockaddr_in name = {0};

    if (!tunnels) {
        close(listener);
        return error_memory(err);
    }
    tunnels->proxy = proxy;
    tunnels->loop = loop;
    tunnels->hooks = *hooks;
    tunnels->listener = (struct watch){on_connection, tunnels, listener, 0};
    tunnels->channel = (struct watch){on_report, tunnels, -1, 0};
    tunnels->relay = tunnels->lease = -1;
    if (getsockname(listener, (struct sockaddr *)&name, &(socklen_t){sizeof(name)}) < 0)
        return error_errno(err, "cannot find the socket of cordon-proxy");
    tunnels->port = ntohs(name.sin_port);

    /* A password that cannot be read stops the start, and not the first connection. */
    const int rc = proxy_pack(proxy, &packed, err) ?: update_watches(tunnels, err);
    if (rc == 0)
        *out = take_pointer(&tunnels);
    return rc;
}

int tunnels_locate_proxy(struct tunnels *tunnels, struct error *err)
{
    const uint64_t deadline = clock_boot() + LOCATE_SECONDS * NS_PER_SECOND;
    int rc = tunnels->relay < 0 ? start_relay(tunnels, err) : 0;

    while (rc == 0 && !tunnels->ready)
        rc = await_report(tunnels, deadline, err);
    if (rc <= 0)
        return rc;
    return error_set(err, ECHILD, "cordon-proxy did not start: %s",
                     helper_describe_end(stop_relay(tunnels)));
}

uint16_t tunnels_port(const struct tunnels *tunnels)
{
    return tunnels->port;
}

void tunnels_find_destination(const struct tunnels *tunnels, uint16_t client_port,
                              struct address *address, uint16_t *port)
{
    if (!tunnels || *port != tunnels->port || !address_is_loopback(address) ||
        !tunnels->ends[client_port].port)
        return;
    *address = tunnels->ends[client_port].address;
    *port = tunnels->ends[client_port].port;
}

int tunnels_finish(struct tunnels *tunnels, struct error *err)
{
    const uint64_t deadline = clock_boot() + FINISH_SECONDS * NS_PER_SECOND;
    int rc = 0;

    if (!tunnels)
        return 0;
    if (tunnels->relay < 0 &&
        poll(&(struct pollfd){.fd = tunnels->listener.fd, .events = POLLIN}, 1, 0) > 0)
        rc = start_relay(tunnels, err);
    closep(&tunnels->lease);
    while (rc == 0 && tunnels->relay >= 0)
        rc = await_report(tunnels, deadline, err);
    stop_relay(tunnels);
    return rc < 0 ? rc : 0;
}

void tunnels_freep(struct tunnels **tunnels)
{
    cleanup_free struct tunnels *self = take_pointer(tunnels);

    if (!self)
        return;
    stop_relay(self);
    loop_watch(self->loop, &self->listener, 0);
    closep(&self->listener.fd);
}

int tunnels_try(const struct proxy *proxy, const char *host, uint16_t port,
                struct proxy_failure *failure, struct error *err)
{
    cleanup_close int channel = -1;
    struct tunnel_ruling ruling = {.port = port};
    struct tunnel_report report;
    int relay = launch(proxy, -1, -1, &channel, err);

    if (relay < 0)
        return relay;
    snprintf(ruling.host, sizeof(ruling.host), "%s", host);

    const bool heard = send(channel, &ruling, sizeof(ruling), MSG_NOSIGNAL) > 0 &&
                       recv(channel, &report, sizeof(report), 0) == sizeof(report);
    const int status = helper_stop(&relay);
    if (!heard)
        return error_set(err, ECHILD, "cordon-proxy did not start: %s",
                         helper_describe_end(status));
    *failure = report.failure;
    return report.kind != TUNNEL_WORKED;
}
