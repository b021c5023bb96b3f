/* A declared name is answered from the cache, the hosts file or upstream, in that order. Root hears
 * of every lookup before the client does. The child waits for root's ruling, which also slows a
 * flood to the pace of the record, except for a cached answer whose addresses are all still open.
 */
#include "resolver/server.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "resolver/cache.h"
#include "resolver/claim.h"
#include "resolver/hosts.h"
#include "resolver/upstream.h"

#include <netdb.h>
#include <string.h>
#include <sys/queue.h>

enum {
    MAX_WAITERS = 512
};

struct waiter {
    TAILQ_ENTRY(waiter) link;
    struct query query;
    struct sender sender;
};

struct server {
    const struct policy *policy;
    const struct address *broker;
    int channel;
    int failure;
    uint64_t era; /* root's count of evictions, plus 1: a cache stamp of 0 is of no era */
    unsigned unread_claims;
    struct transport *transport;
    struct upstream *upstream;
    TAILQ_HEAD(, waiter) waiters;
    size_t waiter_count;
    struct cache cache;
};

static int send_claim(const struct server *server, const struct query *query,
                      const struct answer *answer, bool wait)
{
    struct claim claim;

    claim.flags = (uint16_t)((answer->head.rcode == ns_r_servfail ? CLAIM_FAILED : 0) |
                             (wait ? 0 : CLAIM_NO_RULING));
    claim.type = query->type;
    claim.address_count = answer_type_is_address(query->type) ? answer->head.count : 0;
    memcpy(claim.name, query->name, sizeof(claim.name));
    if (claim.address_count > 0)
        answer_addresses(answer, claim.addresses);
    return send(server->channel, &claim, claim_size(&claim), MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* Takes the refused addresses out of `answer`. If it stands whole, stamps it with this era. */
static int await_ruling(struct server *server, uint16_t type, struct answer *answer,
                        uint64_t *stamp)
{
    const uint16_t count = answer->head.count;
    struct ruling ruling;

    if (recv(server->channel, &ruling, sizeof(ruling), 0) != sizeof(ruling))
        return -EPIPE;
    if (answer_type_is_address(type))
        answer_filter(answer, ruling.keep);
    if (stamp)
        *stamp = answer->head.count == count ? server->era : 0;
    server->era = ruling.evictions + 1;
    server->unread_claims = 0;
    return 0;
}

/* `stamp` is that of the answer's cache entry, or NULL. */
static void conclude(struct server *server, const struct query *query, const struct sender *sender,
                     struct answer *answer, uint64_t *stamp)
{
    const bool wait =
        !stamp || *stamp != server->era || ++server->unread_claims >= CLAIM_MAX_UNREAD;
    int rc = send_claim(server, query, answer, wait);

    if (rc == 0 && wait)
        rc = await_ruling(server, query->type, answer, stamp);
    if (rc < 0)
        server->failure = rc;
    else
        transport_reply(server->transport, query, sender, answer);
}

static void conclude_empty(struct server *server, const struct query *query,
                           const struct sender *sender, uint16_t rcode)
{
    struct answer answer;

    answer_reset(&answer, rcode, 0);
    conclude(server, query, sender, &answer, NULL);
}

static void on_upstream(void *context, const char *name, uint16_t type, struct answer *answer)
{
    struct server *server = context;
    uint64_t *stamp = cache_put(&server->cache, name, type, clock_boot(), answer);

    for (struct waiter *waiter = TAILQ_FIRST(&server->waiters), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        if (waiter->query.type != type || strcmp(waiter->query.name, name) != 0)
            continue;

        struct answer own_copy = *answer;
        conclude(server, &waiter->query, &waiter->sender, &own_copy, stamp);
        TAILQ_REMOVE(&server->waiters, waiter, link);
        server->waiter_count--;
        free(waiter);
    }
}

static void ask_upstream(struct server *server, const struct query *query,
                         const struct sender *sender)
{
    struct waiter *waiter = server->waiter_count < MAX_WAITERS ? malloc(sizeof(*waiter)) : NULL;

    if (!waiter) {
        conclude_empty(server, query, sender, ns_r_servfail);
        return;
    }
    *waiter = (struct waiter){.query = *query, .sender = *sender};
    TAILQ_INSERT_TAIL(&server->waiters, waiter, link);
    server->waiter_count++;
    upstream_ask(server->upstream, query->name, query->type);
}

/* RFC 6761, section 6.3. These are the session's own loopback, so there is nothing to decide. */
static bool answer_localhost(const struct query *query, struct answer *out)
{
    if (strcmp(query->name, "localhost") != 0 && !name_stem(query->name, "localhost"))
        return false;
    answer_reset(out, ns_r_noerror, ANSWER_MAX_TTL);
    if (query->type == ns_t_a)
        answer_add(out, &(in_addr_t){htonl(INADDR_LOOPBACK)}, NS_INADDRSZ);
    else if (query->type == ns_t_aaaa)
        answer_add(out, &in6addr_loopback, NS_IN6ADDRSZ);
    return true;
}

static void on_query(void *context, const struct query *query, const struct sender *sender)
{
    struct server *server = context;
    const uint64_t now = clock_boot();
    const char *name = query->name;
    struct answer answer;

    /* Only declared names get into the cache, and the policy is fixed for the child's life. */
    uint64_t *stamp = cache_get(&server->cache, name, query->type, now, &answer);
    if (stamp) {
        conclude(server, query, sender, &answer, stamp);
    } else if (answer_localhost(query, &answer)) {
        transport_reply(server->transport, query, sender, &answer);
    } else if (!name_verdict(server->policy, name).allowed) {
        conclude_empty(server, query, sender, ns_r_nxdomain);
    } else if (match_brokered(server->policy, name, 0)) {
        answer_reset(&answer, ns_r_noerror, ANSWER_MAX_TTL);
        if (query->type == ns_t_a)
            answer_add(&answer, &server->broker->bytes[ADDRESS_V4_PREFIX / 8], NS_INADDRSZ);
        conclude(server, query, sender, &answer, NULL);
    } else if (!answer_type_is_forwarded(query->type)) {
        conclude_empty(server, query, sender, ns_r_noerror);
    } else if (answer_type_is_address(query->type) &&
               hosts_find(_PATH_HOSTS, name, query->type, &answer)) {
        stamp = cache_put(&server->cache, name, query->type, now, &answer);
        conclude(server, query, sender, &answer, stamp);
    } else {
        ask_upstream(server, query, sender);
    }
}

static int on_hangup(void *context, uint32_t events, struct error *err)
{
    (void)context;
    (void)events;
    return error_set(err, EPIPE, "the supervisor has left");
}

int server_run(const struct policy *policy, const struct address *broker,
               const int listeners[LISTENER_COUNT], int channel)
{
    struct server server = {.policy = policy, .broker = broker, .channel = channel, .era = 1};
    struct watch hangup = {.ready = on_hangup, .fd = channel};
    struct error err;
    struct loop loop;

    int rc = loop_open(&loop, &err);
    if (rc < 0)
        return rc;
    TAILQ_INIT(&server.waiters);
    server.upstream = upstream_new(&loop, on_upstream, &server);
    server.transport = transport_new(&loop, listeners, on_query, &server);
    if (!server.upstream || !server.transport)
        return -ENOMEM;
    rc = loop_watch(&loop, &hangup, EPOLLRDHUP);
    while (rc >= 0 && !server.failure)
        rc = loop_turn(&loop, &err);
    return rc < 0 ? rc : server.failure;
}
