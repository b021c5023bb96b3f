#include "broker/broker.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/fd_passing.h"
#include "broker/authority.h"
#include "broker/launch.h"
#include "broker/refusal.h"
#include "policy/brokered.h"
#include "policy/match.h"
#include "policy/range.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>

/* What a route of the plan stands for. */
struct brokered {
    const char *credential; /* NULL for a network rule */
    const char *host;
    uint16_t port;
    struct requests requests; /* the policy's own */
    char stand_in[BROKER_STAND_IN_SIZE];
    bool has_key;
    int key; /* kept until the process starts; else -1 */
};

struct broker {
    const struct policy *policy;
    struct loop *loop;
    struct broker_hooks hooks;
    struct authority authority;
    struct plan plan;
    struct buffer private_roots;
    struct watch listener; /* until the process starts */
    struct launch launch;
    struct watch reports;
    struct brokered *routes;
    size_t route_count;
    uint32_t route_of[POLICY_CREDENTIALS_MAX];
    /* One for each slot, once the process has started. A request that went out is on the record
     * even if the session ends before the response. */
    struct message_report *unanswered;
};

static bool is_index(int32_t index, size_t count)
{
    return index == MESSAGE_NONE || (index >= 0 && (size_t)index < count);
}

static bool accept_report(const struct broker *broker, struct message_report *report)
{
    if (report->kind > MESSAGE_DONE || report->refusal >= REFUSAL_COUNT ||
        !is_index(report->slot, MESSAGE_CONNECTIONS_MAX) ||
        !is_index(report->route, broker->route_count) ||
        !is_index(report->denial, broker->policy->net_count))
        return false;
    report->method[sizeof(report->method) - 1] = '\0';
    report->host[sizeof(report->host) - 1] = '\0';
    report->path[sizeof(report->path) - 1] = '\0';
    if (report->route == MESSAGE_NONE)
        return report->kind == MESSAGE_DONE && report->request == MESSAGE_NONE;
    return is_index(report->request, broker->routes[report->route].requests.count) &&
           (report->kind == MESSAGE_DONE || report->slot != MESSAGE_NONE);
}

static bool may_pass_unlisted(const struct policy *policy, const struct brokered *route)
{
    return !route->credential &&
           (policy->audit || brokered_lifted_by(policy, route->host, route->port));
}

/* Says why a request went on that no rule of its route lists. */
static void describe_unlisted(const struct policy *policy, struct broker_event *event)
{
    const struct net_rule *plain = brokered_lifted_by(policy, event->host, event->port);

    event->rule = plain ? plain->text : NULL;
    event->unenforced = !plain && policy->audit;
    if (event->unenforced)
        event->refusal = REFUSAL_UNDECLARED;
}

static int record(struct broker *broker, const struct message_report *report, struct error *err)
{
    struct broker_event event = {
        .refusal = report->refusal,
        .host = report->host[0] ? report->host : NULL,
        .method = report->method[0] ? report->method : NULL,
        .path = report->path,
        .status = report->status,
    };

    if (report->route != MESSAGE_NONE) {
        const struct brokered *route = &broker->routes[report->route];

        event.credential = route->credential;
        event.host = route->host;
        event.port = route->port;
        if (report->request != MESSAGE_NONE)
            event.rule = route->requests.items[report->request].text;
        else if (!refusal_is_denial(report->refusal))
            describe_unlisted(broker->policy, &event);
    }
    if (report->refusal == REFUSAL_DENY_RULE && report->denial != MESSAGE_NONE)
        event.rule = broker->policy->net[report->denial].text;
    if (report->slot != MESSAGE_NONE)
        broker->unanswered[report->slot].kind = MESSAGE_DONE;
    return broker->hooks.report(broker->hooks.context, &event, err);
}

/* As for a declared name: a deny of the name or the address wins, and DNS opens no local address
 * that the policy does not open by number. */
static int judge(const struct broker *broker, const struct message_report *report,
                 struct message_ruling *out, struct error *err)
{
    const struct policy *policy = broker->policy;
    const struct brokered *to = &broker->routes[report->route];
    const struct verdict name = match_name(policy, to->host, IPPROTO_TCP, to->port);
    const struct verdict address = match_address(policy, &report->address, IPPROTO_TCP, to->port);
    const struct net_rule *denial = !name.allowed      ? name.rule
                                    : !address.allowed ? address.rule
                                                       : NULL;
    const int own = broker->hooks.is_own(broker->hooks.context, &report->address, err);

    if (denial) {
        out->refusal = REFUSAL_DENY_RULE;
        out->denial = (int32_t)(denial - policy->net);
        snprintf(out->rule, sizeof(out->rule), "%s", denial->text);
    } else if (!address.allowed && (own || range_of(&report->address) == RANGE_LOCAL)) {
        out->refusal = REFUSAL_LOCAL;
    } else if (report->kind != MESSAGE_ASK && to->credential && !to->has_key) {
        out->refusal = REFUSAL_EXPIRED;
    }
    return own < 0 ? own : 0;
}

/* Answers a question about the container's network. Returns 1 if the broker takes no answer. */
static int show_network(const struct broker *broker, const struct message_report *report)
{
    const struct broker_hooks *hooks = &broker->hooks;
    const int to = broker->launch.reports;
    struct message_names names = {0};

    if (poll(&(struct pollfd){to, POLLOUT, 0}, 1, 0) != 1)
        return 1;
    if (report->kind == MESSAGE_NAMES) {
        hooks->names(hooks->context, broker->routes[report->route].host, &names);
        return fds_send(to, &names, sizeof(names), NULL, 0) < 0;
    }

    cleanup_close int fd =
        hooks->socket(hooks->context, report->kind == MESSAGE_SOCKET_V4 ? AF_INET : AF_INET6,
                      (int)report->status);
    return fds_send(to, &fd, sizeof(fd), &fd, 1) < 0;
}

/* Returns 1 if the broker has gone or broken the protocol. */
static int take_report(struct broker *broker, struct error *err)
{
    const int fd = broker->launch.reports;
    struct message_report report;
    struct message_ruling ruling = {.denial = MESSAGE_NONE};
    const ssize_t size = recv(fd, &report, sizeof(report), MSG_DONTWAIT | MSG_TRUNC);

    /*
     * If the broker died with a ruling unread, ECONNRESET comes once, and its reports can still be
     * read.
     */
    if (size < 0 && (errno == ECONNRESET || (errno == EAGAIN && broker->launch.lifeline >= 0)))
        return 0;
    if (size != sizeof(report) || !accept_report(broker, &report))
        return 1;
    if (report.kind == MESSAGE_DONE)
        return record(broker, &report, err);
    if (broker->launch.lifeline < 0)
        return 0;
    if (report.kind >= MESSAGE_NAMES)
        return show_network(broker, &report);
    if (report.request == MESSAGE_NONE &&
        !may_pass_unlisted(broker->policy, &broker->routes[report.route]))
        ruling.refusal = REFUSAL_UNDECLARED;

    const bool settled = ruling.refusal || report.kind == MESSAGE_UNLISTED;
    const int rc = settled ? 0 : judge(broker, &report, &ruling, err);
    if (rc < 0)
        return rc;
    if (report.kind == MESSAGE_SENDING && !ruling.refusal)
        broker->unanswered[report.slot] = report;
    return send(fd, &ruling, sizeof(ruling), MSG_DONTWAIT | MSG_NOSIGNAL) < 0;
}

static int on_report(void *context, uint32_t events, struct error *err)
{
    struct broker *broker = context;
    const int rc = take_report(broker, err);

    (void)events;
    if (rc <= 0)
        return rc;
    return error_set(err, ECHILD, "the session's broker stopped: %s", launch_stop(&broker->launch));
}

int broker_make_stand_in(char out[BROKER_STAND_IN_SIZE], struct error *err)
{
    uint64_t random[2];

    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return error_errno(err, "cannot make a stand-in");
    snprintf(out, BROKER_STAND_IN_SIZE, "cordon-stand-in-%016" PRIx64 "%016" PRIx64, random[0],
             random[1]);
    return 0;
}

static int choose_stand_in(const struct strings *chosen, const char *name,
                           char out[BROKER_STAND_IN_SIZE], struct error *err)
{
    const char *given = chosen ? strings_value(chosen, name) : NULL;

    if (!given)
        return broker_make_stand_in(out, err);
    if (strlen(given) != BROKER_STAND_IN_SIZE - 1)
        return error_set(err, EINVAL, "the stand-in for %s is not one that cordon made", name);
    memcpy(out, given, BROKER_STAND_IN_SIZE);
    return 0;
}

/* Returns the new route, or NULL without memory. */
static struct brokered *add_route(struct broker *broker, struct route wanted,
                                  const struct requests *requests)
{
    struct plan *plan = &broker->plan;
    struct strings *names = &broker->authority.terms.names;
    struct route *route = array_push(&plan->routes, &plan->route_count, sizeof(*route));
    struct brokered *brokered = &broker->routes[broker->route_count++];

    *brokered = (struct brokered){wanted.name, wanted.host, wanted.port, *requests, .key = -1};
    if (!route || (!strings_contain(names, wanted.host) && strings_add(names, wanted.host) < 0))
        return NULL;
    *route = wanted;
    route->stand_in = route_has_key(route) ? brokered->stand_in : NULL;
    for (size_t i = 0; i < requests->count; i++)
        if (strings_add(&route->requests, requests->items[i].text) < 0)
            return NULL;
    return brokered;
}

static int add_credential(struct broker *broker, uint32_t index, const struct strings *stand_ins,
                          struct error *err)
{
    const struct credential_spec *spec = &broker->policy->credentials[index];
    const struct broker_spec *to = &spec->broker;
    const struct route route = {spec->name, to->host,       to->port, to->header,
                                to->prefix, to->basic_user, NULL,     {0}};

    broker->route_of[index] = (uint32_t)broker->route_count;

    struct brokered *added = add_route(broker, route, &to->requests);
    return added ? choose_stand_in(stand_ins, spec->name, added->stand_in, err) : error_memory(err);
}

static int add_routes(struct broker *broker, const struct strings *stand_ins, struct error *err)
{
    const struct policy *policy = broker->policy;
    struct brokered_hosts hosts;
    int rc = 0;

    brokered_list(policy, &hosts);
    broker->routes = calloc(policy->credential_count + hosts.count, sizeof(*broker->routes));
    if (!broker->routes)
        return error_memory(err);
    for (uint32_t i = 0; rc == 0 && i < policy->credential_count; i++)
        if (policy->credentials[i].broker.host)
            rc = add_credential(broker, i, stand_ins, err);
    for (size_t i = 0; rc == 0 && i < hosts.count; i++) {
        const struct route route = {.host = hosts.items[i].name, .port = hosts.items[i].port};
        const struct requests *requests = brokered_requests(policy, route.host, route.port);

        if (requests->count > 0 && !add_route(broker, route, requests))
            rc = error_memory(err);
    }
    return rc;
}

int broker_open(const struct broker_session *session, struct loop *loop,
                const struct broker_hooks *hooks, struct broker **out, struct error *err)
{
    cleanup(broker_freep) struct broker *broker = malloc(sizeof(*broker));
    const uint64_t seconds = session->time_limit ? session->time_limit / NS_PER_SECOND + 1 : 0;

    if (!broker)
        return error_memory(err);
    *broker = (struct broker){.policy = session->policy,
                              .loop = loop,
                              .hooks = *hooks,
                              .authority.terms.session = session->id,
                              .listener.fd = -1,
                              .launch = LAUNCH_NONE};
    buffer_puts(&broker->private_roots, session->private_roots);

    broker->launch.proxy = fcntl(session->proxy, F_DUPFD_CLOEXEC, 0);
    if (broker->launch.proxy < 0)
        return error_errno(err, "cannot keep the proxy's settings for the broker");

    int rc = broker->private_roots.failed ? error_memory(err) : 0;
    rc = rc ?: add_routes(broker, session->stand_ins, err);
    rc = rc
             ?: authority_open(&broker->authority, seconds,
                               session->identity ? *session->identity : -1, err);
    if (rc == 0)
        *out = take_pointer(&broker);
    return rc;
}

static int send_key(struct broker *broker, uint32_t route, int fd, struct error *err)
{
    struct message_key key = {route};
    union message_rights rights = {
        .header = {.cmsg_len = CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS}};
    const struct msghdr message = {.msg_iov = &(struct iovec){&key, sizeof(key)},
                                   .msg_iovlen = 1,
                                   .msg_control = &rights,
                                   .msg_controllen = fd < 0 ? 0 : sizeof(rights)};

    memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
    if (TEMP_FAILURE_RETRY(sendmsg(broker->launch.keys, &message, MSG_NOSIGNAL)) < 0)
        return error_errno(err, "cannot pass a key to the broker");
    return 0;
}

static void stop_listening(struct broker *broker)
{
    loop_watch(broker->loop, &broker->listener, 0);
    closep(&broker->listener.fd);
}

static int start_process(struct broker *broker, struct error *err)
{
    int rc = authority_issue(&broker->authority, err);

    broker->plan.certificate = broker->authority.certificate.data;
    broker->plan.key = broker->authority.key.data;
    rc = rc ?: launch_open(&broker->launch, err);
    /* The keys go first, since the first request is waiting already. */
    for (uint32_t i = 0; rc == 0 && i < broker->route_count; i++) {
        cleanup_close int key = take_fd(&broker->routes[i].key);

        rc = key < 0 ? 0 : send_key(broker, i, key, err);
    }
    return rc
               ?: launch_start(&broker->launch, &broker->plan, &broker->private_roots,
                               broker->listener.fd, err);
}

static int on_first_connection(void *context, uint32_t events, struct error *err)
{
    struct broker *broker = context;

    (void)events;
    broker->unanswered = calloc(MESSAGE_CONNECTIONS_MAX, sizeof(*broker->unanswered));

    int rc = broker->unanswered ? start_process(broker, err) : error_memory(err);
    stop_listening(broker);
    if (rc < 0) {
        launch_close(&broker->launch);
        return rc;
    }
    broker->reports = (struct watch){on_report, broker, broker->launch.reports, 0};
    rc = loop_watch(broker->loop, &broker->reports, EPOLLIN);
    return rc < 0 ? error_code(err, rc, "cannot watch the broker") : 0;
}

int broker_listen(struct broker *broker, int listener, struct error *err)
{
    broker->listener = (struct watch){on_first_connection, broker, listener, 0};

    const int rc = loop_watch(broker->loop, &broker->listener, EPOLLIN);
    return rc < 0 ? error_code(err, rc, "cannot watch the broker's socket") : 0;
}

void broker_add_trusted(const struct broker *broker, struct buffer *out)
{
    buffer_puts(out, buffer_text(&broker->private_roots));
    buffer_puts(out, broker->authority.root.data);
}

const char *broker_stand_in(const struct broker *broker, uint32_t credential)
{
    return broker->routes[broker->route_of[credential]].stand_in;
}

int broker_give_key(struct broker *broker, uint32_t credential, int fd, struct error *err)
{
    struct brokered *route = &broker->routes[broker->route_of[credential]];

    route->has_key = fd >= 0;
    if (broker->launch.keys >= 0)
        return send_key(broker, broker->route_of[credential], fd, err);
    closep(&route->key);
    if (fd >= 0 && (route->key = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return error_errno(err, "cannot keep a key for the broker");
    return 0;
}

bool broker_has_key(const struct broker *broker, uint32_t credential)
{
    return broker->routes[broker->route_of[credential]].has_key;
}

int broker_finish(struct broker *broker, struct error *err)
{
    int rc = 0;

    stop_listening(broker);
    if (broker->launch.reports < 0)
        return 0;
    launch_stop(&broker->launch);
    while (rc == 0)
        rc = take_report(broker, err);
    for (size_t i = 0; rc >= 0 && i < MESSAGE_CONNECTIONS_MAX; i++)
        if (broker->unanswered[i].kind == MESSAGE_SENDING)
            rc = record(broker, &broker->unanswered[i], err);
    return rc < 0 ? rc : 0;
}

void broker_freep(struct broker **broker)
{
    cleanup_free struct broker *self = take_pointer(broker);

    if (!self)
        return;
    loop_watch(self->loop, &self->reports, 0);
    stop_listening(self);
    launch_close(&self->launch);
    for (size_t i = 0; i < self->route_count; i++)
        closep(&self->routes[i].key);
    free(self->routes);
    free(self->unanswered);
    buffer_free(&self->private_roots);
    plan_free(&self->plan);
    authority_free(&self->authority);
}
