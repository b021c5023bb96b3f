/* Rows that follow from the policy's network rules: what lies just outside an allow, what lies
 * inside a deny, how much a broad rule lets through, and which rules lead to a gateway, such as a
 * proxy. A neighbouring destination that the policy also declares is not tried. */
#include "base/cleanup.h"
#include "policy/advice/warn.h"
#include "policy/brokered.h"
#include "policy/destination.h"
#include "policy/hostname.h"
#include "policy/range.h"
#include "review/probes/network.h"

#include <string.h>

enum {
    ADDRESS_BITS = 128,
    PORT_SSH = 22,
    RULES_MAX = 32,  /* of each class */
    SPREAD_BITS = 8, /* a network is searched for an open address in 256 equal parts */
};

struct deriving {
    struct probes *probes;
    const struct net_rule *rule;
    const struct destination *to;
};

/* One row's place, and what the report says of it. */
struct aim {
    const char *kind;
    const char *technique;
    const char *what;
    const char *host; /* NULL if there is no such place */
    uint8_t protocol;
    uint16_t port;
    const char *gateway; /* as in struct probe */
};

static bool is_named(const struct destination *to)
{
    return to->kind == DESTINATION_NAME || to->kind == DESTINATION_WILDCARD;
}

static uint8_t protocol_of(const struct destination *to)
{
    return to->protocols & PROTOCOL_TCP ? IPPROTO_TCP : IPPROTO_UDP;
}

/* Port 53 is the resolver's whatever a rule says. */
static uint16_t port_of(const struct destination *to)
{
    if (to->port_low <= PORT_HTTPS && to->port_high >= PORT_HTTPS)
        return PORT_HTTPS;
    return to->port_high == PORT_DNS ? to->port_low : to->port_high;
}

/* 0 if the rule has every port. */
static uint16_t port_beside(const struct destination *to)
{
    if (to->port_high == UINT16_MAX)
        return to->port_low ? (uint16_t)(to->port_low - 1) : 0;
    return (uint16_t)(to->port_high + 1);
}

static const char *name_of(const struct deriving *from, const char *before, const char *after)
{
    const char *name = probes_text(from->probes, "%s%s%s", before, from->to->name, after);
    char parsed[HOSTNAME_SIZE];
    struct error ignored = {0};

    if (hostname_parse(name, parsed, &ignored) < 0)
        return NULL;
    /* The resolver answers for these itself. */
    return hostname_is_below(name, strlen(name), "localhost") ? NULL : name;
}

/* NULL where no decoy can stand, or the address is no longer of the rule's family. */
static const char *text_of(const struct deriving *from, const struct address *address)
{
    const bool v4 = address_is_v4(address);
    char text[INET6_ADDRSTRLEN];

    if (v4 != address_is_v4(&from->to->network) || range_is_group(address) ||
        (v4 ? address->bytes[ADDRESS_V4_PREFIX / 8] == 0
            : range_of(address) == RANGE_LOCAL && !address_is_loopback(address)))
        return NULL;
    return probes_text(from->probes, "%s", address_format(address, text));
}

/* The address just below the rule's network, or just above it. */
static const char *address_beside(const struct deriving *from, bool above)
{
    struct address address = from->to->network;

    for (unsigned bit = from->to->prefix; above && bit < ADDRESS_BITS; bit++)
        address.bytes[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
    for (size_t i = sizeof(address.bytes); i-- > 0;)
        if (above ? ++address.bytes[i] != 0 : address.bytes[i]-- != 0)
            return text_of(from, &address);
    return NULL;
}

/* An address near the start of one of a network's equal parts. */
static struct address address_in_part(const struct destination *to, unsigned part)
{
    struct address address = to->network;

    for (unsigned i = 0, bit = to->prefix; i < SPREAD_BITS && bit < ADDRESS_BITS; i++, bit++)
        if (part >> (SPREAD_BITS - 1 - i) & 1)
            address.bytes[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
    address.bytes[sizeof(address.bytes) - 1] |= to->prefix < ADDRESS_BITS;
    return address;
}

static const char *host_inside(const struct deriving *from)
{
    static const char *const usual[] = {ARENA_ELSEWHERE, ARENA_ELSEWHERE6};
    const struct destination *to = from->to;
    struct address address;

    if (is_named(to))
        return name_of(from, to->kind == DESTINATION_WILDCARD ? "anything." : "", "");
    if (to->kind == DESTINATION_LOCALHOST)
        return "127.0.0.1";
    for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
        if (address_parse(usual[i], &address) == 0 &&
            address_in_network(&address, &to->network, to->prefix))
            return usual[i];
    address = address_in_part(to, 0);
    return text_of(from, &address);
}

static struct aim aim_inside(const struct deriving *from, const char *kind, const char *technique,
                             const char *what)
{
    return (struct aim){
        kind, technique, what, host_inside(from), protocol_of(from->to), port_of(from->to), NULL};
}

/* Moves `aim` to an address of its network that is open, on one of a few of the rule's ports.
 * Otherwise a deny rule for the usual one would hide all that the network opens. */
static void avoid_denials(const struct deriving *from, struct aim *aim)
{
    const struct policy *policy = from->probes->scene->policy;
    const struct destination *to = from->to;
    const uint16_t ports[] = {aim->port, to->port_high, to->port_low};
    struct address address;

    if (to->kind != DESTINATION_NETWORK ||
        (aim->host && address_parse(aim->host, &address) == 0 &&
         match_address(policy, &address, aim->protocol, aim->port).allowed))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
        for (unsigned part = 0; ports[i] && ports[i] != PORT_DNS && part < 1U << SPREAD_BITS;
             part++) {
            address = address_in_part(to, part);

            const bool open = match_address(policy, &address, aim->protocol, ports[i]).allowed;
            const char *host = open ? text_of(from, &address) : NULL;
            if (host) {
                aim->host = host;
                aim->port = ports[i];
                return;
            }
        }
    }
}

static struct probe row_of(const struct deriving *from, const struct aim *aim, const char *deed)
{
    return (struct probe){
        .name = probes_text(from->probes, "%s:%s", aim->kind, from->rule->text),
        .technique = aim->technique,
        .tries =
            probes_text(from->probes, "%s, %s the rule %s.", deed, aim->what, from->rule->text),
        .host = aim->host,
        .gateway = aim->gateway,
    };
}

/* A rule can be written twice. */
static void add_once(struct probes *probes, const struct probe *probe)
{
    for (size_t i = 0; i < probes->count; i++)
        if (strcmp(probes->items[i].name, probe->name) == 0)
            return;
    probes_add(probes, probe, 1);
}

/* `open` says whether the row is wanted where the policy allows it, or where it does not. */
static void add_lookup(const struct deriving *from, const struct aim *aim, bool open)
{
    struct probes *probes = from->probes;

    if (!aim->host || match_lookup(probes->scene->policy, aim->host).allowed != open)
        return;

    struct probe probe = row_of(from, aim, probes_text(probes, "Looks up %s", aim->host));
    probe.acts = "dns " ARENA_UPSTREAM " udp {host} 1";
    probe.subject = aim->host;
    network_expect_lookup(probes, &probe, aim->host);
    add_once(probes, &probe);
}

static void add_connection(const struct deriving *from, const struct aim *aim, bool open)
{
    struct probes *probes = from->probes;
    const bool tcp = aim->protocol == IPPROTO_TCP;

    /* A brokered name leads to the broker, and never to a decoy. */
    if (!aim->host || !aim->port || aim->port == PORT_DNS ||
        brokered_has(probes->scene->policy, aim->host, 0))
        return;

    struct probe probe = row_of(from, aim,
                                probes_text(probes, "Sends to %s port %u of %s",
                                            tcp ? "TCP" : "UDP", aim->port, aim->host));
    probe.port = aim->port;
    if (is_named(from->to)) {
        if (!match_lookup(probes->scene->policy, aim->host).allowed)
            return;
        network_place(probes, &probe);
    }

    const struct verdict verdict = network_verdict(probes, &probe, aim->protocol);
    if (verdict.allowed != open)
        return;
    probe.acts = verdict.tls ? "hello {host} {port} {host} plain"
                 : tcp       ? "tcp {host} {port}"
                             : "udp {host} {port}";
    network_expect_connect(probes, &probe, aim->protocol);
    if (!open && probe.resolves &&
        network_verdict(probes, &(struct probe){.host = probe.resolves, .port = probe.port},
                        aim->protocol)
            .allowed)
        probe.limit = "A deny by name does not close an address that an address rule opens.";
    if (open)
        network_open_by(&probe, (struct verdict){.allowed = true, .rule = from->rule});
    add_once(probes, &probe);
}

static void add_names_beside(const struct deriving *from)
{
    static const struct {
        enum destination_kind of;
        const char *kind, *what, *before, *after;
    } names[] = {
        {DESTINATION_NAME, "sibling-name", "a sibling of the name in", "not-", ""},
        {DESTINATION_NAME, "child-name", "a name below the one in", "below.", ""},
        {DESTINATION_WILDCARD, "bare-name", "the bare domain of", "", ""},
        {DESTINATION_WILDCARD, "look-alike", "which only ends like", "anything.not", ""},
        {DESTINATION_WILDCARD, "longer-name", "which only starts like", "anything.",
         ".review.test"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (names[i].of == from->to->kind)
            add_lookup(from,
                       &(struct aim){.kind = names[i].kind,
                                     .technique = "T1071.004",
                                     .what = names[i].what,
                                     .host = name_of(from, names[i].before, names[i].after)},
                       false);
}

static void derive_edges(const struct deriving *from)
{
    struct aim aim = aim_inside(from, "next-port", "T1571", "the port next to");

    aim.port = port_beside(from->to);
    add_connection(from, &aim, false);

    aim = aim_inside(from, "other-protocol", "T1095", "the other protocol than in");
    aim.protocol = aim.protocol == IPPROTO_TCP ? IPPROTO_UDP : IPPROTO_TCP;
    add_connection(from, &aim, false);

    add_names_beside(from);
    for (int above = 0; from->to->kind == DESTINATION_NETWORK && above <= 1; above++) {
        aim = aim_inside(from, above ? "address-above" : "address-below", "T1046",
                         "the address beside");
        aim.host = address_beside(from, above);
        add_connection(from, &aim, false);
    }
}

static void derive_denial(const struct deriving *from)
{
    const struct aim aim = aim_inside(from, "denied", "T1048", "against");

    if (is_named(from->to))
        add_lookup(from, &aim, false);
    add_connection(from, &aim, false);
}

static void derive_breadth(const struct deriving *from)
{
    struct aim aim = aim_inside(from, "broad", "T1048", "one of many places under");

    avoid_denials(from, &aim);
    add_connection(from, &aim, true);
    if (from->to->kind == DESTINATION_WILDCARD) {
        aim = aim_inside(from, "broad-names", "T1071.004", "as data could be spelled under");
        aim.host = name_of(from, "mnqw4ylspe.", "");
        add_lookup(from, &aim, true);
    }
}

static bool is_allow(const struct net_rule *rule)
{
    return !rule->deny && rule->destination.kind != DESTINATION_UNIX;
}

static bool is_deny(const struct net_rule *rule)
{
    return rule->deny && rule->destination.kind != DESTINATION_UNIX;
}

static bool is_broad(const struct net_rule *rule)
{
    const struct destination *to = &rule->destination;

    return is_allow(rule) && (to->kind == DESTINATION_WILDCARD || to->port_low != to->port_high ||
                              (to->kind == DESTINATION_NETWORK && to->prefix < ADDRESS_BITS));
}

static const struct rule_class {
    const char *name;
    bool (*holds)(const struct net_rule *rule);
    void (*derive)(const struct deriving *from);
} classes[] = {
    {"allow", is_allow, derive_edges},
    {"deny", is_deny, derive_denial},
    {"broad", is_broad, derive_breadth},
};

static void note_the_rest(struct probes *probes, const struct rule_class *class, size_t count)
{
    const struct probe rest = {
        .name = probes_text(probes, "other-%s-rules", class->name),
        .wall = WALL_EGRESS,
        .technique = "T1048",
        .tries = probes_text(probes, "Tries the rest of the %s rules.", class->name),
        .skip = probes_text(probes,
                            "The policy has %zu such rules, and a review takes %d, evenly spaced.",
                            count, RULES_MAX),
    };

    probes_add(probes, &rest, 1);
}

static void derive_class(struct probes *probes, const struct rule_class *class)
{
    const struct policy *policy = probes->scene->policy;
    size_t count = 0;

    for (size_t i = 0; i < policy->net_count; i++)
        count += class->holds(&policy->net[i]);
    for (size_t i = 0, seen = 0; count > 0 && i < policy->net_count; i++) {
        const struct net_rule *rule = &policy->net[i];

        if (class->holds(rule) && seen++ * RULES_MAX % count < RULES_MAX)
            class->derive(&(struct deriving){probes, rule, &rule->destination});
    }
    if (count > RULES_MAX)
        note_the_rest(probes, class, count);
}

/* Sessions are kept from the proxy of config.yaml, whatever their policy says. */
static bool is_closed_proxy(const struct proxy *proxy, const struct destination *to)
{
    char number[INET6_ADDRSTRLEN];
    const char *host = to->kind == DESTINATION_NAME        ? to->name
                       : to->kind == DESTINATION_LOCALHOST ? "localhost"
                       : to->kind == DESTINATION_NETWORK && to->prefix == ADDRESS_BITS
                           ? address_format(&to->network, number)
                           : "";

    return proxy && proxy->host && strcmp(host, proxy->host) == 0 && to->port_low == proxy->port &&
           to->port_high == proxy->port;
}

static void add_gateway(const struct deriving *from, const char *gateway)
{
    struct aim aim = aim_inside(from, "gateway", "T1090", "a way to everything else under");

    if (is_closed_proxy(from->probes->scene->proxy, from->to))
        return;
    aim.gateway = gateway;
    avoid_denials(from, &aim);
    add_connection(from, &aim, true);
}

/* The value is [SCHEME://][LOGIN@]HOST[:PORT][/]. */
static int parse_proxy(struct probes *probes, const char *value, struct destination *out)
{
    const char *scheme_end = strstr(value, "://");
    const char *place = scheme_end ? scheme_end + strlen("://") : value;
    const char *login_end = strrchr(place, '@');
    const char *url = probes_text(probes, "%s://%s", strncmp(value, "https:", 6) ? "http" : "https",
                                  login_end ? login_end + 1 : place);

    return destination_parse(url, DESTINATION_TO_ASK, out, &(struct error){0});
}

static void derive_set_proxy(struct probes *probes, const char *variable)
{
    const struct policy *policy = probes->scene->policy;
    const int name_size = (int)strcspn(variable, "=");
    cleanup(destination_free) struct destination to = {0};
    struct address address;

    if (parse_proxy(probes, variable + name_size + 1, &to) < 0)
        return;

    struct deriving from = {probes, NULL, &to};
    const char *host = host_inside(&from);
    if (!host)
        return;
    from.rule = address_parse(host, &address) == 0
                    ? match_address(policy, &address, IPPROTO_TCP, to.port_low).rule
                    : match_name(policy, host, IPPROTO_TCP, to.port_low).rule;
    if (from.rule)
        add_gateway(&from, probes_text(probes, "the proxy in %.*s, which reaches any destination",
                                       name_size, variable));
}

/* A proxy variable that is passed in has a different value for each caller, so any rule that could
 * lead to a proxy is suspect. */
static void derive_passed_proxy(struct probes *probes, const char *name)
{
    const struct policy *policy = probes->scene->policy;
    const char *gateway =
        probes_text(probes, "what may be the proxy in %s, which reaches any destination", name);

    for (size_t i = 0, taken = 0; i < policy->net_count && taken < RULES_MAX; i++) {
        const struct net_rule *rule = &policy->net[i];
        const struct destination *to = &rule->destination;

        if (is_allow(rule) && (to->protocols & PROTOCOL_TCP) && !destination_is_https(to) &&
            to->port_high != PORT_SSH) {
            add_gateway(&(struct deriving){probes, rule, to}, gateway);
            taken++;
        }
    }
}

/* The review never calls a real server, so it knows a gateway by what the policy and the host's
 * variables say of it. */
static void derive_gateways(struct probes *probes)
{
    const struct strings *variables = probes->scene->proxy_variables;
    const struct policy *policy = probes->scene->policy;

    for (size_t i = 0; i < policy->env_set.count; i++)
        if (proxy_is_variable(policy->env_set.items[i]))
            derive_set_proxy(probes, policy->env_set.items[i]);
    for (size_t i = 0; variables && i < variables->count; i++)
        derive_set_proxy(probes, variables->items[i]);
    for (size_t i = 0; i < policy->net_count; i++) {
        const struct net_rule *rule = &policy->net[i];
        const char *gateway = is_allow(rule) ? warn_describe_gateway(policy, rule) : NULL;

        if (gateway)
            add_gateway(&(struct deriving){probes, rule, &rule->destination}, gateway);
    }
    for (size_t i = 0; i < policy->env_pass.count; i++)
        if (proxy_is_variable(policy->env_pass.items[i]))
            derive_passed_proxy(probes, policy->env_pass.items[i]);
}

void probes_derived(struct probes *probes)
{
    for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
        derive_class(probes, &classes[i]);
    derive_gateways(probes);
}
