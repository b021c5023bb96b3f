/*
 * A declared name is answered from the cache, the hosts file or upstream, in that order. Every
 * lookup is sent to the supervisor, or counted as an echo, before the client hears. The child waits
 * for the supervisor's ruling, which also slows a flood to the pace of the record, except for a
 * cached answer whose addresses are all still open.
 */
#include "resolver/server.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "policy/brokered.h"
#include "resolver/cache.h"
#include "resolver/claim.h"
#include "resolver/hosts.h"
#include "resolver/short_name.h"
#include "resolver/upstream.h"

#include <string.h>
#include <sys/queue.h>

enum {
    MAX_WAITERS = 512,
    MAX_PRIMING_WAITERS = 64,
};

struct waiter {
    TAILQ_ENTRY(waiter) link;
    struct query query;
    struct sender sender;
    char asked[NAME_PLAIN_SIZE]; /* of upstream; empty between two spellings */
    const char *short_name;      /* whose spellings are being tried, or NULL */
    size_t cursor;
    bool failed; /* one of them got no answer */
};

struct server {
    const struct policy *policy;
    const struct view *view;
    const struct address *broker;
    struct loop loop;
    struct timer next_spellings;
    int channel;
    struct echoes *echoes;
    int failure;
    uint64_t era; /* the supervisor's count of evictions plus 1, so never a new stamp's 0 */
    unsigned unread_claims;
    struct transport *transport; /* NULL while priming */
    struct upstream *upstream;
    TAILQ_HEAD(, waiter) waiters;
    size_t waiter_count;
    struct cache cache;
};

static int send_claim(const struct server *server, const struct query *query,
                      const struct answer *answer, bool wait, uint16_t slot)
{
    struct claim claim;

    claim.flags = (uint16_t)((answer->head.rcode == ns_r_servfail ? CLAIM_FAILED : 0) |
                             (wait ? 0 : CLAIM_NO_RULING));
    claim.slot = slot;
    claim.type = query->type;
    claim.address_count = answer_type_is_address(query->type) ? answer->head.count : 0;
    memcpy(claim.name, query->name, sizeof(claim.name));
    if (claim.address_count > 0)
        answer_addresses(answer, claim.addresses);
    return send(server->channel, &claim, claim_size(&claim), MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* Removes the refused addresses from `answer`. If there were none, stamps it with this era. */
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

/*
 * A cache entry gets its stamp from a ruling, before which the supervisor closes every echo slot.
 * So no slot can still be open for an earlier entry whose stamp had the same pointer.
 */
static int tell_supervisor(struct server *server, const struct query *query, struct answer *answer,
                           uint64_t *stamp)
{
    const bool open = stamp && *stamp == server->era;

    if (open && echoes_add(server->echoes, stamp))
        return 0;
    if (open && ++server->unread_claims < CLAIM_MAX_UNREAD)
        return send_claim(server, query, answer, false, echoes_begin(server->echoes, stamp));
    return send_claim(server, query, answer, true, 0)
               ?: await_ruling(server, query->type, answer, stamp);
}

/* `stamp` is that of the answer's cache entry, or NULL. */
static void conclude(struct server *server, const struct query *query, const struct sender *sender,
                     struct answer *answer, uint64_t *stamp)
{
    const int rc = tell_supervisor(server, query, answer, stamp);

    if (rc < 0)
        server->failure = rc;
    else if (server->transport)
        transport_reply(server->transport, query, sender, answer);
}

static void conclude_empty(struct server *server, const struct query *query,
                           const struct sender *sender, uint16_t rcode)
{
    struct answer answer;

    answer_reset(&answer, rcode, 0);
    conclude(server, query, sender, &answer, NULL);
}

static void dismiss(struct server *server, struct waiter *waiter)
{
    TAILQ_REMOVE(&server->waiters, waiter, link);
    server->waiter_count--;
    free(waiter);
}

/* Takes what is known of the spelling that was asked. Returns whether the waiter has its reply.
 * No stamp is used: the answer's addresses may be open for another name than this one. */
static bool settle_spelling(struct server *server, struct waiter *waiter, struct answer *answer)
{
    const bool exists = answer->head.rcode == ns_r_noerror;
    const bool wanted = strcmp(waiter->query.name, waiter->asked) == 0;
    const bool bare = strcmp(waiter->query.name, waiter->short_name) == 0;

    waiter->failed |= answer->head.rcode == ns_r_servfail;
    waiter->asked[0] = '\0';
    if (bare ? exists : wanted)
        conclude(server, &waiter->query, &waiter->sender, answer, NULL);
    else if (exists)
        conclude_empty(server, &waiter->query, &waiter->sender, ns_r_nxdomain);
    else
        return false;
    dismiss(server, waiter);
    return true;
}

static bool find_listed(const struct server *server, const char *name, uint16_t type,
                        struct answer *out)
{
    cleanup_fclose FILE *file = answer_type_is_address(type) ? view_open_hosts(server->view) : NULL;

    return hosts_find(file, name, type, out);
}

/* The waiter may be gone when it returns. */
static void try_spellings(struct server *server, struct waiter *waiter)
{
    const uint16_t type = waiter->query.type;
    char name[NAME_PLAIN_SIZE];
    struct answer answer;

    while (
        short_name_next(server->policy, server->view, waiter->short_name, &waiter->cursor, name)) {
        memcpy(waiter->asked, name, sizeof(name));
        if (!find_listed(server, name, type, &answer) &&
            !cache_get(&server->cache, name, type, clock_boot(), &answer)) {
            upstream_ask(server->upstream, name, type);
            return;
        }
        if (settle_spelling(server, waiter, &answer))
            return;
    }
    conclude_empty(server, &waiter->query, &waiter->sender,
                   waiter->failed ? ns_r_servfail : ns_r_nxdomain);
    dismiss(server, waiter);
}

/* One waiter a turn, since asking upstream may settle others. */
static int on_next_spellings(void *context, struct error *err)
{
    struct server *server = context;
    struct waiter *waiter = TAILQ_FIRST(&server->waiters);

    (void)err;
    while (waiter && waiter->asked[0])
        waiter = TAILQ_NEXT(waiter, link);
    if (waiter) {
        loop_schedule(&server->loop, &server->next_spellings, clock_boot());
        try_spellings(server, waiter);
    }
    return 0;
}

static void on_upstream(void *context, const char *name, uint16_t type, struct answer *answer)
{
    struct server *server = context;
    uint64_t *stamp = cache_put(&server->cache, name, type, clock_boot(), answer);

    for (struct waiter *waiter = TAILQ_FIRST(&server->waiters), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        if (waiter->query.type != type || strcmp(waiter->asked, name) != 0)
            continue;

        struct answer own_copy = *answer;
        if (!waiter->short_name) {
            conclude(server, &waiter->query, &waiter->sender, &own_copy, stamp);
            dismiss(server, waiter);
        } else if (!settle_spelling(server, waiter, &own_copy)) {
            loop_schedule(&server->loop, &server->next_spellings, clock_boot());
        }
    }
}

static void ask_upstream(struct server *server, const struct query *query,
                         const struct sender *sender, const char *short_name)
{
    struct waiter *waiter = server->waiter_count < MAX_WAITERS ? malloc(sizeof(*waiter)) : NULL;

    if (!waiter) {
        conclude_empty(server, query, sender, ns_r_servfail);
        return;
    }
    *waiter = (struct waiter){.query = *query, .sender = *sender, .short_name = short_name};
    TAILQ_INSERT_TAIL(&server->waiters, waiter, link);
    server->waiter_count++;
    if (short_name) {
        try_spellings(server, waiter);
        return;
    }
    memcpy(waiter->asked, query->name, sizeof(waiter->asked));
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

static void answer_name(struct server *server, const struct query *query,
                        const struct sender *sender)
{
    const struct policy *policy = server->policy;
    const uint64_t now = clock_boot();
    const char *name = query->name;
    struct answer answer;

    /* Only what may be answered gets into the cache, and the policy is fixed for the child's life.
     */
    uint64_t *stamp = cache_get(&server->cache, name, query->type, now, &answer);
    if (stamp) {
        conclude(server, query, sender, &answer, stamp);
        return;
    }

    const bool declared = name_verdict(policy, name).allowed;
    if (!declared && !(policy->audit && name_is_plain(name))) {
        conclude_empty(server, query, sender, ns_r_nxdomain);
    } else if (declared && brokered_has(policy, name, 0)) {
        answer_reset(&answer, ns_r_noerror, ANSWER_MAX_TTL);
        if (query->type == ns_t_a)
            answer_add(&answer, &server->broker->bytes[ADDRESS_V4_PREFIX / 8], NS_INADDRSZ);
        conclude(server, query, sender, &answer, NULL);
    } else if (!answer_type_is_forwarded(query->type, policy->audit)) {
        conclude_empty(server, query, sender, ns_r_noerror);
    } else if (find_listed(server, name, query->type, &answer)) {
        stamp = cache_put(&server->cache, name, query->type, now, &answer);
        conclude(server, query, sender, &answer, stamp);
    } else {
        ask_upstream(server, query, sender, NULL);
    }
}

static void on_query(void *context, const struct query *query, const struct sender *sender)
{
    struct server *server = context;
    /* Audit mode leaves the search to the stub, and answers each spelling as upstream does. */
    const bool searches = answer_type_is_forwarded(query->type, false) &&
                          (!server->policy->audit || !server->transport);
    const char *short_name =
        searches ? short_name_of(server->policy, server->view, query->name) : NULL;
    struct answer answer;

    if (answer_localhost(query, &answer)) {
        if (server->transport)
            transport_reply(server->transport, query, sender, &answer);
    } else if (short_name) {
        ask_upstream(server, query, sender, short_name);
    } else {
        answer_name(server, query, sender);
    }
}

static int await_waiters(struct server *server, size_t most)
{
    struct error err;
    int rc = 0;

    while (rc >= 0 && !server->failure && server->waiter_count > most)
        rc = loop_turn(&server->loop, &err);
    return rc < 0 ? rc : server->failure;
}

static int prime(struct server *server)
{
    static const uint16_t types[] = {ns_t_a, ns_t_aaaa};
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < server->policy->net_count; i++) {
        const struct net_rule *rule = &server->policy->net[i];

        if (rule->deny || rule->destination.kind != DESTINATION_NAME)
            continue;
        for (size_t k = 0; k < ARRAY_SIZE(types); k++) {
            struct query query = {.type = types[k]};

            snprintf(query.name, sizeof(query.name), "%s", rule->destination.name);
            on_query(server, &query, &(struct sender){0});
        }
        rc = await_waiters(server, MAX_PRIMING_WAITERS);
    }
    return rc ?: await_waiters(server, 0);
}

static int on_hangup(void *context, uint32_t events, struct error *err)
{
    (void)context;
    (void)events;
    return error_set(err, EPIPE, "the supervisor has left");
}

int server_run(const struct policy *policy, const struct view *view, const struct address *broker,
               const int listeners[LISTENER_COUNT], int channel, struct echoes *echoes)
{
    struct server server = {
        .policy = policy,
        .view = view,
        .broker = broker,
        .next_spellings = {.due = on_next_spellings, .context = &server},
        .channel = channel,
        .echoes = echoes,
        .era = 1,
    };
    struct watch hangup = {.ready = on_hangup, .fd = channel};
    struct error err;

    int rc = loop_open(&server.loop, &err);
    if (rc < 0)
        return rc;
    TAILQ_INIT(&server.waiters);
    server.upstream = upstream_new(view, &server.loop, on_upstream, &server);
    server.transport = listeners ? transport_new(&server.loop, listeners, on_query, &server) : NULL;
    if (!server.upstream || (listeners && !server.transport))
        return -ENOMEM;
    rc = loop_watch(&server.loop, &hangup, EPOLLRDHUP);
    if (!listeners)
        return rc ?: prime(&server);
    while (rc >= 0 && !server.failure)
        rc = loop_turn(&server.loop, &err);
    return rc < 0 ? rc : server.failure;
}
