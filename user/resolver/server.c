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
#include "resolver/backlog.h"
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
    /* Behind a proxy, upstream may never answer for outside names, which do not need it to. */
    PROXIED_PATIENCE_MS = 500,
    PROXIED_TTL = 60,
};

struct waiter {
    TAILQ_ENTRY(waiter) link;
    struct query query;
    struct sender sender;
    char asked[NAME_PLAIN_SIZE]; /* of upstream; empty between two spellings */
    const char *short_name;      /* whose spellings are being tried, or NULL */
    size_t cursor;
    bool failed;            /* one of them got no answer */
    uint64_t patient_until; /* when to ask whether the name needs upstream at all; or 0 */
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
    bool proxied;
    struct timer impatience;
    const int *listeners;
    struct backlog *backlog; /* or NULL */
    struct timer holds_due;
    struct ruling ruling; /* on the query in hand; it says nothing if none was needed */
};

static int send_claim(const struct server *server, const struct query *query,
                      const struct sender *sender, const struct answer *answer, unsigned flags,
                      uint16_t slot)
{
    struct claim claim;

    claim.flags = (uint16_t)((answer->head.rcode == ns_r_servfail ? CLAIM_FAILED : 0) | flags);
    claim.flags |= sender->stream ? CLAIM_BY_TCP : 0;
    claim.slot = slot;
    claim.client_port = sender->address.v4.sin_port; /* where IPv6 has it too */
    claim.type = query->type;
    claim.address_count = answer_type_is_address(query->type) ? answer->head.count : 0;
    memcpy(claim.name, query->name, sizeof(claim.name));
    if (claim.address_count > 0)
        answer_addresses(answer, claim.addresses);
    return send(server->channel, &claim, claim_size(&claim), MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* For a name that has this IPv4 address, and nothing else. */
static void answer_with(struct answer *answer, uint16_t type, const struct address *address,
                        uint32_t ttl)
{
    answer_reset(answer, ns_r_noerror, ttl);
    if (type == ns_t_a)
        answer_add(answer, &address->bytes[ADDRESS_V4_PREFIX / 8], NS_INADDRSZ);
}

/* Removes the refused addresses from `answer`. If there were none, stamps it with this era. */
static int await_ruling(struct server *server, uint16_t type, struct answer *answer,
                        uint64_t *stamp)
{
    const uint16_t count = answer->head.count;
    struct ruling *ruling = &server->ruling;

    if (recv(server->channel, ruling, sizeof(*ruling), 0) != sizeof(*ruling))
        return -EPIPE;
    if (ruling->proxied)
        answer_with(answer, type, &ruling->stand_in, PROXIED_TTL);
    else if (answer_type_is_address(type))
        answer_filter(answer, ruling->keep);
    if (stamp)
        *stamp = answer->head.count == count && !ruling->proxied ? server->era : 0;
    server->era = ruling->evictions + 1;
    server->unread_claims = 0;
    return 0;
}

/*
 * A cache entry gets its stamp from a ruling, before which the supervisor closes every echo slot.
 * So no slot can still be open for an earlier entry whose stamp had the same pointer.
 */
static int tell_supervisor(struct server *server, const struct query *query,
                           const struct sender *sender, struct answer *answer, uint64_t *stamp,
                           unsigned flags)
{
    const bool open = stamp && *stamp == server->era;

    server->ruling.hold_until = 0;
    if (open && echoes_add(server->echoes, stamp))
        return 0;
    if (open && ++server->unread_claims < CLAIM_MAX_UNREAD)
        return send_claim(server, query, sender, answer, CLAIM_NO_RULING,
                          echoes_begin(server->echoes, stamp));
    return send_claim(server, query, sender, answer, flags, 0)
               ?: await_ruling(server, query->type, answer, stamp);
}

static void reply(struct server *server, const struct query *query, const struct sender *sender,
                  const struct answer *answer)
{
    struct backlog_entry *entry = backlog_find(server->backlog, sender);

    if (server->transport)
        transport_reply(server->transport, query, sender, answer);
    if (entry)
        entry->used = false;
}

/* Refuses the held queries whose time is up. */
static int on_holds_due(void *context, struct error *err)
{
    struct server *server = context;
    const uint64_t now = clock_boot();
    struct answer refusal;
    uint64_t next = 0;

    (void)err;
    answer_reset(&refusal, ns_r_nxdomain, 0);
    for (size_t i = 0; i < BACKLOG_SLOTS; i++) {
        const struct backlog_entry *entry = &server->backlog->entries[i];

        if (entry->used && entry->held_until > now)
            next = clock_earlier(next, entry->held_until);
        else if (entry->used && entry->held_until)
            reply(server, &entry->query, &entry->sender, &refusal);
    }
    loop_schedule(&server->loop, &server->holds_due, next);
    return 0;
}

/* `stamp` is that of the answer's cache entry, or NULL. */
static void conclude(struct server *server, const struct query *query, const struct sender *sender,
                     struct answer *answer, uint64_t *stamp)
{
    struct backlog_entry *entry = backlog_find(server->backlog, sender);
    const int rc = tell_supervisor(server, query, sender, answer, stamp,
                                   entry && entry->held_until ? CLAIM_AGAIN : 0);

    if (rc < 0) {
        server->failure = rc;
    } else if (entry && server->ruling.hold_until) {
        entry->held_until = server->ruling.hold_until;
        loop_schedule(&server->loop, &server->holds_due,
                      clock_earlier(server->holds_due.deadline, entry->held_until));
    } else {
        reply(server, query, sender, answer);
    }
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

/* One waiter a turn. A name that goes through the proxy is answered without upstream. */
static int on_impatience(void *context, struct error *err)
{
    struct server *server = context;
    struct waiter *waiter = TAILQ_FIRST(&server->waiters);
    const uint64_t now = clock_boot();
    struct answer answer;

    (void)err;
    while (waiter && !waiter->patient_until)
        waiter = TAILQ_NEXT(waiter, link);
    loop_schedule(&server->loop, &server->impatience, waiter ? waiter->patient_until : 0);
    if (!waiter || waiter->patient_until > now)
        return 0;
    waiter->patient_until = 0;
    answer_reset(&answer, ns_r_servfail, PROXIED_TTL);

    const struct answer failure = answer;
    const int rc =
        tell_supervisor(server, &waiter->query, &waiter->sender, &answer, NULL, CLAIM_EARLY);
    if (rc < 0 || server->ruling.premature)
        return rc;
    cache_put(&server->cache, waiter->query.name, waiter->query.type, now, &failure);
    reply(server, &waiter->query, &waiter->sender, &answer);
    dismiss(server, waiter);
    return 0;
}

static void on_upstream(void *context, const char *name, uint16_t type, struct answer *answer)
{
    struct server *server = context;
    const uint64_t now = clock_boot();
    struct answer known;
    /* A late failure must not cut short the one that on_impatience() cached. */
    const bool stale = server->proxied && answer->head.rcode == ns_r_servfail &&
                       cache_get(&server->cache, name, type, now, &known);
    uint64_t *stamp = stale ? NULL : cache_put(&server->cache, name, type, now, answer);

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
    struct backlog_entry *entry = backlog_find(server->backlog, sender);
    if (entry)
        entry->held_until = 0; /* it has been approved */
    *waiter = (struct waiter){.query = *query, .sender = *sender, .short_name = short_name};
    TAILQ_INSERT_TAIL(&server->waiters, waiter, link);
    server->waiter_count++;
    if (server->proxied) {
        waiter->patient_until = clock_boot() + PROXIED_PATIENCE_MS * NS_PER_MS;
        loop_schedule(&server->loop, &server->impatience,
                      clock_earlier(server->impatience.deadline, waiter->patient_until));
    }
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
        answer_with(&answer, query->type, server->broker, ANSWER_MAX_TTL);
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

static void look_up(struct server *server, const struct query *query, const struct sender *sender)
{
    /* Audit mode leaves the search to the stub, and answers each spelling as upstream does. */
    const bool searches = answer_type_is_forwarded(query->type, false) &&
                          (!server->policy->audit || !server->transport);
    const char *short_name =
        searches ? short_name_of(server->policy, server->view, query->name) : NULL;
    struct answer answer;

    if (answer_localhost(query, &answer)) {
        reply(server, query, sender, &answer);
    } else if (short_name) {
        ask_upstream(server, query, sender, short_name);
    } else {
        answer_name(server, query, sender);
    }
}

static void on_query(void *context, const struct query *query, const struct sender *sender)
{
    struct server *server = context;
    struct sender noted = *sender;

    if (server->backlog)
        noted.entry = backlog_add(server->backlog, server->listeners, query, sender);
    look_up(server, query, &noted);
}

static int take_up_backlog(struct server *server, int fd)
{
    server->backlog = backlog_join(fd, server->listeners);
    if (!server->backlog)
        return -errno;
    for (size_t i = 0; i < BACKLOG_SLOTS && !server->failure; i++) {
        const struct backlog_entry *entry = &server->backlog->entries[i];

        if (entry->used)
            look_up(server, &entry->query, &entry->sender);
    }
    return 0;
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
            look_up(server, &query, &(struct sender){0});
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

int server_run(const struct brief *brief, int channel, struct echoes *echoes)
{
    const int *listeners = brief->listeners[LISTENER_UDP] < 0 ? NULL : brief->listeners;
    struct server server = {
        .policy = brief->policy,
        .view = brief->view,
        .broker = &brief->broker,
        .proxied = brief->proxied,
        .impatience = {.due = on_impatience, .context = &server},
        .listeners = listeners,
        .holds_due = {.due = on_holds_due, .context = &server},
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
    server.upstream = upstream_new(brief->view, &server.loop, on_upstream, &server);
    server.transport = listeners ? transport_new(&server.loop, listeners, on_query, &server) : NULL;
    if (!server.upstream || (listeners && !server.transport))
        return -ENOMEM;
    rc = loop_watch(&server.loop, &hangup, EPOLLRDHUP);
    if (!listeners)
        return rc ?: prime(&server);
    if (rc == 0 && brief->backlog >= 0)
        rc = take_up_backlog(&server, brief->backlog);
    while (rc >= 0 && !server.failure)
        rc = loop_turn(&server.loop, &err);
    return rc < 0 ? rc : server.failure;
}
