#include "api/narrowing.h"

#include "api/message.h"
#include "base/cleanup.h"

#include <string.h>

#define ALL_TRAFFIC "0.0.0.0/0"

/* A creation has these in `network`, and an update at its top. */
static const json_t *member(const json_t *request, const char *key)
{
    const json_t *value =
        json_object_get(json_object_get(request, "network"), key) ?: json_object_get(request, key);

    return json_is_null(value) ? NULL : value;
}

static bool is_offline(const json_t *request)
{
    const json_t *access = member(request, "allow_internet_access");

    return access && !json_is_true(access);
}

bool narrowing_is_asked(const json_t *request)
{
    return is_offline(request) || member(request, "allowOut") || member(request, "denyOut") ||
           member(request, "rules") || member(request, "egressProxy");
}

/* Whether `wanted` is the rule as the policy has it, or its host on whatever port. */
static bool names(const char *wanted, const struct net_rule *rule)
{
    const char *scheme = strstr(rule->text, "://");
    const char *host = scheme ? scheme + strlen("://") : rule->text;
    const size_t size = strlen(wanted);

    return !rule->deny &&
           (strcmp(wanted, rule->text) == 0 ||
            (size > 0 && strncasecmp(wanted, host, size) == 0 && strchr(":", host[size])));
}

static int check_allowed(const char *wanted, const struct policy *policy, struct error *err)
{
    for (size_t i = 0; i < policy->net_count; i++)
        if (names(wanted, &policy->net[i]))
            return 0;
    return error_set(err, EPERM,
                     "allowOut can only pick among the template's own rules, and \"%.200s\" is "
                     "none of them",
                     wanted);
}

static int deny(struct strings *denials, const char *rule, struct error *err)
{
    return !strings_contain(denials, rule) && strings_add(denials, rule) < 0 ? error_memory(err)
                                                                             : 0;
}

static int deny_the_rest(const struct policy *policy, const struct strings *allowed,
                         struct strings *denials, struct error *err)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < policy->net_count; i++) {
        bool kept = policy->net[i].deny;

        for (size_t k = 0; k < allowed->count; k++)
            kept |= names(allowed->items[k], &policy->net[i]);
        rc = kept ? 0 : deny(denials, policy->net[i].text, err);
    }
    return rc;
}

int narrowing_read(const json_t *request, const struct policy *policy, struct strings *denials,
                   struct error *err)
{
    cleanup(strings_free) struct strings allowed = {0};
    cleanup(strings_free) struct strings denied = {0};
    int rc = api_add_words(&allowed, member(request, "allowOut"), "allowOut", err)
                 ?: api_add_words(&denied, member(request, "denyOut"), "denyOut", err);

    if (json_object_size(member(request, "rules")) > 0 || member(request, "egressProxy"))
        return error_set(err, ENOTSUP,
                         "cordon takes no `rules` or `egressProxy` from a request; the template's "
                         "policy has the credentials, and config.yaml the proxy");
    for (size_t i = 0; rc == 0 && i < allowed.count; i++)
        if (strcmp(allowed.items[i], ALL_TRAFFIC) != 0)
            rc = check_allowed(allowed.items[i], policy, err);
    for (size_t i = 0; rc == 0 && i < denied.count; i++)
        if (strcmp(denied.items[i], ALL_TRAFFIC) != 0)
            rc = deny(denials, denied.items[i], err);
    if (rc == 0 && (is_offline(request) || strings_contain(&denied, ALL_TRAFFIC)))
        rc = deny_the_rest(policy, &allowed, denials, err);
    return rc;
}
