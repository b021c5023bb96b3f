/* Which keys of a credential go with which issuer and format. A key that would do nothing is an
 * error: its author believes that it narrows something. */
#include "policy/schema.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "policy/schema_values.h"

#include <string.h>

#define TTL_USUAL (600 * NS_PER_SECOND)

/* Each list has "KEY: EXAMPLE" for a key that must be given, and "KEY" for one that may be. */
static const char *const *const issuer_keys[] = {
    [ISSUER_JWT] = SCHEMA_WORDS("audience: THE-SERVICE-THAT-CHECKS-IT", "scope", "labels", "ttl"),
    [ISSUER_COMMAND] =
        SCHEMA_WORDS("from: {command: [PROGRAM, ARGUMENT]}", "revoke", "ttl", "optional"),
    [ISSUER_VAULT] = SCHEMA_WORDS("url: https://HOST:8200", "from: {file: ~/.vault-token}", "path",
                                  "field", "policies", "namespace", "ttl", "optional"),
    [ISSUER_GITHUB_APP] = SCHEMA_WORDS("app: ID", "installation: ID",
                                       "from: {file: PRIVATE-KEY.pem}", "repositories: [NAME]",
                                       "permissions: {contents: read}", "url", "ttl", "optional"),
    [ISSUER_TOKEN_EXCHANGE] =
        SCHEMA_WORDS("url: https://HOST/token", "audience", "scope", "resource", "subject_audience",
                     "labels", "client_id", "from", "revoke_url", "ttl", "optional"),
    [ISSUER_STATIC] = SCHEMA_WORDS("from: {file: PATH}", "optional"),
};

static const char *const *const format_keys[] = {
    [CREDENTIAL_FORMAT_RAW] = SCHEMA_WORDS(NULL),
    [CREDENTIAL_FORMAT_JSON] = SCHEMA_WORDS("user"),
    [CREDENTIAL_FORMAT_PGPASS] = SCHEMA_WORDS("host", "database", "user"),
    [CREDENTIAL_FORMAT_NETRC] = SCHEMA_WORDS("host: HOST", "user"),
    [CREDENTIAL_FORMAT_GIT] = SCHEMA_WORDS("host: HOST", "user"),
    [CREDENTIAL_FORMAT_AWS] = SCHEMA_WORDS(NULL),
    [CREDENTIAL_FORMAT_AWS_PROCESS] = SCHEMA_WORDS(NULL),
};

static const char *const common_keys[] = {"issuer", "renew", "format", "path_env",
                                          "broker", "or",    NULL};

static bool has_key(const char *const *keys, const char *name)
{
    for (; *keys; keys++)
        if (strcspn(*keys, ":") == strlen(name) && strncasecmp(*keys, name, strlen(name)) == 0)
            return true;
    return false;
}

static int check_strays(const struct credential_spec *spec, const struct node *map,
                        struct error *err)
{
    for (size_t i = 0; i < map->count; i += 2) {
        const struct node *key = map->items[i];

        if (map->items[i + 1]->kind == NODE_EMPTY || has_key(common_keys, key->text) ||
            has_key(issuer_keys[spec->issuer], key->text) ||
            has_key(format_keys[spec->format], key->text) ||
            (spec->broker.git && strcasecmp(key->text, "user") == 0))
            continue;

        const bool login = has_key(format_keys[CREDENTIAL_FORMAT_PGPASS], key->text);
        return policy_fail(&key->origin, err, "\"%s\" means nothing to the %s %s; remove it",
                           key->text, login ? "format" : "issuer",
                           login ? schema_format_name(spec->format)
                                 : schema_issuer_name(spec->issuer));
    }
    return 0;
}

/* GitHub takes an empty list for "all", so an empty list counts as missing. */
static int check_needs(const char *const *keys, const struct node *map, struct error *err)
{
    for (; *keys; keys++) {
        char name[32];

        snprintf(name, sizeof(name), "%.*s", (int)strcspn(*keys, ":"), *keys);
        const struct node *value = table_find(map, name);
        if (strchr(*keys, ':') && (!value || (value->kind != NODE_SCALAR && value->count == 0)))
            return policy_fail(&map->origin, err, "\"%s\" is missing; add \"%s\"", name, *keys);
    }
    return 0;
}

static const char *find_conflict(const struct credential_spec *spec, const struct node *map)
{
    const int sources = !!spec->from.file + !!spec->from.env + (spec->from.command.count > 0);
    const enum issuer_kind issuer = spec->issuer;
    const bool aws =
        spec->format == CREDENTIAL_FORMAT_AWS || spec->format == CREDENTIAL_FORMAT_AWS_PROCESS;
    const struct {
        bool found;
        const char *text;
    } conflicts[] = {
        {table_find(map, "from") && sources != 1, "\"from\" takes one of file, env and command"},
        {spec->optional && sources == 0, "\"optional\" is about \"from\", which is not there"},
        {spec->alternative && !spec->optional, "\"or\" needs \"optional: true\""},
        {issuer == ISSUER_COMMAND && spec->from.command.count == 0,
         "the issuer command runs a program; write \"from: {command: [PROGRAM, ARGUMENT]}\""},
        {issuer == ISSUER_STATIC && !spec->broker.host,
         "a lasting key never enters a session; add \"broker: {to: HOST, requests: [...]}\", or "
         "use an issuer of short-lived ones"},
        {issuer == ISSUER_VAULT && !spec->path == (spec->policies.count == 0),
         "vault takes either \"path\", for a dynamic secret, or \"policies\", for a child token"},
        {spec->field && !spec->path, "\"field\" picks from the secret at \"path\"; remove it"},
        {issuer == ISSUER_TOKEN_EXCHANGE && sources > 0 && !spec->client_id,
         "\"from\" is the client's secret; add \"client_id\""},
        {aws && issuer != ISSUER_COMMAND && !spec->path,
         "the format aws needs access keys, which come from a command or a path in Vault; for a "
         "web identity token file use raw"},
        {spec->broker.host && (aws || spec->format == CREDENTIAL_FORMAT_PGPASS),
         "the broker adds a key to HTTP requests, and cannot serve this format"},
        {spec->format == CREDENTIAL_FORMAT_NETRC && spec->port,
         "a netrc file has no ports; write the host alone"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(conflicts); i++)
        if (conflicts[i].found)
            return conflicts[i].text;
    return NULL;
}

int issuer_keys_settle(struct credential_spec *spec, const struct node *map, struct error *err)
{
    int rc = check_strays(spec, map, err);

    rc = rc ?: check_needs(issuer_keys[spec->issuer], map, err);
    rc = rc ?: check_needs(format_keys[spec->format], map, err);
    if (rc < 0)
        return rc;

    const char *conflict = find_conflict(spec, map);
    if (conflict)
        return policy_fail(&map->origin, err, "%s", conflict);
    /* The other issuers say how long what they hand out lasts. */
    if (!spec->ttl &&
        (spec->issuer == ISSUER_JWT || spec->issuer == ISSUER_COMMAND || spec->policies.count > 0))
        spec->ttl = TTL_USUAL;
    if (spec->issuer == ISSUER_GITHUB_APP && !spec->url)
        return value_text("https://api.github.com", &spec->url, err);
    return 0;
}
