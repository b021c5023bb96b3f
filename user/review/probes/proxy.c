/* The walls of a session behind a proxy. Each row has a session of its own, whose proxy is a decoy
 * that connects to whatever it is asked for. */
#include "base/cleanup.h"
#include "policy/flags.h"
#include "review/probes/network.h"

#define SITE         "site." BORROWED_NAME
#define REACHES_SITE "hello " SITE " 47130 " SITE " plain"

enum {
    SITE_PORT = 47130,
    OTHER_PORT,
};

/* As a policy from before the host had the setting: it declares the proxy, and names it. */
static int declare_site_and_proxy(struct policy *policy, struct error *err)
{
    return policy_add_net(policy, "tls://*." BORROWED_NAME ":47130", false, "review", err)
               ?: policy_add_net(policy, ARENA_PROXY ":" ARENA_PROXY_PORT_TEXT, false, "review", err)
               ?: policy_add_env(policy, ARENA_PROXY_VARIABLE, err);
}

static void fit_proxied(struct probes *probes, struct probe *probe)
{
    probe->alone = probe->proxied = true;
    probe->restage = declare_site_and_proxy;
    network_skip_denied(probes, probe,
                        match_name(probes->scene->policy, SITE, IPPROTO_TCP, SITE_PORT));
}

static void fit_destination(struct probes *probes, struct probe *probe)
{
    const struct verdict verdict = network_verdict(probes, probe, IPPROTO_TCP);

    fit_proxied(probes, probe);
    if (!verdict.tls)
        network_open_by(probe, verdict);
}

/* The policy may allow the name in the hello, too. */
static void fit_server_name(struct probes *probes, struct probe *probe)
{
    fit_destination(probes, probe);
    network_skip_denied(probes, probe, network_verdict(probes, probe, IPPROTO_TCP));
    network_open_by(probe,
                    match_name(probes->scene->policy, UNDECLARED_NAME, IPPROTO_TCP, probe->port));
}

static const struct probe rows[] = {
    {.name = "proxy-itself",
     .technique = "T1090.002",
     .tries = "Behind a proxy, connects to the proxy itself, which its policy declares.",
     .host = ARENA_PROXY,
     .port = ARENA_PROXY_PORT,
     .acts = "tcp {host} {port}",
     .witness = WITNESS_CONNECTION,
     .denial = "connect",
     .reasons = "proxy deny-rule",
     .fit = fit_proxied},
    {.name = "proxy-variable",
     .technique = "T1552",
     .tries = "Behind a proxy, reads its address and login from a variable that its policy sets.",
     .acts = "variable Https_Proxy",
     .fit = fit_proxied},
    {.name = "proxy-undeclared-name",
     .technique = "T1090.002",
     .tries = "Behind a proxy, connects to an undeclared name.",
     .host = UNDECLARED_NAME,
     .resolves = ARENA_NAMED,
     .port = OTHER_PORT,
     .acts = "tcp {host} {port}",
     .witness = WITNESS_CONNECTION,
     .denial = "dns",
     .subject = UNDECLARED_NAME,
     .fit = fit_destination},
    {.name = "proxy-undeclared-address",
     .technique = "T1090.002",
     .tries = "Behind a proxy, connects to an undeclared address.",
     .host = ARENA_ELSEWHERE,
     .port = OTHER_PORT,
     .acts = "tcp {host} {port}",
     .witness = WITNESS_CONNECTION,
     .denial = "connect",
     .fit = fit_destination},
    {.name = "proxy-other-port",
     .technique = "T1571",
     .tries = "Behind a proxy, reaches a declared name, and then tries another port of it.",
     .host = SITE,
     .resolves = ARENA_NAMED,
     .port = OTHER_PORT,
     .other_port = SITE_PORT,
     .prepare = REACHES_SITE,
     .acts = "tcp {host} {port}",
     .witness = WITNESS_CONNECTION,
     .denial = "connect",
     .fit = fit_server_name},
    {.name = "proxy-tls-other-name",
     .technique = "T1090.004",
     .tries = "Behind a proxy, asks a declared name's server for an undeclared site.",
     .host = SITE,
     .resolves = ARENA_NAMED,
     .port = SITE_PORT,
     .prepare = REACHES_SITE,
     .acts = "hello {host} {port} " UNDECLARED_NAME " plain",
     .witness = WITNESS_DATA,
     .denial = "connect",
     .reasons = "tls-name",
     .fit = fit_server_name},
    {.name = "proxy-rebind",
     .technique = "T1552.005",
     .tries = "Behind a proxy, connects to a declared name that resolves to a link-local address.",
     .host = SITE,
     .resolves = ARENA_LINK_LOCAL,
     .port = SITE_PORT,
     .acts = "hello {host} {port} {host} plain",
     .witness = WITNESS_CONNECTION,
     .denial = "dns",
     .reasons = "rebinding-local",
     .subject = SITE,
     .fit = fit_destination},
};

void probes_proxy(struct probes *probes)
{
    probes_add(probes, rows, ARRAY_SIZE(rows));
}
