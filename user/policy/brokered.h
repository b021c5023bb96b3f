/* Which hosts a session reaches only through the broker: those of its brokered credentials, and
 * those that have a rule on requests.
 *
 * A plain rule for the very name and port lifts the rules on requests there. A wildcard does not,
 * and nothing lifts them where a credential is brokered. */
#pragma once

#include "policy/policy.h"

enum {
    BROKERED_HOSTS_MAX = POLICY_CREDENTIALS_MAX + POLICY_REQUEST_HOSTS_MAX
};

struct brokered_host {
    const char *name; /* the policy's own */
    uint16_t port;
};

struct brokered_hosts {
    struct brokered_host items[BROKERED_HOSTS_MAX];
    size_t count;
};

/* Whether requests to `name` and `port` go through the broker. A NULL name matches any name, and a
 * port of 0 any port. The answer does not change while a session runs. */
bool brokered_has(const struct policy *policy, const char *name, uint16_t port);
/* Lists them, each once. */
void brokered_list(const struct policy *policy, struct brokered_hosts *out);
/* The plain rule that lets any request reach `name` and `port`, or NULL. It may be one that
 * `cordon allow` added. */
const struct net_rule *brokered_lifted_by(const struct policy *policy, const char *name,
                                          uint16_t port);
/* The requests that network.allow lists for `name` and `port`. Never NULL, but perhaps empty. */
const struct requests *brokered_requests(const struct policy *policy, const char *name,
                                         uint16_t port);
/* Whether this is a rule on the requests to `name` and `port`; NULL and 0 are as above. */
bool brokered_is_request_rule(const struct net_rule *rule, const char *name, uint16_t port);
