/* Only its issuer knows what a credential allows. So where a setting's values cannot be ranked, any
 * change counts as wider. */
#include "policy/compare/pass.h"

#include "base/cleanup.h"
#include "policy/quantity.h"
#include "policy/schema.h"

#include <string.h>

#define KEY "credentials"

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_words(const struct strings *a, const struct strings *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return a->count == b->count;
}

static void compare_settings(const struct pass *pass, const struct credential_spec *a,
                             const struct credential_spec *b)
{
    const bool brokered = a->broker.host && b->broker.host;
    const struct {
        const char *name;
        bool changed;
        const char *from, *to;
    } rows[] = {
        {"issuer", .from = schema_issuer_name(a->issuer), schema_issuer_name(b->issuer)},
        {"from.file", .from = a->from.file, b->from.file},
        {"from.env", .from = a->from.env, b->from.env},
        {"from.command", .changed = !same_words(&a->from.command, &b->from.command)},
        {"revoke", .changed = !same_words(&a->revoke, &b->revoke)},
        {"format", .changed = a->format != b->format},
        {"path_env", .from = a->path_env, b->path_env},
        {"host", .from = a->host, b->host},
        {"port", .changed = a->port != b->port},
        {"user", .from = a->user, b->user},
        {"database", .from = a->database, b->database},
        {"audience", .from = a->audience, b->audience},
        {"url", .from = a->url, b->url},
        {"path", .from = a->path, b->path},
        {"field", .from = a->field, b->field},
        {"namespace", .from = a->namespace, b->namespace},
        {"app", .from = a->app, b->app},
        {"installation", .from = a->installation, b->installation},
        {"resource", .from = a->resource, b->resource},
        {"subject_audience", .from = a->subject_audience, b->subject_audience},
        {"client_id", .from = a->client_id, b->client_id},
        {"revoke_url", .from = a->revoke_url, b->revoke_url},
        {"broker.to", .changed = brokered && (!same_text(a->broker.host, b->broker.host) ||
                                              a->broker.port != b->broker.port)},
        {"broker.header",
         .changed = brokered && (!same_text(a->broker.header, b->broker.header) ||
                                 !same_text(a->broker.basic_user, b->broker.basic_user))},
        {"broker.prefix", .changed = brokered && !same_text(a->broker.prefix, b->broker.prefix)},
        {"broker.env", .changed = brokered && !same_text(a->broker.env, b->broker.env)},
    };

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (rows[i].changed)
            compare_say(pass, KEY, "%s has another %s", b->name, rows[i].name);
        else if (!same_text(rows[i].from, rows[i].to))
            compare_say(pass, KEY, "the %s of %s goes from %s to %s", rows[i].name, b->name,
                        rows[i].from ?: "none", rows[i].to ?: "none");
    }
}

/* NAME=write includes NAME=read. */
static bool has_higher_level(const struct strings *permissions, const char *permission)
{
    const size_t size = strcspn(permission, "=");

    for (size_t i = 0; strcmp(permission + size, "=read") == 0 && i < permissions->count; i++)
        if (strncmp(permissions->items[i], permission, size) == 0 &&
            strcmp(permissions->items[i] + size, "=write") == 0)
            return true;
    return false;
}

/* KEY includes KEY=VALUE. */
static bool has_any_value(const struct strings *labels, const char *label)
{
    const size_t size = strcspn(label, "=");

    for (size_t i = 0; i < labels->count; i++)
        if (strncmp(labels->items[i], label, size) == 0 && !labels->items[i][size])
            return true;
    return false;
}

static void compare_rights(const struct pass *pass, const struct credential_spec *a,
                           const struct credential_spec *b)
{
    const struct {
        const char *name;
        const struct strings *had, *has;
        bool (*includes)(const struct strings *had, const char *right);
    } rows[] = {
        {"scope", &a->scope, &b->scope, NULL},
        {"label", &a->labels, &b->labels, has_any_value},
        {"Vault policy", &a->policies, &b->policies, NULL},
        {"repository", &a->repositories, &b->repositories, NULL},
        {"permission", &a->permissions, &b->permissions, has_higher_level},
    };

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        for (size_t k = 0; k < rows[i].has->count; k++) {
            const char *right = rows[i].has->items[k];

            if (!strings_contain(rows[i].had, right) &&
                !(rows[i].includes && rows[i].includes(rows[i].had, right)))
                compare_gain(pass, KEY, "gives %s the %s %s", b->name, rows[i].name, right);
        }
    }
    if (pass->wider && a->scope.count > 0 && b->scope.count == 0)
        compare_gain(pass, KEY, "leaves the scope of %s to the service", b->name);
    /* A Vault policy can deny, so removing one may widen the credential. */
    for (size_t i = 0; pass->wider && i < a->policies.count; i++)
        if (!strings_contain(&b->policies, a->policies.items[i]))
            compare_say(pass, KEY, "%s is free of whatever the Vault policy %s denies", b->name,
                        a->policies.items[i]);
}

static void compare_broker(const struct pass *pass, const char *name, const struct broker_spec *a,
                           const struct broker_spec *b)
{
    if (a->host && !b->host)
        compare_gain(pass, KEY, "lets the session hold the secret of %s, with no broker", name);
    if (!a->host || !b->host)
        return;
    if (b->push && !a->push && same_text(a->git, b->git)) {
        compare_gain(pass, KEY, "lets %s push to %s", name, b->git);
        return;
    }
    for (size_t i = 0; i < b->requests.count; i++)
        if (!requests_cover(&a->requests, &b->requests.items[i], true))
            compare_gain(pass, KEY, "lets %s make the request %s", name, b->requests.items[i].text);
}

static void compare_life(const struct pass *pass, const struct credential_spec *a,
                         const struct credential_spec *b)
{
    char texts[2][QUANTITY_TEXT_SIZE];
    char what[NAME_MAX + sizeof("the ttl of ")];

    snprintf(what, sizeof(what), "the ttl of %s", b->name);
    if ((b->ttl ?: UINT64_MAX) > (a->ttl ?: UINT64_MAX))
        compare_bound(pass, KEY, what, quantity_format_duration(a->ttl, texts[0]),
                      b->ttl ? quantity_format_duration(b->ttl, texts[1]) : "the issuer's");
    if (b->renew && !a->renew)
        compare_gain(pass, KEY, "renews %s", b->name);
    const bool unbound = a->alternative && strcmp(a->alternative, b->alternative ?: "") != 0;
    if (b->optional && (!a->optional || unbound))
        compare_gain(pass, KEY, "starts without %s when its source is missing", b->name);
}

static const struct credential_spec *find(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->credential_count; i++)
        if (strcmp(policy->credentials[i].name, name) == 0)
            return &policy->credentials[i];
    return NULL;
}

void compare_credentials(const struct pass *pass)
{
    for (size_t i = 0; i < pass->to->credential_count; i++) {
        const struct credential_spec *b = &pass->to->credentials[i];
        const struct credential_spec *a = find(pass->from, b->name);

        if (!a) {
            compare_gain(pass, KEY, "has the %s credential %s", schema_issuer_name(b->issuer),
                         b->name);
            continue;
        }
        if (pass->wider)
            compare_settings(pass, a, b);
        compare_rights(pass, a, b);
        compare_life(pass, a, b);
        compare_broker(pass, b->name, &a->broker, &b->broker);
    }
}
