/* The listening sockets and the child's life. The supervisor never reads the sockets: while
 * there is no child it only waits for one to become readable, and the query stays queued. */
#include "resolver/resolver.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "protocol/helpers.h"
#include "resolver/backlog.h"
#include "resolver/brief.h"
#include "resolver/echo.h"
#include "resolver/judge.h"

#include <poll.h>
#include <resolv.h>
#include <string.h>
#include <sys/wait.h>

enum {
    MAX_RESTARTS = 5,
    DATAGRAM_QUEUE_BYTES = 512 * 1024, /* a burst of about a thousand queries */
};

struct resolver {
    struct loop *loop;
    struct resolver_hooks hooks;
    struct resolver_ports ports;
    struct watch listeners[LISTENER_COUNT];
    struct watch channel; /* its fd is -1 while there is no child */
    struct echoes echoes;
    struct timer echoes_due;
    int child;   /* its lifeline, or -1 */
    int backlog; /* or -1 */
    unsigned restarts;
    struct judge judge; /* on the host, its tables are made at the first query */
};

/* Returns the port, or a negative errno. */
static int listen_on(const struct resolver *resolver, const struct address *address, int type,
                     int *out)
{
    const struct site *site = resolver->judge.view.site;
    union socket_name name = {.v6.sin6_family = AF_INET6};
    socklen_t size = sizeof(name);

    if (address_is_v4(address)) {
        name.v4.sin_family = AF_INET;
        memcpy(&name.v4.sin_addr, &address->bytes[ADDRESS_V4_PREFIX / 8], sizeof(name.v4.sin_addr));
    } else {
        memcpy(&name.v6.sin6_addr, address->bytes, sizeof(name.v6.sin6_addr));
    }

    cleanup_close int fd = site_socket(site, name.any.sa_family, type | SOCK_NONBLOCK, 0);
    const int rc = fd >= 0 && resolver->hooks.guard ? resolver->hooks.guard(fd, type) : 0;
    if (fd < 0 || rc < 0)
        return rc ?: fd;
    /* An engine may bring a container's loopback up later. */
    if (site && address_is_v4(address))
        setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int));
    if (bind(fd, &name.any, size) < 0 || getsockname(fd, &name.any, &size) < 0 ||
        (type == SOCK_STREAM && listen(fd, TRANSPORT_MAX_STREAMS * 4) < 0))
        return -errno;
    if (type == SOCK_DGRAM)
        setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){DATAGRAM_QUEUE_BYTES}, sizeof(int));
    *out = take_fd(&fd);
    return ntohs(address_is_v4(address) ? name.v4.sin_port : name.v6.sin6_port);
}

static int open_listeners(struct resolver *resolver, const struct address *address,
                          struct error *err)
{
    static const struct address loopback6 = {{[15] = 1}};
    struct watch *listeners = resolver->listeners;
    const int udp = listen_on(resolver, address, SOCK_DGRAM, &listeners[LISTENER_UDP].fd);
    const int tcp = listen_on(resolver, address, SOCK_STREAM, &listeners[LISTENER_TCP].fd);
    int udp6 = listen_on(resolver, &loopback6, SOCK_DGRAM, &listeners[LISTENER_UDP6].fd);

    if (udp6 == -EAFNOSUPPORT || udp6 == -EADDRNOTAVAIL)
        udp6 = 0;

    const int rc = udp < 0 ? udp : tcp < 0 ? tcp : udp6;
    if (rc < 0)
        return error_code(err, rc, "the session's resolver cannot listen on loopback");
    resolver->ports = (struct resolver_ports){(uint16_t)udp, (uint16_t)tcp, (uint16_t)udp6};
    return 0;
}

/* Watches the listeners while there is no child, and the channel while there is one. */
static int update_watches(struct resolver *resolver, struct error *err)
{
    const bool running = resolver->child >= 0;
    int rc = running ? loop_watch(resolver->loop, &resolver->channel, EPOLLIN) : 0;

    for (size_t i = 0; rc == 0 && i < LISTENER_COUNT; i++)
        if (resolver->listeners[i].fd >= 0)
            rc = loop_watch(resolver->loop, &resolver->listeners[i], running ? 0 : EPOLLIN);
    return rc < 0 ? error_code(err, rc, "cannot watch the resolver's sockets") : 0;
}

static int make_tables(struct resolver *resolver, struct error *err)
{
    struct judge *judge = &resolver->judge;
    struct view *view = &judge->view;
    const int rc = view->site ? 0 : search_read(_PATH_RESCONF, &view->search, err);

    if (rc < 0)
        return rc;
    judge->guesses = guesses_new(&view->search.domains, resolver->loop, &resolver->hooks);
    if (!judge->guesses)
        return error_memory(err);
    return address_table_new(judge->policy, view->site, &resolver->hooks, &judge->addresses, err);
}

static int start_child(struct resolver *resolver, struct error *err)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_errno(err, "cannot start the session's resolver");

    cleanup_close int ours = pair[0];
    cleanup_close int theirs = pair[1];
    cleanup_close int echoes = echoes_open(&resolver->echoes);
    if (echoes < 0)
        return error_code(err, echoes, "cannot start the session's resolver");

    const struct judge *judge = &resolver->judge;
    struct brief brief = {judge->policy,
                          &judge->view,
                          judge->broker,
                          {0},
                          echoes,
                          resolver->backlog,
                          resolver->hooks.proxy != NULL};
    for (size_t i = 0; i < LISTENER_COUNT; i++)
        brief.listeners[i] = judge->silent ? -1 : resolver->listeners[i].fd;

    const int child = brief_send(ours, &brief, err)
                          ?: helper_start(HELPER_RESOLVER, (int[]){STDERR_FILENO, theirs}, 2, err);
    if (child < 0)
        return child;
    resolver->child = child;
    resolver->channel.fd = take_fd(&ours);
    return 0;
}

static int on_first_query(void *context, uint32_t events, struct error *err)
{
    struct resolver *resolver = context;
    int rc = start_child(resolver, err);

    (void)events;
    if (rc == 0 && !resolver->judge.addresses)
        rc = make_tables(resolver, err);
    return rc < 0 ? rc : update_watches(resolver, err);
}

static void close_channel(struct resolver *resolver)
{
    loop_watch(resolver->loop, &resolver->channel, 0);
    closep(&resolver->channel.fd);
    loop_schedule(resolver->loop, &resolver->echoes_due, 0);
    echoes_close(&resolver->echoes);
}

static int report_echoes(void *context, struct error *err)
{
    struct resolver *resolver = context;

    for (;;) {
        cleanup_free struct finding *finding = NULL;
        const unsigned count = echoes_take(&resolver->echoes, &finding);
        const int rc = count ? judge_report(&resolver->judge, finding, count, err) : 0;

        if (rc < 0 || !count)
            return rc;
    }
}

/* The child relies on every echo slot being closed before it gets a ruling. */
static int take_claim(struct resolver *resolver, struct finding *finding, struct ruling *ruling,
                      struct error *err)
{
    const struct claim *claim = &finding->claim;
    int rc = claim->flags & CLAIM_NO_RULING ? 0 : report_echoes(resolver, err);

    if (rc >= 0)
        rc = judge_rule(&resolver->judge, finding, ruling, err);
    if (rc < 0 || !claim->slot)
        return rc;
    if (!resolver->echoes_due.deadline)
        loop_schedule(resolver->loop, &resolver->echoes_due,
                      clock_boot() + ECHO_HOLD_MS * NS_PER_MS);
    finding->asker.pid = 0; /* an echo may be any process's */
    return echoes_hold(&resolver->echoes, finding) < 0 ? error_memory(err) : 0;
}

/* Handles all that an honest child can have queued, and no more, so that the supervisor's other
 * work gets its turn. Returns 1 if the child has gone or broken the protocol. */
static int read_claims(struct resolver *resolver, struct error *err)
{
    const int fd = resolver->channel.fd;
    struct finding finding;
    struct claim *claim = &finding.claim;
    struct ruling ruling;

    for (int i = 0; fd >= 0 && i <= CLAIM_MAX_UNREAD; i++) {
        const ssize_t size = recv(fd, claim, sizeof(*claim), MSG_DONTWAIT | MSG_TRUNC);

        if (size < 0 && errno == EAGAIN)
            break;
        /*
         * If the child died with a ruling unread, ECONNRESET comes once, and its claims can still
         * be read.
         */
        if (size < 0 && errno == ECONNRESET)
            continue;
        if (size < 0 || !judge_accepts(claim, (size_t)size))
            return 1;

        const int rc = take_claim(resolver, &finding, &ruling, err);
        if (rc < 0)
            return rc;
        if (!(claim->flags & CLAIM_NO_RULING))
            return send(fd, &ruling, sizeof(ruling), MSG_DONTWAIT | MSG_NOSIGNAL) < 0;
    }
    return 0;
}

static int on_channel(void *context, uint32_t events, struct error *err)
{
    struct resolver *resolver = context;
    int rc = read_claims(resolver, err);

    (void)events;
    if (rc <= 0)
        return rc;

    const int status = helper_stop(&resolver->child);
    rc = report_echoes(resolver, err);
    close_channel(resolver);
    if (rc < 0)
        return rc;
    if (resolver->restarts++ < MAX_RESTARTS)
        return update_watches(resolver, err);
    return error_set(err, ECHILD, "the session's resolver stopped %u times; the last cause: %s",
                     resolver->restarts,
                     status > 0 && WIFEXITED(status) ? strerror(WEXITSTATUS(status))
                                                     : helper_describe_end(status));
}

static int move_inside(struct resolver *resolver, const struct site *site, int live,
                       struct error *err)
{
    const int rc = logbook_open(live, &resolver->judge.logbook);

    if (rc < 0)
        return error_code(err, rc, "cannot keep a list of the open addresses");
    return view_capture(site, live, &resolver->judge.view, err) ?: make_tables(resolver, err);
}

int resolver_open_inside(const struct policy *policy, const struct site *site, int live,
                         const struct address *address, struct loop *loop,
                         const struct resolver_hooks *hooks, struct resolver **out,
                         struct error *err)
{
    cleanup(resolver_freep) struct resolver *resolver = malloc(sizeof(*resolver));

    if (!resolver)
        return error_memory(err);
    *resolver = (struct resolver){
        .loop = loop,
        .hooks = *hooks,
        .child = -1,
        .backlog = hooks->hold ? backlog_create() : -1,
        .channel = {.ready = on_channel, .context = resolver, .fd = -1},
        .echoes_due = {.due = report_echoes, .context = resolver},
        .judge = {.policy = policy, .hooks = &resolver->hooks, .logbook = LOGBOOK_NONE},
    };
    for (size_t i = 0; i < LISTENER_COUNT; i++)
        resolver->listeners[i] =
            (struct watch){.ready = on_first_query, .context = resolver, .fd = -1};

    if (hooks->hold && resolver->backlog < 0)
        return error_code(err, resolver->backlog, "cannot make the resolver's backlog");

    int rc = site ? move_inside(resolver, site, live, err) : 0;
    rc = rc ?: open_listeners(resolver, address, err);
    rc = rc ?: update_watches(resolver, err);
    if (rc == 0)
        *out = take_pointer(&resolver);
    return rc;
}

int resolver_open(const struct policy *policy, const struct address *address, struct loop *loop,
                  const struct resolver_hooks *hooks, struct resolver **out, struct error *err)
{
    return resolver_open_inside(policy, NULL, -1, address, loop, hooks, out, err);
}

/* A name that has no answer in time opens nothing, which is no failure. */
static int ask_exact_names(struct resolver *resolver, struct error *err)
{
    const uint64_t deadline = clock_boot() + RESOLVER_PRIME_MS * NS_PER_MS;

    resolver->judge.silent = true;
    int rc = start_child(resolver, err);
    for (uint64_t now; rc == 0 && (now = clock_boot()) < deadline;) {
        poll(&(struct pollfd){.fd = resolver->channel.fd, .events = POLLIN}, 1,
             (int)((deadline - now) / NS_PER_MS) + 1);
        rc = read_claims(resolver, err);
    }
    helper_stop(&resolver->child);
    close_channel(resolver);
    resolver->judge.silent = false;
    return rc < 0 ? rc : 0;
}

int resolver_prime(struct resolver *resolver, bool ask, struct error *err)
{
    const int rc = judge_recall(&resolver->judge, err);

    return rc < 0 || !ask ? rc : ask_exact_names(resolver, err);
}

in_addr_t resolver_name_server(const struct resolver *resolver)
{
    const struct view *view = &resolver->judge.view;

    for (size_t i = 0; view->site && view->site->own_network && i < view->search.server_count;
         i++) {
        const struct address *server = &view->search.servers[i];
        in_addr_t v4;

        memcpy(&v4, &server->bytes[ADDRESS_V4_PREFIX / 8], sizeof(v4));
        if (address_is_v4(server) && address_is_loopback(server) && v4 != htonl(INADDR_LOOPBACK))
            return v4;
    }
    return 0;
}

const struct view *resolver_view(const struct resolver *resolver)
{
    return &resolver->judge.view;
}

void resolver_set_broker(struct resolver *resolver, const struct address *address)
{
    resolver->judge.broker = *address;
}

struct resolver_ports resolver_ports(const struct resolver *resolver)
{
    return resolver->ports;
}

const char *resolver_name_of(struct resolver *resolver, const struct address *address)
{
    return resolver->judge.addresses ? address_table_name_of(resolver->judge.addresses, address)
                                     : NULL;
}

/* Ends the child on purpose. The next query starts another, with the policy as it is then. */
static int retire_child(struct resolver *resolver, struct error *err)
{
    helper_stop(&resolver->child);

    int rc = read_claims(resolver, err);
    if (rc >= 0)
        rc = report_echoes(resolver, err);
    close_channel(resolver);
    return rc < 0 ? rc : update_watches(resolver, err);
}

int resolver_policy_changed(struct resolver *resolver, struct error *err)
{
    if (!resolver->judge.addresses)
        return 0;

    int rc = retire_child(resolver, err);
    if (rc >= 0)
        rc = address_table_review(resolver->judge.addresses, err);
    /* Queries may wait in the backlog. */
    return rc < 0 || resolver->backlog < 0 ? rc : on_first_query(resolver, 0, err);
}

int resolver_flush(struct resolver *resolver, struct error *err)
{
    if (!resolver->judge.addresses)
        return 0;

    const int rc = retire_child(resolver, err);
    return rc < 0 ? rc : guesses_flush(resolver->judge.guesses, err);
}

int resolver_take_file(struct resolver *resolver, int live, const char *path,
                       const struct buffer *text, struct error *err)
{
    if (view_has_copy(live, path, text))
        return 0;

    const int rc = resolver_flush(resolver, err);
    if (rc < 0 || view_change(&resolver->judge.view, live, path, text) < 0)
        return rc;
    return judge_recall(&resolver->judge, err);
}

void resolver_freep(struct resolver **resolver)
{
    cleanup_free struct resolver *self = take_pointer(resolver);

    if (!self)
        return;
    helper_stop(&self->child);
    close_channel(self);
    for (size_t i = 0; i < LISTENER_COUNT; i++) {
        loop_watch(self->loop, &self->listeners[i], 0);
        closep(&self->listeners[i].fd);
    }
    closep(&self->backlog);
    guesses_freep(&self->judge.guesses);
    address_table_freep(&self->judge.addresses);
    logbook_close(&self->judge.logbook);
    view_free(&self->judge.view);
}

int resolver_client_config(bool patient, struct buffer *out, struct error *err)
{
    cleanup(search_free) struct search_list search = {0};
    const int rc = search_read(_PATH_RESCONF, &search, err);

    if (rc < 0)
        return rc;
    search_format(&search, out);
    /* Each try takes 30 s in glibc, which allows no more; musl shares 60 s out among them. */
    buffer_puts(out, patient ? "options timeout:60 attempts:3\n" : "");
    return out->failed ? error_memory(err) : 0;
}
