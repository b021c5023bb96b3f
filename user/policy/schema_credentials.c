#include "policy/schema.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "policy/quantity.h"
#include "policy/rules.h"

#include <ctype.h>
#include <string.h>

#define TTL_USUAL (600 * NS_PER_SECOND)
#define TTL_MAX   (86400 * NS_PER_SECOND * 30)

enum {
    CREDENTIAL_NAME_MAX = 63,
    CLAIM_MAX = 1024,
    SCOPES_MAX = 64,
};

static const char *const issuers[] = {[ISSUER_JWT] = "jwt", NULL};
static const char *const formats[] = {[CREDENTIAL_FORMAT_RAW] = "raw", NULL};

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
    const int index = table_choose(
        text, issuers, SCHEMA_WORDS("command", "vault", "github-app", "token-exchange", "static"),
        err);

    if (index >= 0)
        reading->credential->issuer = (enum issuer_kind)index;
    return index;
}

static int read_format(struct reading *reading, const char *text, struct error *err)
{
    const int index =
        table_choose(text, formats, SCHEMA_WORDS("json", "pgpass", "netrc", "git", "aws"), err);

    if (index >= 0)
        reading->credential->format = (enum credential_format)index;
    return index;
}

static int read_audience(struct reading *reading, const char *text, struct error *err)
{
    if (!text[0] || strlen(text) > CLAIM_MAX)
        return error_set(err, EINVAL, "an audience has from 1 to %d bytes", CLAIM_MAX);
    reading->credential->audience = strdup(text);
    return reading->credential->audience ? 0 : error_memory(err);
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
    if (!text[0] || strlen(text) > CLAIM_MAX || strstr(text, ", "))
        return error_set(err, EINVAL,
                         "a scope has from 1 to %d bytes; write several as a list, [A, B]",
                         CLAIM_MAX);
    for (char *word = strtok_r(copy, " ", &rest); rc == 0 && word;
         word = strtok_r(NULL, " ", &rest))
        rc = rules_add_word(scopes, word, err);
    if (scopes->count > SCOPES_MAX)
        return error_set(err, E2BIG, "more than %d scopes, which is the limit", SCOPES_MAX);
    return rc;
}

static int read_ttl(struct reading *reading, const char *text, struct error *err)
{
    uint64_t *ttl = &reading->credential->ttl;
    const int rc = quantity_parse_duration(text, ttl, err);

    if (rc == 0 && (*ttl < NS_PER_SECOND || *ttl > TTL_MAX))
        return error_set(err, ERANGE, "\"%.80s\" is out of range; a ttl is from 1s to 30d", text);
    return rc;
}

static int read_renew(struct reading *reading, const char *text, struct error *err)
{
    static const char *const answers[] = {"false", "true", "no", "yes", "off", "on"};

    for (size_t i = 0; i < ARRAY_SIZE(answers); i++) {
        if (strcasecmp(text, answers[i]) == 0) {
            reading->credential->renew = i % 2 == 1;
            return 0;
        }
    }
    return error_set(err, EINVAL, "unknown value \"%.80s\"; use true or false", text);
}

static int read_path_env(struct reading *reading, const char *text, struct error *err)
{
    static const char *const taken[] = {"PATH", "HOME", "USER", "TERM"};
    const int rc = rules_check_variable(text, err);

    if (rc < 0)
        return rc;
    for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
        if (strcmp(text, taken[i]) == 0)
            return error_set(err, EINVAL, "every session has %s already; choose another name",
                             text);
    reading->credential->path_env = strdup(text);
    return reading->credential->path_env ? 0 : error_memory(err);
}

static const struct key credential_keys[] = {
    {"issuer", .word = read_issuer, .required = "jwt"},
    {"audience", .word = read_audience, .required = "THE-SERVICE-THAT-CHECKS-IT"},
    {"scope", .words = add_scopes},
    {"ttl", .word = read_ttl},
    {"renew", .word = read_renew},
    {"format", .word = read_format},
    {"path_env", .word = read_path_env},
    {.name = "from"},
    {.name = "optional"},
    {.name = "broker"},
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
        .name = strdup(name->text), .ttl = TTL_USUAL, .renew = true, .origin = name->origin};
    struct reading reading = *outer;

    if (!spec.name)
        return error_memory(err);
    if (!is_credential_name(spec.name))
        return policy_fail(&name->origin, err,
                           "\"%.80s\" cannot name a credential; use up to %d letters, digits, "
                           "\".\", \"_\" and \"-\", with a letter or digit first",
                           spec.name, CREDENTIAL_NAME_MAX);
    reading.credential = &spec;
    const int rc = table_read(&reading, value, credential_keys, err);
    return rc < 0 ? rc : store(reading.policy, &spec, err);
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
