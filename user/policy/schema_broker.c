/* The keys under `broker`, and the items of network.allow that have rules on requests. */
#include "policy/schema.h"

#include "base/cleanup.h"
#include "policy/brokered.h"
#include "policy/destination.h"
#include "policy/rules.h"
#include "policy/schema_values.h"

#include <ctype.h>
#include <string.h>

static int read_to(struct reading *reading, const char *text, struct error *err)
{
    cleanup(destination_free) struct destination to = {0};
    struct broker_spec *broker = &reading->credential->broker;
    const int rc = destination_parse(text, DESTINATION_TO_ALLOW, &to, err);

    if (rc < 0)
        return rc;
    if (to.kind != DESTINATION_NAME || to.protocols != PROTOCOL_TCP ||
        to.port_low != to.port_high || to.port_low == PORT_DNS || (!to.tls && strstr(text, "://")))
        return error_set(err, EINVAL,
                         "\"%.200s\": the broker calls one host by its name, under TLS; write NAME "
                         "or NAME:PORT",
                         text);
    broker->host = take_pointer(&to.name);
    broker->port = to.port_low;
    return 0;
}

static int read_header(struct reading *reading, const char *text, struct error *err)
{
    static const char *const framing[] = {"host",       "content-length", "transfer-encoding",
                                          "connection", "upgrade",        "te",
                                          "trailer",    "expect"};
    char **header = &reading->credential->broker.header;

    if (value_check_plain(text, "-_", "", err) < 0)
        return error_set(err, EINVAL,
                         "write the header's name alone, like x-api-key; what "
                         "precedes the key in its value is \"prefix\"");
    for (size_t i = 0; i < ARRAY_SIZE(framing); i++)
        if (strcasecmp(text, framing[i]) == 0)
            return error_set(err, EINVAL, "the header %s cannot carry a key", text);

    const int rc = value_text(text, header, err);
    for (char *at = *header; at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return rc;
}

/* A prefix's final space matters and is easily forgotten, so one is added after a final letter. */
static int read_prefix(struct reading *reading, const struct node *node, struct error *err)
{
    const char *text = node->text ? node->text + strspn(node->text, " ") : NULL;
    size_t size = 0;

    while (text && text[size] >= ' ' && text[size] <= '~')
        size++;
    if (!text || text[size] || size >= VALUE_BYTES_MAX)
        return policy_fail(&node->origin, err, "a prefix is a short ASCII text, like \"Bearer \"");

    char **prefix = &reading->credential->broker.prefix;
    if (asprintf(prefix, "%s%s", text, size && isalpha((unsigned char)text[size - 1]) ? " " : "") >=
        0)
        return 0;
    *prefix = NULL;
    return error_memory(err);
}

static int read_request(struct reading *reading, const char *text, const struct origin *origin,
                        struct error *err)
{
    (void)origin;
    return requests_add(&reading->credential->broker.requests, text, err);
}

static int read_env(struct reading *reading, const char *text, struct error *err)
{
    return value_variable(text, &reading->credential->broker.env, err);
}

static int read_push(struct reading *reading, const char *text, struct error *err)
{
    return value_truth(text, &reading->credential->broker.push, err);
}

/* The two requests of git's smart HTTP protocol for one service. */
static int add_service(struct broker_spec *broker, const char *repository, const char *service,
                       struct error *err)
{
    static const char *const endings[] = {"", ".git"};
    cleanup(strings_free) struct strings rules = {0};
    int rc = 0;

    for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
        if (strings_addf(&rules, "GET /%s%s/info/refs?service=%s", repository, endings[i],
                         service) < 0 ||
            strings_addf(&rules, "POST /%s%s/%s", repository, endings[i], service) < 0)
            return error_memory(err);
    for (size_t i = 0; rc == 0 && i < rules.count; i++)
        rc = requests_add(&broker->requests, rules.items[i], err);
    return rc;
}

static void cut_ending(char *text, const char *ending)
{
    const size_t size = strlen(text);

    if (size > strlen(ending) && strcmp(text + size - strlen(ending), ending) == 0)
        text[size - strlen(ending)] = '\0';
}

static int read_git(struct reading *reading, const char *text, struct error *err)
{
    struct broker_spec *broker = &reading->credential->broker;
    const char *user = reading->credential->user;
    const bool url = strncasecmp(text, "https://", strlen("https://")) == 0;
    cleanup_free char *host = strdup(text + (url ? strlen("https://") : 0));
    struct buffer name = {0};

    if (!host)
        return error_memory(err);
    cut_ending(host, "/");
    cut_ending(host, ".git");
    char *repository = strchr(host, '/');
    if (!repository || !strchr(repository + 1, '/') || strstr(host, "//") || strchr(host, '@') ||
        strrchr(host, '/')[1] == '\0' || strcmp(strrchr(host, '.') ?: "", ".git") == 0)
        return error_set(err, EINVAL, "write HOST/OWNER/REPO, like github.com/acme/mono");
    if (user && strchr(user, ':'))
        return error_set(err, EINVAL, "Basic authentication takes no \":\" in \"user\"");
    *repository++ = '\0';

    int rc = read_to(reading, host, err);
    rc = rc ?: value_check_plain(repository, "._-/~", "one repository", err);
    rc = rc ?: value_text("authorization", &broker->header, err);
    rc = rc ?: value_text("Basic ", &broker->prefix, err);
    rc = rc ?: value_text(user ?: "x-access-token", &broker->basic_user, err);
    rc = rc ?: add_service(broker, repository, "git-upload-pack", err);
    if (rc == 0 && broker->push)
        rc = add_service(broker, repository, "git-receive-pack", err);
    if (rc < 0)
        return rc;
    buffer_puts(&name, broker->host);
    if (broker->port != PORT_HTTPS)
        buffer_printf(&name, ":%u", broker->port);
    buffer_printf(&name, "/%s", repository);
    broker->git = name.data;
    return name.failed ? error_memory(err) : 0;
}

static const struct key host_keys[] = {
    {"to", .word = read_to, .required = "HOST"},
    {"header", .word = read_header},
    {"prefix", .node = read_prefix},
    {"requests", .words = read_request, .required = "[POST /v1/messages]"},
    {"env", .word = read_env},
    {0},
};

static const struct key git_keys[] = {
    {"push", .word = read_push},
    {"git", .word = read_git, .required = "HOST/OWNER/REPO"},
    {"env", .word = read_env},
    {0},
};

static bool is_git_form(const struct node *node)
{
    for (size_t i = 0; node->kind == NODE_MAP && i < node->count; i += 2)
        if (strcasecmp(node->items[i]->text ?: "", "git") == 0)
            return true;
    return false;
}

static int check_not_empty(const struct broker_spec *broker, const struct node *node,
                           struct error *err)
{
    if (broker->requests.count > 0)
        return 0;
    return policy_fail(&node->origin, err,
                       "\"requests\" is empty, and would admit nothing; add one like POST "
                       "/v1/messages");
}

int broker_keys_read(struct reading *reading, const struct node *node, struct error *err)
{
    struct broker_spec *broker = &reading->credential->broker;
    int rc = table_read(reading, node, is_git_form(node) ? git_keys : host_keys, err);

    rc = rc ?: check_not_empty(broker, node, err);
    if (rc < 0)
        return rc;
    if (!broker->prefix)
        broker->prefix = strdup(broker->header ? "" : "Bearer ");
    if (!broker->header)
        broker->header = strdup("authorization");
    return broker->prefix && broker->header ? 0 : error_memory(err);
}

static const struct key request_rule_keys[] = {
    {"to", .word = read_to, .required = "HOST"},
    {"requests", .words = read_request, .required = "[GET /v1/models]"},
    {0},
};

static int add_host(struct policy *policy, const struct broker_spec *broker,
                    const struct origin *origin, struct error *err)
{
    char rule[VALUE_BYTES_MAX];

    snprintf(rule, sizeof(rule), "tls://%s:%u", broker->host, broker->port);
    return rules_add_net(policy, rule, false, origin, err);
}

/* The rules for one name and port add up, and become one. */
static int add_request_rule(struct policy *policy, const struct broker_spec *wanted,
                            const struct origin *origin, struct error *err)
{
    size_t index = 0;
    size_t hosts = 0;

    for (; index < policy->net_count; index++) {
        if (brokered_is_request_rule(&policy->net[index], wanted->host, wanted->port))
            break;
        hosts += policy->net[index].requests.count > 0;
    }
    if (hosts == POLICY_REQUEST_HOSTS_MAX)
        return error_set(err, E2BIG,
                         "more than %d hosts have rules on requests, which is the limit",
                         POLICY_REQUEST_HOSTS_MAX);

    int rc = index < policy->net_count ? 0 : add_host(policy, wanted, origin, err);
    for (size_t i = 0; rc == 0 && i < wanted->requests.count; i++) {
        const struct request_rule *request = &wanted->requests.items[i];

        if (!requests_have(&policy->net[index].requests, request->text))
            rc = requests_add(&policy->net[index].requests, request->text, err);
    }
    return rc;
}

bool schema_is_request_rule(const struct node *node)
{
    for (size_t i = 0; node->kind == NODE_MAP && i < node->count; i += 2)
        if (node->count > 2 || strcasecmp(node->items[i]->text ?: "", "to") == 0 ||
            strcasecmp(node->items[i]->text ?: "", "requests") == 0)
            return true;
    return false;
}

int schema_read_request_rule(const struct reading *reading, const struct node *node,
                             struct error *err)
{
    /* The keys are those of a broker, so they are read into a credential that is then dropped. */
    cleanup(policy_free_credential) struct credential_spec read = {0};
    struct reading inner = *reading;

    inner.credential = &read;

    int rc = table_read(&inner, node, request_rule_keys, err);
    rc = rc ?: check_not_empty(&read.broker, node, err);
    if (rc < 0)
        return rc;
    rc = add_request_rule(reading->policy, &read.broker, &node->origin, err);
    return policy_blame(&node->origin, rc, err);
}

static bool is_allowed(const struct policy *policy, const struct broker_spec *broker)
{
    for (size_t i = 0; i < policy->net_count; i++) {
        const struct destination *to = &policy->net[i].destination;

        if (!policy->net[i].deny && policy->net[i].requests.count == 0 &&
            to->kind == DESTINATION_NAME && to->tls && to->port_low == broker->port &&
            to->port_high == broker->port && strcmp(to->name, broker->host) == 0)
            return true;
    }
    return false;
}

int schema_allow_brokered(struct policy *policy, struct error *err)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < policy->credential_count; i++) {
        const struct credential_spec *spec = &policy->credentials[i];

        if (spec->broker.host && !is_allowed(policy, &spec->broker))
            rc = policy_blame(&spec->origin, add_host(policy, &spec->broker, &spec->origin, err),
                              err);
    }
    return rc;
}
