/* The keys of a credential, each by itself. Which go together is in schema_issuers.c. */
#include "policy/schema.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "policy/quantity.h"
#include "policy/rules.h"
#include "policy/schema_values.h"

#include <ctype.h>
#include <string.h>

#define TTL_MAX (POLICY_TTL_SECONDS_MAX * NS_PER_SECOND)

enum {
    CREDENTIAL_NAME_MAX = 63,
    SCOPES_MAX = 64,
};

static const char *const issuers[] = {
    [ISSUER_JWT] = "jwt",
    [ISSUER_COMMAND] = "command",
    [ISSUER_VAULT] = "vault",
    [ISSUER_GITHUB_APP] = "github-app",
    [ISSUER_TOKEN_EXCHANGE] = "token-exchange",
    [ISSUER_STATIC] = "static",
    NULL,
};

static const char *const formats[] = {
    [CREDENTIAL_FORMAT_RAW] = "raw",
    [CREDENTIAL_FORMAT_JSON] = "json",
    [CREDENTIAL_FORMAT_PGPASS] = "pgpass",
    [CREDENTIAL_FORMAT_NETRC] = "netrc",
    [CREDENTIAL_FORMAT_GIT] = "git",
    [CREDENTIAL_FORMAT_AWS] = "aws",
    [CREDENTIAL_FORMAT_AWS_PROCESS] = "aws-process",
    NULL,
};

const char *schema_issuer_name(enum issuer_kind issuer)
{
    return issuers[issuer];
}

const char *schema_format_name(enum credential_format format)
{
    return formats[format];
}

static int read_issuer(struct reading *reading, const char *text, struct error *err)
{
    const int index = table_choose(text, issuers, SCHEMA_WORDS(NULL), err);

    if (index >= 0)
        reading->credential->issuer = (enum issuer_kind)index;
    return index;
}

static int read_format(struct reading *reading, const char *text, struct error *err)
{
    const int index = table_choose(text, formats, SCHEMA_WORDS(NULL), err);

    if (index >= 0)
        reading->credential->format = (enum credential_format)index;
    return index;
}

/* OAuth writes several scopes with spaces between them, and so does the token. */
static int add_scopes(struct reading *reading, const char *text, const struct origin *origin,
                      struct error *err)
{
    struct strings *scopes = &reading->credential->scope;
    cleanup_free char *copy = strdup(text);
    char *rest = NULL;
    int rc = 0;

    (void)origin;
    if (!copy)
        return error_memory(err);
    if (!text[0] || strlen(text) > VALUE_BYTES_MAX || strstr(text, ", "))
        return error_set(err, EINVAL,
                         "a scope has from 1 to %d bytes; write several as a list, [A, B]",
                         VALUE_BYTES_MAX);
    for (char *word = strtok_r(copy, " ", &rest); rc == 0 && word;
         word = strtok_r(NULL, " ", &rest))
        rc = rules_add_word(scopes, word, err);
    if (scopes->count > SCOPES_MAX)
        return error_set(err, E2BIG, "more than %d scopes, which is the limit", SCOPES_MAX);
    return rc;
}

static int add_label(struct reading *reading, const char *text, const struct origin *origin,
                     struct error *err)
{
    struct strings *labels = &reading->credential->labels;

    (void)origin;
    if (!text[0] || text[0] == '=' || strlen(text) > VALUE_BYTES_MAX)
        return error_set(err, EINVAL, "write a label as KEY or KEY=VALUE, in up to %d bytes",
                         VALUE_BYTES_MAX);
    if (labels->count == SCOPES_MAX)
        return error_set(err, E2BIG, "more than %d labels, which is the limit", SCOPES_MAX);
    return rules_add_word(labels, text, err);
}

static int read_ttl(struct reading *reading, const char *text, struct error *err)
{
    uint64_t *ttl = &reading->credential->ttl;
    const int rc = quantity_parse_duration(text, ttl, err);

    if (rc == 0 && (*ttl < NS_PER_SECOND || *ttl > TTL_MAX))
        return error_set(err, ERANGE, "\"%.80s\" is out of range; a ttl is from 1s to 30d", text);
    return rc;
}

static int read_audience(struct reading *reading, const char *text, struct error *err)
{
    return value_text(text, &reading->credential->audience, err);
}

static int read_subject_audience(struct reading *reading, const char *text, struct error *err)
{
    return value_text(text, &reading->credential->subject_audience, err);
}

static int read_resource(struct reading *reading, const char *text, struct error *err)
{
    return value_text(text, &reading->credential->resource, err);
}

static int read_client_id(struct reading *reading, const char *text, struct error *err)
{
    return value_text(text, &reading->credential->client_id, err);
}

static int read_field(struct reading *reading, const char *text, struct error *err)
{
    return value_text(text, &reading->credential->field, err);
}

static int read_user(struct reading *reading, const char *text, struct error *err)
{
    return value_text(text, &reading->credential->user, err);
}

static int read_database(struct reading *reading, const char *text, struct error *err)
{
    return value_text(text, &reading->credential->database, err);
}

static int read_namespace(struct reading *reading, const char *text, struct error *err)
{
    return value_check_plain(text, "._-/", "a Vault namespace", err)
               ?: value_text(text, &reading->credential->namespace, err);
}

static int read_app(struct reading *reading, const char *text, struct error *err)
{
    return value_check_plain(text, ".", "an app's ID or client ID", err)
               ?: value_text(text, &reading->credential->app, err);
}

static int read_installation(struct reading *reading, const char *text, struct error *err)
{
    if (text[strspn(text, "0123456789")])
        return error_set(err, EINVAL,
                         "\"%.80s\" is not an installation's ID; use the number that ends the "
                         "address of its settings page",
                         text);
    return value_text(text, &reading->credential->installation, err);
}

static int read_renew(struct reading *reading, const char *text, struct error *err)
{
    return value_truth(text, &reading->credential->renew, err);
}

static int read_optional(struct reading *reading, const char *text, struct error *err)
{
    return value_truth(text, &reading->credential->optional, err);
}

static int read_alternative(struct reading *reading, const char *text, struct error *err)
{
    return value_check_plain(text, "._-", "a credential's name", err)
               ?: value_text(text, &reading->credential->alternative, err);
}

static int read_path_env(struct reading *reading, const char *text, struct error *err)
{
    return value_variable(text, &reading->credential->path_env, err);
}

static int read_host(struct reading *reading, const char *text, struct error *err)
{
    return value_host(text, &reading->credential->host, &reading->credential->port, err);
}

static int read_url(struct reading *reading, const char *text, struct error *err)
{
    return value_url(text, &reading->credential->url, err);
}

static int read_revoke_url(struct reading *reading, const char *text, struct error *err)
{
    return value_url(text, &reading->credential->revoke_url, err);
}

static int read_path(struct reading *reading, const char *text, struct error *err)
{
    while (text[0] == '/' || strncmp(text, "v1/", strlen("v1/")) == 0)
        text = strchr(text, '/') + 1;
    return value_check_plain(text, "._-/@+=", "a path in Vault", err)
               ?: value_text(text, &reading->credential->path, err);
}

static int add_policy(struct reading *reading, const char *text, const struct origin *origin,
                      struct error *err)
{
    (void)origin;
    if (strcasecmp(text, "root") == 0)
        return error_set(err, EINVAL, "Vault's root policy allows everything; name a narrower one");
    return value_check_plain(text, "._-/:", "a Vault policy", err)
               ?: rules_add_word(&reading->credential->policies, text, err);
}

static int add_repository(struct reading *reading, const char *text, const struct origin *origin,
                          struct error *err)
{
    (void)origin;
    if (strchr(text, '/'))
        return error_set(err, EINVAL,
                         "\"%.200s\": an installation has one owner; write the repository's name "
                         "alone",
                         text);
    return value_check_plain(text, "._-", "a repository's name", err)
               ?: rules_add_word(&reading->credential->repositories, text, err);
}

static int add_permission(struct strings *permissions, const char *name, const char *level,
                          struct error *err)
{
    static const char *const levels[] = {"read", "write", "admin", NULL};
    const int index = value_check_plain(name, "_", "a permission", err)
                          ?: table_choose(level, levels, SCHEMA_WORDS(NULL), err);

    if (index < 0)
        return index;
    return strings_addf(permissions, "%s=%s", name, levels[index]) < 0 ? error_memory(err) : 0;
}

static int read_permissions(struct reading *reading, const struct node *node, struct error *err)
{
    int rc = table_check_names(node, "{contents: read}", err);

    for (size_t i = 0; rc == 0 && i < node->count; i += 2) {
        rc = add_permission(&reading->credential->permissions, node->items[i]->text,
                            node->items[i + 1]->text ?: "", err);
        policy_blame(&node->items[i]->origin, rc, err);
    }
    return rc;
}

static int read_revoke(struct reading *reading, const struct node *node, struct error *err)
{
    return value_command(reading, node, &reading->credential->revoke, err);
}

static int read_from_file(struct reading *reading, const char *text, struct error *err)
{
    return value_path(reading, text, &reading->credential->from.file, err);
}

/* What was written here by mistake may be the secret itself, so it is not quoted. */
static int read_from_env(struct reading *reading, const char *text, struct error *err)
{
    if (rules_check_variable(text, err) < 0)
        return error_set(err, EINVAL,
                         "this is not the name of a variable; write the name alone, "
                         "with no \"$\" and no value");
    return value_text(text, &reading->credential->from.env, err);
}

static int read_from_command(struct reading *reading, const struct node *node, struct error *err)
{
    return value_command(reading, node, &reading->credential->from.command, err);
}

static const struct key from_keys[] = {
    {"file", .word = read_from_file},
    {"env", .word = read_from_env},
    {"command", .node = read_from_command},
    {0},
};

static const struct key credential_keys[] = {
    {"issuer", .word = read_issuer, .required = "jwt"},
    {"from", .keys = from_keys},
    {"optional", .word = read_optional},
    {"or", .word = read_alternative},
    {"ttl", .word = read_ttl},
    {"renew", .word = read_renew},
    {"format", .word = read_format},
    {"path_env", .word = read_path_env},
    {"host", .word = read_host},
    {"user", .word = read_user},
    {"database", .word = read_database},
    {"broker", .node = broker_keys_read},
    {"audience", .word = read_audience},
    {"scope", .words = add_scopes},
    {"labels", .words = add_label},
    {"revoke", .node = read_revoke},
    {"url", .word = read_url},
    {"path", .word = read_path},
    {"field", .word = read_field},
    {"namespace", .word = read_namespace},
    {"policies", .words = add_policy},
    {"app", .word = read_app},
    {"installation", .word = read_installation},
    {"repositories", .words = add_repository},
    {"permissions", .node = read_permissions},
    {"resource", .word = read_resource},
    {"subject_audience", .word = read_subject_audience},
    {"client_id", .word = read_client_id},
    {"revoke_url", .word = read_revoke_url},
    {0},
};

/* It becomes the name of a file. */
static bool is_credential_name(const char *name)
{
    size_t size = 0;

    while (isalnum((unsigned char)name[size]) ||
           (size > 0 && name[size] && strchr("._-", name[size])))
        size++;
    return size > 0 && size <= CREDENTIAL_NAME_MAX && !name[size];
}

/* Takes `spec` over, in place of an earlier one of its name. */
static int store(struct policy *policy, struct credential_spec *spec, struct error *err)
{
    struct credential_spec *slot = NULL;

    for (size_t i = 0; i < policy->credential_count; i++)
        if (strcmp(policy->credentials[i].name, spec->name) == 0)
            slot = &policy->credentials[i];
    if (!slot && policy->credential_count == POLICY_CREDENTIALS_MAX)
        return policy_fail(&spec->origin, err, "more than %d credentials, which is the limit",
                           POLICY_CREDENTIALS_MAX);
    if (!slot &&
        !(slot = array_push(&policy->credentials, &policy->credential_count, sizeof(*slot))))
        return error_memory(err);
    policy_free_credential(slot);
    *slot = *spec;
    *spec = (struct credential_spec){0};
    return 0;
}

static int read_credential(const struct reading *outer, const struct node *name,
                           const struct node *value, struct error *err)
{
    cleanup(policy_free_credential) struct credential_spec spec = {
        .name = strdup(name->text), .renew = true, .origin = name->origin};
    struct reading reading = *outer;

    if (!spec.name)
        return error_memory(err);
    if (!is_credential_name(spec.name))
        return policy_fail(&name->origin, err,
                           "\"%.80s\" cannot name a credential; use up to %d letters, digits, "
                           "\".\", \"_\" and \"-\", with a letter or digit first",
                           spec.name, CREDENTIAL_NAME_MAX);
    reading.credential = &spec;
    int rc = table_read(&reading, value, credential_keys, err);
    rc = rc ?: issuer_keys_settle(&spec, value, err);
    return rc ?: store(reading.policy, &spec, err);
}

int schema_read_credentials(struct reading *reading, const struct node *node, struct error *err)
{
    if (node->kind == NODE_LIST && node->count == 0)
        return 0;

    int rc = table_check_names(node, "NAME: {issuer: jwt, audience: HOST}", err);
    for (size_t i = 0; rc == 0 && i < node->count; i += 2)
        rc = read_credential(reading, node->items[i], node->items[i + 1], err);
    return rc;
}
