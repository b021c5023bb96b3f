/* cordon-proxy: carries a session's TCP connections through the host's proxy, each in a thread. The
 * monitor starts it, without root, at the session's first connection. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/confinement.h"
#include "protocol/helpers.h"
#include "proxy/message.h"
#include "proxy/program/pump.h"

#include <cordon/session.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>

enum {
    CHANNEL = HELPER_FD + TUNNEL_CHANNEL,
    SETTINGS = HELPER_FD + TUNNEL_SETTINGS,
    LISTENER = HELPER_FD + TUNNEL_LISTENER,
    LEASE = HELPER_FD + TUNNEL_LEASE,
    STACK_BYTES = 256 << 10,
    PAUSE_US = 1000,
    LAST_CONNECT_MS = 2000, /* after the session's end, for tunnels that are not open yet */
};

struct tunnel {
    int client;
    struct tunnel_report report;
};

static struct proxy proxy;
static atomic_uint tunnel_count;
static atomic_uint open_count; /* of them, those that the proxy has accepted */

static void tell(struct tunnel_report report, enum tunnel_report_kind kind)
{
    report.kind = kind;
    if (send(CHANNEL, &report, sizeof(report), MSG_NOSIGNAL) < 0)
        _exit(EXIT_FAILURE);
}

static void hear(struct tunnel_ruling *ruling)
{
    if (recv(CHANNEL, ruling, sizeof(*ruling), 0) != sizeof(*ruling))
        _exit(EXIT_FAILURE);
}

/* So that the peer does not take a failure for the end of the data. */
static void reset_on_close(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}

/* Returns whether the tunnel ended well. */
static bool carry(struct tunnel *tunnel)
{
    static pthread_mutex_t asking = PTHREAD_MUTEX_INITIALIZER;
    struct tunnel_ruling ruling;

    pthread_mutex_lock(&asking);
    tell(tunnel->report, TUNNEL_ASK);
    hear(&ruling);
    pthread_mutex_unlock(&asking);
    if (!ruling.host[0])
        return false;

    cleanup_close int server =
        proxy_connect(&proxy, ruling.host, ruling.port, &tunnel->report.failure);
    if (server < 0) {
        tell(tunnel->report, TUNNEL_FAILED);
        return false;
    }
    open_count++;

    const int rc = pump_run(tunnel->client, server, LEASE);
    if (rc < 0)
        reset_on_close(server);
    open_count--;
    return rc == 0;
}

static void *serve(void *context)
{
    cleanup_free struct tunnel *tunnel = context;

    if (!carry(tunnel))
        reset_on_close(tunnel->client);
    close(tunnel->client);
    tunnel_count--;
    return NULL;
}

/* Returns 0 or an errno. */
static int start_thread(int client, const struct tunnel_report *report)
{
    struct tunnel *tunnel = tunnel_count < TUNNELS_MAX ? malloc(sizeof(*tunnel)) : NULL;
    pthread_attr_t attributes;
    pthread_t thread;

    if (!tunnel)
        return EMFILE;
    *tunnel = (struct tunnel){client, *report};
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    tunnel_count++;

    const int code = pthread_create(&thread, &attributes, serve, tunnel);
    pthread_attr_destroy(&attributes);
    if (code != 0) {
        tunnel_count--;
        free(tunnel);
    }
    return code;
}

/* Returns false if no connection could be accepted. */
static bool accept_one(void)
{
    struct sockaddr_in peer = {0};
    struct relay_destination to;
    cleanup_close int client =
        accept4(LISTENER, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}, SOCK_CLOEXEC);

    if (client < 0)
        return false;
    if (getsockopt(client, IPPROTO_TCP, RELAY_OPTION, &to, &(socklen_t){sizeof(to)}) == 0) {
        struct tunnel_report report = {.port = ntohs(to.port), .client_port = ntohs(peer.sin_port)};

        memcpy(&report.address, &to.address, sizeof(report.address));
        report.failure =
            (struct proxy_failure){PROXY_NO_ROOM, (uint32_t)start_thread(client, &report)};
        if (report.failure.code == 0)
            return take_fd(&client) >= 0;
        tell(report, TUNNEL_FAILED);
    }
    reset_on_close(client);
    return true;
}

static void tell_address(const struct address *address)
{
    tell((struct tunnel_report){.address = *address}, TUNNEL_PROXY_AT);
}

static void relay(void)
{
    struct pollfd ready[] = {{.fd = LISTENER, .events = POLLIN}, {.fd = LEASE}};

    proxy_each_address(&proxy, tell_address);
    tell((struct tunnel_report){0}, TUNNEL_READY);
    while (!ready[1].revents)
        if (poll(ready, ARRAY_SIZE(ready), -1) > 0 && ready[0].revents && !accept_one())
            usleep(PAUSE_US);

    /* A client may write and exit at once, and counts on the kernel to deliver. */
    const uint64_t deadline = clock_boot() + LAST_CONNECT_MS * NS_PER_MS;
    while (accept_one())
        continue;
    while (open_count > 0 || (tunnel_count > 0 && clock_boot() < deadline))
        usleep(PAUSE_US);
}

static void try_one(void)
{
    struct tunnel_report report = {0};
    struct tunnel_ruling ruling;

    hear(&ruling);

    cleanup_close int server = proxy_connect(&proxy, ruling.host, ruling.port, &report.failure);
    tell(report, server < 0 ? TUNNEL_FAILED : TUNNEL_WORKED);
}

int main(void)
{
    const bool trial = fcntl(LISTENER, F_GETFD) < 0;
    struct rlimit files;
    struct error err;

    if (helper_settle("cordon-proxy") < 0) {
        fputs("cordon-proxy is a part of cordon, which starts it for a session\n", stderr);
        return 2;
    }
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (confine_process(CONFINE_PROXY, &err) < 0 || proxy_unpack_file(SETTINGS, &proxy, &err) < 0)
        return EXIT_FAILURE;
    close(SETTINGS);
    if (trial)
        try_one();
    else
        relay();
    /* Not exit(): threads may still run. */
    _exit(EXIT_SUCCESS);
}
