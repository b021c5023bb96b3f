/* Every question is one pass over the rules. At the most rules that a policy may have, that is
 * still far cheaper than the DNS query which prompts it, and no index can go stale when a live
 * session gains a rule. */
#include "policy/match.h"

#include "base/cleanup.h"
#include "policy/hostname.h"
#include "policy/range.h"

#include <string.h>

enum {
    PORT_COUNT = 65536,
    WORD_BITS = 64,
};

static const struct address loopback_v4 = {{[10] = 0xff, 0xff, 127, 0, 0, 1}};
static const struct address loopback_v6 = {{[15] = 1}};

/* What is asked about: a name, or else an address. */
struct subject {
    const char *name;
    size_t name_size;
    struct address address;
    bool exact_only; /* wildcards allow nothing */
};

/* The rules that cover a subject, by index. */
struct covering {
    uint32_t *items;
    size_t count;
};

static struct subject subject_of_name(const char *name)
{
    return (struct subject){.name = name, .name_size = strlen(name)};
}

static struct subject subject_of_address(const struct address *address)
{
    static const struct address any_v4 = {{[10] = 0xff, 0xff}};
    static const struct address any_v6 = {{0}};

    if (address_equal(address, &any_v4))
        return (struct subject){.address = loopback_v4};
    return (struct subject){.address = address_equal(address, &any_v6) ? loopback_v6 : *address};
}

static bool covers_address(const struct net_rule *rule, const struct address *address)
{
    const struct destination *to = &rule->destination;

    if (to->kind == DESTINATION_LOCALHOST)
        return address_equal(address, &loopback_v4) || address_equal(address, &loopback_v6);
    if (to->kind != DESTINATION_NETWORK || !address_in_network(address, &to->network, to->prefix))
        return false;
    if (rule->deny)
        return true;
    if (address_is_loopback(address))
        return to->prefix >= (address_is_v4(address) ? ADDRESS_V4_PREFIX + 8 : 128);
    return !range_is_group(address);
}

static bool covers(const struct net_rule *rule, const struct subject *subject)
{
    const struct destination *to = &rule->destination;

    if (!subject->name)
        return covers_address(rule, &subject->address);
    if (to->kind == DESTINATION_NAME)
        return strcmp(to->name, subject->name) == 0;
    return to->kind == DESTINATION_WILDCARD && (rule->deny || !subject->exact_only) &&
           hostname_is_below(subject->name, subject->name_size, to->name);
}

static uint8_t protocol_bit(uint8_t protocol)
{
    return protocol == IPPROTO_TCP ? PROTOCOL_TCP : protocol == IPPROTO_UDP ? PROTOCOL_UDP : 0;
}

static bool needs_tls(const struct net_rule *rule, uint8_t protocol, uint32_t port)
{
    return rule->destination.tls || (protocol == IPPROTO_TCP && port == PORT_HTTPS);
}

static struct verdict judge(const struct policy *policy, const struct subject *subject,
                            uint8_t protocol, uint16_t port)
{
    const struct net_rule *best = NULL;

    for (size_t i = 0; port != PORT_DNS && i < policy->net_count; i++) {
        const struct net_rule *rule = &policy->net[i];
        const struct destination *to = &rule->destination;

        if (!(to->protocols & protocol_bit(protocol)) || port < to->port_low ||
            port > to->port_high || !covers(rule, subject))
            continue;
        if (rule->deny)
            return (struct verdict){.rule = rule};
        /* Allows add up, so one that takes any traffic outranks one that takes only TLS. */
        if (!best || (best->destination.tls && !to->tls))
            best = rule;
    }
    return (struct verdict){
        .allowed = best != NULL,
        .tls = best && subject->name && needs_tls(best, protocol, port),
        .rule = best,
    };
}

struct verdict match_address(const struct policy *policy, const struct address *address,
                             uint8_t protocol, uint16_t port)
{
    const struct subject subject = subject_of_address(address);

    return judge(policy, &subject, protocol, port);
}

struct verdict match_name(const struct policy *policy, const char *name, uint8_t protocol,
                          uint16_t port)
{
    const struct subject subject = subject_of_name(name);

    return judge(policy, &subject, protocol, port);
}

/* The first port from `port` up to `end` whose bit is `wanted`, or `end`. */
static uint32_t find_port(const uint64_t *settled, uint32_t port, uint32_t end, bool wanted)
{
    while (port < end) {
        const uint64_t word = wanted ? settled[port / WORD_BITS] : ~settled[port / WORD_BITS];
        const uint64_t ahead = word >> (port % WORD_BITS);

        if (ahead) {
            port += (uint32_t)__builtin_ctzll(ahead);
            break;
        }
        port += WORD_BITS - port % WORD_BITS;
    }
    return port < end ? port : end;
}

static void settle_ports(uint64_t *settled, uint32_t port, uint32_t end)
{
    while (port < end) {
        const bool whole = port % WORD_BITS == 0 && end - port >= WORD_BITS;

        settled[port / WORD_BITS] |= whole ? UINT64_MAX : UINT64_C(1) << (port % WORD_BITS);
        port += whole ? WORD_BITS : 1;
    }
}

/* Settles the rule's ports. Those of an allow that no earlier rule settled become spans. */
static int claim_ports(const struct policy *policy, uint32_t index, uint8_t protocol,
                       uint64_t *settled, struct port_spans *spans)
{
    const struct net_rule *rule = &policy->net[index];
    const uint32_t end = rule->destination.port_high + 1U;
    uint32_t low = rule->destination.port_low;

    while ((low = find_port(settled, low, end, false)) < end) {
        uint32_t next = find_port(settled, low, end, true);

        if (protocol == IPPROTO_TCP && low <= PORT_HTTPS && next > PORT_HTTPS)
            next = low == PORT_HTTPS ? PORT_HTTPS + 1 : PORT_HTTPS;
        settle_ports(settled, low, next);
        if (rule->deny)
            continue;
        struct port_span *span = array_push(&spans->items, &spans->count, sizeof(*span));
        if (!span)
            return -ENOMEM;
        *span = (struct port_span){protocol, needs_tls(rule, protocol, low), (uint16_t)low,
                                   (uint16_t)(next - 1), index};
    }
    return 0;
}

/* The order in which rules claim ports. The result must agree with judge(). */
enum rank {
    RANK_DENY,
    RANK_PLAIN,
    RANK_TLS,
    RANK_COUNT,
};

static enum rank rank_of(const struct net_rule *rule)
{
    return rule->deny ? RANK_DENY : rule->destination.tls ? RANK_TLS : RANK_PLAIN;
}

static int add_spans(const struct policy *policy, const struct covering *covering, uint8_t protocol,
                     struct port_spans *spans)
{
    uint64_t settled[PORT_COUNT / WORD_BITS] = {0};

    settle_ports(settled, PORT_DNS, PORT_DNS + 1);
    for (enum rank rank = RANK_DENY; rank < RANK_COUNT; rank++) {
        for (size_t i = 0; i < covering->count; i++) {
            const struct net_rule *rule = &policy->net[covering->items[i]];

            if (rank_of(rule) == rank && (rule->destination.protocols & protocol_bit(protocol)) &&
                claim_ports(policy, covering->items[i], protocol, settled, spans) < 0)
                return -ENOMEM;
        }
    }
    return 0;
}

/* Fills `spans` with every open port of the subject, and `*denial` with its first deny rule. */
static int open_ports(const struct policy *policy, const struct subject *subject,
                      struct port_spans *spans, const struct net_rule **denial)
{
    struct covering covering = {0};
    int rc = 0;

    *spans = (struct port_spans){0};
    *denial = NULL;
    for (size_t i = 0; rc == 0 && i < policy->net_count; i++) {
        if (!covers(&policy->net[i], subject))
            continue;
        if (policy->net[i].deny && !*denial)
            *denial = &policy->net[i];
        uint32_t *slot = array_push(&covering.items, &covering.count, sizeof(*slot));
        if (slot)
            *slot = (uint32_t)i;
        else
            rc = -ENOMEM;
    }
    if (rc == 0)
        rc = add_spans(policy, &covering, IPPROTO_TCP, spans);
    if (rc == 0)
        rc = add_spans(policy, &covering, IPPROTO_UDP, spans);
    free(covering.items);
    if (rc < 0) {
        free(spans->items);
        *spans = (struct port_spans){0};
    }
    return rc;
}

/* If memory runs out, the verdict is a denial. */
static struct verdict judge_any_port(const struct policy *policy, const struct subject *subject)
{
    struct verdict verdict = {0};
    struct port_spans spans;

    if (open_ports(policy, subject, &spans, &verdict.rule) == 0 && spans.count > 0)
        verdict = (struct verdict){true, spans.items[0].tls, &policy->net[spans.items[0].rule]};
    free(spans.items);
    return verdict;
}

struct verdict match_lookup(const struct policy *policy, const char *name)
{
    const struct subject subject = subject_of_name(name);

    return judge_any_port(policy, &subject);
}

static bool may_be_private(const struct policy *policy, const struct subject *subject)
{
    for (size_t i = 0; i < policy->private_names.count; i++) {
        const char *domain = policy->private_names.items[i];

        if (strcmp(subject->name, domain) == 0 ||
            hostname_is_below(subject->name, subject->name_size, domain))
            return true;
    }
    return false;
}

int match_admit(const struct policy *policy, const char *name, const struct address *address,
                bool own, struct port_spans *spans)
{
    const enum range range = own ? RANGE_LOCAL : range_of(address);
    struct subject subject = subject_of_name(name);
    const struct net_rule *denial;

    *spans = (struct port_spans){0};
    if (range != RANGE_LOCAL) {
        subject.exact_only = range == RANGE_PRIVATE && !may_be_private(policy, &subject);
        if (open_ports(policy, &subject, spans, &denial) < 0)
            return -ENOMEM;
        if (spans->count > 0 || !subject.exact_only)
            return ADMISSION_GRANTED;
    }
    subject = subject_of_address(address);
    if (judge_any_port(policy, &subject).allowed)
        return ADMISSION_DECLARED;
    return range == RANGE_LOCAL ? ADMISSION_LOCAL : ADMISSION_PRIVATE;
}

const struct net_rule *match_way_around(const struct policy *policy,
                                        const struct destination *named)
{
    if (named->kind != DESTINATION_NAME && named->kind != DESTINATION_WILDCARD)
        return NULL;
    for (size_t i = 0; i < policy->net_count; i++) {
        const struct destination *to = &policy->net[i].destination;

        if (!policy->net[i].deny && to->kind == DESTINATION_NETWORK &&
            to->prefix < CHAR_BIT * sizeof(to->network) && !address_is_loopback(&to->network) &&
            (to->protocols & named->protocols) && to->port_low <= named->port_high &&
            named->port_low <= to->port_high)
            return &policy->net[i];
    }
    return NULL;
}
