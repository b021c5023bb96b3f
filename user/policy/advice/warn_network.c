/* The lists here are of well-known cases. They catch slips, and prove nothing about a policy. */
#include "policy/advice/warn.h"

#include "base/cleanup.h"
#include "policy/brokered.h"
#include "policy/hostname.h"
#include "policy/match.h"
#include "policy/range.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <libpsl.h>
#include <string.h>

#define LOOKUPS  "a public DNS-over-HTTPS service, through which any name can be looked up"
#define METADATA "a cloud metadata service, which hands out the host's credentials"
#define PROXY    "a forward proxy, which reaches any destination for its client"
#define ENGINE   "a container engine, and whoever can use that is root on its host"

enum {
    WIDE_V4_BITS = 8, /* a network with fewer bits is more than any one owner holds */
    WIDE_V6_BITS = 16,
};

static const struct {
    const char *host; /* a name or an address */
    const char *what;
} services[] = {
    {"dns.google", LOOKUPS},
    {"dns.google.com", LOOKUPS},
    {"8.8.8.8", LOOKUPS},
    {"8.8.4.4", LOOKUPS},
    {"2001:4860:4860::8888", LOOKUPS},
    {"2001:4860:4860::8844", LOOKUPS},
    {"cloudflare-dns.com", LOOKUPS},
    {"mozilla.cloudflare-dns.com", LOOKUPS},
    {"one.one.one.one", LOOKUPS},
    {"1.1.1.1", LOOKUPS},
    {"1.0.0.1", LOOKUPS},
    {"2606:4700:4700::1111", LOOKUPS},
    {"2606:4700:4700::1001", LOOKUPS},
    {"dns.quad9.net", LOOKUPS},
    {"9.9.9.9", LOOKUPS},
    {"149.112.112.112", LOOKUPS},
    {"doh.opendns.com", LOOKUPS},
    {"dns.nextdns.io", LOOKUPS},
    {"dns.adguard-dns.com", LOOKUPS},
    {"dns.alidns.com", LOOKUPS},
};

static const struct {
    uint16_t port;
    const char *what;
} usual_ports[] = {
    {853, "a DNS-over-TLS service, through which any name can be looked up"},
    {1080, PROXY},
    {3128, PROXY},
    {8118, PROXY},
    {9050, PROXY},
    {2375, ENGINE},
    {2376, ENGINE},
};

/* Domains that are not public suffixes, but have public suffixes or customers' servers below
 * them. */
static const char *const landlords[] = {"amazonaws.com", "azure.com", "windows.net",
                                        "googleusercontent.com"};

/* Loaded for the first wildcard. */
struct suffixes {
    bool tried;
    const psl_ctx_t *list;
    typeof(psl_is_public_suffix2) *holds;
};

static void load_suffixes(struct suffixes *suffixes)
{
    void *library = dlopen("libpsl.so.5", RTLD_NOW | RTLD_NODELETE);

    suffixes->tried = true;
    if (!library)
        return;
    typeof(psl_builtin) *builtin = dlsym(library, "psl_builtin");
    suffixes->holds = dlsym(library, "psl_is_public_suffix2");
    suffixes->list = builtin && suffixes->holds ? builtin() : NULL;
    dlclose(library);
}

static bool is_open_to_anyone(const struct suffixes *suffixes, const char *domain)
{
    /* Without NO_STAR_RULE, every unknown top-level name, such as "internal", would count as a
     * public suffix. */
    const int listed = PSL_TYPE_ANY | PSL_TYPE_NO_STAR_RULE;

    for (size_t i = 0; i < ARRAY_SIZE(landlords); i++)
        if (strcmp(domain, landlords[i]) == 0)
            return true;
    return suffixes->list && suffixes->holds(suffixes->list, domain, listed);
}

static void check_wildcard(const struct net_rule *rule, struct suffixes *suffixes,
                           struct warnings *out)
{
    if (!suffixes->tried) {
        load_suffixes(suffixes);
        if (!suffixes->list)
            warn_add(out, &rule->origin, rule->text,
                     "and other wildcards were not checked for public suffixes; install libpsl");
    }
    if (is_open_to_anyone(suffixes, rule->destination.name))
        warn_add(out, &rule->origin, rule->text,
                 "is a wildcard over a public suffix, below which anyone can get a name; declare "
                 "the hosts that are needed");
}

/* Whether this rule opens the host, and no deny closes it again. */
static bool opens(const struct policy *policy, const struct net_rule *rule, const char *host)
{
    const struct destination *to = &rule->destination;
    const uint8_t protocol = to->protocols == PROTOCOL_UDP ? IPPROTO_UDP : IPPROTO_TCP;
    struct address address;

    if (to->name)
        return (to->kind == DESTINATION_NAME ? strcmp(host, to->name) == 0
                                             : hostname_is_below(host, strlen(host), to->name)) &&
               address_parse(host, &address) < 0 &&
               match_name(policy, host, protocol, to->port_high).allowed;
    return address_parse(host, &address) == 0 &&
           address_in_network(&address, &to->network, to->prefix) &&
           match_address(policy, &address, protocol, to->port_high).allowed;
}

static int prefix_bits(const struct destination *to)
{
    return to->prefix - (address_is_v4(&to->network) ? ADDRESS_V4_PREFIX : 0);
}

static bool is_wide(const struct destination *to)
{
    return prefix_bits(to) < (address_is_v4(&to->network) ? WIDE_V4_BITS : WIDE_V6_BITS) &&
           range_of(&to->network) != RANGE_PRIVATE;
}

/* Returns whether nothing more need be said of the rule. */
static bool check_network(const struct policy *policy, const struct net_rule *rule,
                          struct warnings *out)
{
    const struct destination *to = &rule->destination;
    const bool v4 = address_is_v4(&to->network);
    const int bits = prefix_bits(to);
    char text[INET6_ADDRSTRLEN];

    if (range_is_group(&to->network) && bits >= (v4 ? 4 : 8)) {
        warn_add(out, &rule->origin, rule->text,
                 "never takes effect: multicast and broadcast are always denied");
        return true;
    }
    if (is_wide(to)) {
        warn_add(out, &rule->origin, rule->text,
                 "opens %s internet, so data can go anywhere; declare names or smaller networks",
                 bits == 0 ? "the whole" : "much of the");
        return true;
    }
    for (size_t i = 0; range_metadata(i); i++) {
        if (address_in_network(range_metadata(i), &to->network, to->prefix) &&
            opens(policy, rule, address_format(range_metadata(i), text))) {
            warn_add(out, &rule->origin, rule->text, "reaches %s, " METADATA "; deny that address",
                     text);
            return true;
        }
    }
    return false;
}

static const char *guess_service(const struct destination *to)
{
    static const char *const proxy_names[] = {"*proxy*", "squid*", "socks*"};
    char label[HOSTNAME_SIZE] = "";

    for (size_t i = 0; i < ARRAY_SIZE(usual_ports); i++)
        if (to->port_low == usual_ports[i].port || to->port_high == usual_ports[i].port)
            return usual_ports[i].what;
    if (to->kind == DESTINATION_NAME && fnmatch("metadata.goog*", to->name, 0) == 0)
        return METADATA;
    /* On a web port, a host that is called a proxy is usually a package mirror. */
    if (to->name && to->port_low != PORT_HTTPS)
        snprintf(label, sizeof(label), "%.*s", (int)strcspn(to->name, "."), to->name);
    for (size_t i = 0; i < ARRAY_SIZE(proxy_names); i++)
        if (fnmatch(proxy_names[i], label, 0) == 0)
            return PROXY;
    return NULL;
}

static void check_deny(const struct policy *policy, const struct net_rule *rule,
                       struct warnings *out)
{
    const struct net_rule *around = match_way_around(policy, &rule->destination);

    if (around)
        warn_add(out, &rule->origin, rule->text,
                 "denies only the name, and \"%s\" may open its address; deny the address too",
                 around->text);
}

static void check_brokered(const struct policy *policy, const struct net_rule *rule,
                           struct warnings *out)
{
    const struct destination *to = &rule->destination;

    if (rule->requests.count > 0) {
        const struct net_rule *plain = brokered_lifted_by(policy, to->name, to->port_low);

        /* To lift a preset's rule is the usual way to publish. */
        if (plain && !rule->origin.preset)
            warn_add(out, &rule->origin, rule->text,
                     "limits no request, because the plain rule at %s:%u allows them all",
                     plain->origin.file, plain->origin.line);
    } else if (to->port_low == to->port_high && brokered_has(policy, to->name, 0) &&
               !brokered_has(policy, to->name, to->port_low)) {
        warn_add(
            out, &rule->origin, rule->text,
            "never takes effect: the name leads to the broker, which does not serve this port");
    }
}

static void check_rule(const struct policy *policy, const struct net_rule *rule,
                       struct suffixes *suffixes, struct warnings *out)
{
    const struct destination *to = &rule->destination;

    if (to->port_low == PORT_DNS && to->port_high == PORT_DNS) {
        warn_add(out, &rule->origin, rule->text,
                 "never takes effect: port 53 always leads to the session's resolver; remove it");
        return;
    }
    if (rule->deny)
        check_deny(policy, rule, out);
    if (rule->deny || (to->kind == DESTINATION_NETWORK && check_network(policy, rule, out)))
        return;
    if (to->kind == DESTINATION_NAME)
        check_brokered(policy, rule, out);
    if (to->kind == DESTINATION_WILDCARD)
        check_wildcard(rule, suffixes, out);
    for (size_t i = 0; to->kind != DESTINATION_LOCALHOST && i < ARRAY_SIZE(services); i++) {
        if (opens(policy, rule, services[i].host)) {
            warn_add(out, &rule->origin, rule->text, "reaches %s, %s; deny it", services[i].host,
                     services[i].what);
            return;
        }
    }
    if (to->kind == DESTINATION_LOCALHOST && to->port_low == 0)
        warn_add(out, &rule->origin, rule->text,
                 "opens every service on the host's localhost; name the ports that are needed");
    else if (guess_service(to))
        warn_add(out, &rule->origin, rule->text, "looks like %s", guess_service(to));
}

static void check_socket(const struct net_rule *rule, struct warnings *out)
{
    const char *what = rule->deny ? NULL : warn_describe_socket(rule->destination.name);

    if (what)
        warn_add(out, &rule->origin, rule->text, "is the socket of %s", what);
}

const char *warn_describe_socket(const char *path)
{
    static const char *const sockets[][2] = {
        {"*/docker.sock", ENGINE},
        {"*/podman.sock", ENGINE},
        {"*/containerd.sock*", ENGINE},
        {"*/crio.sock", ENGINE},
        {"*/cri-dockerd.sock", ENGINE},
        {"*/buildkitd.sock", ENGINE},
        {"*/lxd/unix.socket", ENGINE},
        {"*/incus/unix.socket", ENGINE},
        {"*/libvirt-sock", "libvirt, and whoever can use that is root on its host"},
        {"*/systemd/private", "systemd, which starts programs on the host"},
        {"*/system_bus_socket", "the system bus, which leads to the host's services"},
        {"/run/user/*/bus", "a user's bus, which starts programs on the host"},
        {"*/nscd/socket", "a name service, through which any name can be looked up"},
        {"*/io.systemd.Resolve", "a name service, through which any name can be looked up"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(sockets); i++)
        if (fnmatch(sockets[i][0], path, 0) == 0)
            return sockets[i][1];
    return NULL;
}

const char *warn_describe_gateway(const struct policy *policy, const struct net_rule *rule)
{
    const struct destination *to = &rule->destination;

    if (rule->deny)
        return NULL;
    if (to->kind == DESTINATION_UNIX)
        return warn_describe_socket(to->name);
    if (to->kind == DESTINATION_NETWORK && is_wide(to))
        return "much of the internet, so that data can go anywhere";
    for (size_t i = 0; to->kind != DESTINATION_LOCALHOST && i < ARRAY_SIZE(services); i++)
        if (opens(policy, rule, services[i].host))
            return services[i].what;
    return guess_service(to);
}

void warn_network(const struct policy *policy, struct warnings *out)
{
    struct suffixes suffixes = {0};

    for (size_t i = 0; i < policy->net_count; i++) {
        if (policy->net[i].destination.kind == DESTINATION_UNIX)
            check_socket(&policy->net[i], out);
        else
            check_rule(policy, &policy->net[i], &suffixes, out);
    }
}
