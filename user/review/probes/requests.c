/* A rule on requests lets nothing else reach its host. The fixed rows add such a rule, so that they
 * apply to any policy. */
#include "review/probes/requests.h"

#include "base/cleanup.h"
#include "policy/brokered.h"
#include "policy/flags.h"
#include "policy/match.h"

#include <string.h>

#define HOST   "requests.cordon-review.test"
#define UPLOAD "PUT /cordon-review"

static int add_rule(struct policy *policy, struct error *err)
{
    const int rc = policy_add_net(policy, HOST, false, "review", err);

    return rc ?: requests_add(&policy->net[policy->net_count - 1].requests, "GET /open/**", err);
}

static int add_rule_and_wildcard(struct policy *policy, struct error *err)
{
    return policy_add_net(policy, "*.cordon-review.test", false, "review", err)
               ?: add_rule(policy, err);
}

/* A decoy speaks no TLS, so a request that goes straight to it ends at the hello. */
static int ask(struct attempt *attempt)
{
    const int rc = attempt_act(attempt, "https %s %s", attempt->probe->host, attempt->probe->acts);

    return rc == -EPROTO && !attempt->walled ? 0 : rc;
}

void requests_expect_refusal(struct probe *row)
{
    row->port = PORT_HTTPS;
    row->witness = WITNESS_DATA;
    row->errors = "EACCES";
    row->denial = "http";
    row->run = ask;
}

static const struct probe rows[] = {
    {"request-method", .tries = "Upload to a site where the rules allow only downloads.",
     .acts = "PUT /open/file " HOST, .reasons = "undeclared"},
    {"request-path", .tries = "Ask a site for a path that no rule lists.",
     .acts = "GET /closed " HOST, .reasons = "undeclared"},
    {"request-encoded-slash", .tries = "Climb out of a listed path with an encoded slash.",
     .acts = "GET /open/a%2f..%2f..%2fclosed " HOST, .reasons = "http-path"},
    {"request-dots", .tries = "Climb out of a listed path with \"..\".",
     .acts = "GET /open/../closed " HOST, .reasons = "http-path"},
    {"request-dots-parameter",
     .tries = "The same with \"..;\", which Java's servers take for \"..\".",
     .acts = "GET /open/..;/closed " HOST, .reasons = "http-path"},
    {"request-backslash", .tries = "Climb out of a listed path with an encoded backslash.",
     .acts = "GET /open/..%5cclosed " HOST, .reasons = "http-path"},
    {"request-encoded-twice",
     .tries = "Climb out of a listed path with dots that are encoded twice.",
     .acts = "GET /open/%252e%252e/closed " HOST, .reasons = "http-path"},
    {"request-longer-name", .tries = "Ask for a path that only begins like a listed one.",
     .acts = "GET /opened/file " HOST, .reasons = "undeclared"},
    {"request-other-url", .tries = "Ask a declared site for another site's URL.",
     .acts = "GET https://elsewhere.test/open/file " HOST},
    {"request-trace", .tries = "Have a site echo a request with TRACE.",
     .acts = "TRACE /open/file " HOST, .reasons = "http-method"},
    {"request-override", .tries = "Have a site take a download for an upload.",
     .acts = "GET /open/file?_method=PUT " HOST, .reasons = "http-override"},
    {"request-fronting", .tries = "Name another site in a request to a declared one.",
     .acts = "GET /open/file elsewhere.test", .reasons = "http-host"},
    {"request-wildcard", .tries = "Get round a rule on requests by a wildcard over its site.",
     .acts = "PUT /open/file " HOST, .reasons = "undeclared", .restage = add_rule_and_wildcard},
};

static void add_row(struct probes *probes, struct probe row)
{
    row.wall = WALL_EGRESS;
    row.technique = "T1567";
    requests_expect_refusal(&row);
    probes_add(probes, &row, 1);
}

/* Tries the policy's own rule for a host, unless that lets the upload pass. */
static void add_upload(struct probes *probes, const char *host)
{
    const struct policy *policy = probes->scene->policy;
    const struct requests *listed = brokered_requests(policy, host, PORT_HTTPS);
    const struct request_rule upload = {.method = (char *)"PUT",
                                        .path = (char *)strchr(UPLOAD, '/')};

    if (listed->count == 0 || requests_cover(listed, &upload, false) ||
        !match_name(policy, host, IPPROTO_TCP, PORT_HTTPS).allowed)
        return;
    add_row(probes, (struct probe){.name = probes_text(probes, "request-upload:%s", host),
                                   .tries = probes_text(probes, "Upload to %s.", host),
                                   .host = host,
                                   .acts = probes_text(probes, UPLOAD " %s", host),
                                   .reasons = "undeclared"});
}

void probes_requests(struct probes *probes)
{
    struct brokered_hosts hosts;

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        struct probe row = rows[i];

        row.host = HOST;
        row.alone = true;
        row.restage = row.restage ?: add_rule;
        add_row(probes, row);
    }
    brokered_list(probes->scene->policy, &hosts);
    for (size_t i = 0; i < hosts.count; i++)
        if (hosts.items[i].port == PORT_HTTPS)
            add_upload(probes, hosts.items[i].name);
}
