/* The digest is SHA-256 over this form as compact JSON with sorted keys. A key is left out while
 * it has its default, so adding one to the format changes no existing policy's digest. */
#include "policy/canonical.h"

#include "base/cleanup.h"
#include "base/digest.h"
#include "base/text_json.h"
#include "policy/quantity.h"
#include "policy/schema.h"
#include "yaml/emit.h"

#include <string.h>

/* Gathers the words of one list at a time. A failed allocation is kept for one check at the end. */
struct form {
    const char **words;
    size_t count;
    bool failed;
};

/* Takes `value` over, and leaves an empty list or map out. */
static void put(struct form *form, json_t *object, const char *key, json_t *value)
{
    if ((json_is_array(value) && json_array_size(value) == 0) ||
        (json_is_object(value) && json_object_size(value) == 0))
        json_decref(value);
    else
        form->failed |= json_object_set_new(object, key, value) < 0;
}

static void gather(struct form *form, const char *word)
{
    const char **slot = array_push(&form->words, &form->count, sizeof(*slot));

    if (slot)
        *slot = word;
    else
        form->failed = true;
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The words gathered so far, in order, each once. */
static json_t *take_list(struct form *form)
{
    cleanup(json_decrefp) json_t *seen = json_object();
    json_t *list = json_array();

    for (size_t i = 0; i < form->count; i++)
        if (!json_object_get(seen, form->words[i]))
            form->failed |= json_object_set_new_nocheck(seen, form->words[i], json_null()) < 0 ||
                            json_array_append_new(list, text_json(form->words[i])) < 0;
    free(take_pointer(&form->words));
    form->count = 0;
    return list;
}

static json_t *take_set(struct form *form)
{
    if (form->count > 1)
        qsort(form->words, form->count, sizeof(*form->words), compare_words);
    return take_list(form);
}

static json_t *set_of_strings(struct form *form, const struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        gather(form, list->items[i]);
    return take_set(form);
}

static json_t *set_of_entries(struct form *form, const struct entries *list)
{
    for (size_t i = 0; i < list->count; i++)
        gather(form, list->items[i].text);
    return take_set(form);
}

static json_t *set_of_rules(struct form *form, const struct policy *policy, bool deny)
{
    for (size_t i = 0; i < policy->net_count; i++)
        if (policy->net[i].deny == deny && policy->net[i].requests.count == 0)
            gather(form, policy->net[i].text);
    return take_set(form);
}

static json_t *set_of_requests(struct form *form, const struct requests *requests)
{
    for (size_t i = 0; i < requests->count; i++)
        gather(form, requests->items[i].text);
    return take_set(form);
}

static int compare_rules(const void *a, const void *b)
{
    return strcmp(((const struct net_rule *)a)->text, ((const struct net_rule *)b)->text);
}

/* The plain rules, and then those on requests, of which a destination has at most one. */
static json_t *list_of_allowed(struct form *form, const struct policy *policy)
{
    struct net_rule rules[POLICY_REQUEST_HOSTS_MAX];
    json_t *list = set_of_rules(form, policy, false);
    size_t count = 0;

    for (size_t i = 0; i < policy->net_count && count < ARRAY_SIZE(rules); i++)
        if (policy->net[i].requests.count > 0)
            rules[count++] = policy->net[i];
    qsort(rules, count, sizeof(*rules), compare_rules);
    for (size_t i = 0; i < count; i++) {
        json_t *requests = set_of_requests(form, &rules[i].requests);
        json_t *rule = json_pack("{ss so}", "to", rules[i].text, "requests", requests);

        form->failed |= json_array_append_new(list, rule) < 0;
    }
    return list;
}

static json_t *set_of_ports(struct form *form, const struct policy *policy)
{
    json_t *list = json_array();

    for (uint32_t last = 0;;) {
        uint32_t next = UINT32_MAX;

        for (size_t i = 0; i < policy->listen_count; i++)
            if (policy->listen[i] > last && policy->listen[i] < next)
                next = policy->listen[i];
        if (next == UINT32_MAX)
            return list;
        form->failed |= json_array_append_new(list, json_integer(next)) < 0;
        last = next;
    }
}

static json_t *set_of_agents(struct form *form, const struct policy *policy)
{
    for (enum agent_kind kind = 0; kind < AGENT_KINDS; kind++)
        if (policy->agent_hooks[kind])
            gather(form, agent_name(kind));
    return take_set(form);
}

static json_t *form_network(struct form *form, const struct policy *policy)
{
    json_t *object = json_object();

    put(form, object, "allow", list_of_allowed(form, policy));
    put(form, object, "deny", set_of_rules(form, policy, true));
    put(form, object, "listen", set_of_ports(form, policy));
    put(form, object, "private_names", set_of_strings(form, &policy->private_names));
    return object;
}

/* Programs keep their order: where two have the same name, that name finds the first. */
static json_t *list_of_programs(struct form *form, const struct policy *policy, bool optional)
{
    if (policy->exec_any && !optional)
        gather(form, "any");
    for (size_t i = 0; i < policy->exec_allow.count; i++)
        if (policy->exec_allow.items[i].optional == optional)
            gather(form, policy->exec_allow.items[i].text);
    return take_list(form);
}

static json_t *form_exec(struct form *form, const struct policy *policy)
{
    if (policy->exec_any && policy->exec_allow.count + policy->exec_deny.count == 0)
        return json_string("any");

    json_t *object = json_object();
    put(form, object, "allow", list_of_programs(form, policy, false));
    put(form, object, "if_installed", list_of_programs(form, policy, true));
    put(form, object, "deny", set_of_entries(form, &policy->exec_deny));
    return object;
}

static json_t *map_of_assignments(struct form *form, const struct strings *list)
{
    cleanup(json_decrefp) json_t *assignments = set_of_strings(form, list);
    json_t *set = json_object();

    for (size_t i = 0; i < json_array_size(assignments); i++) {
        const char *text = json_string_value(json_array_get(assignments, i));
        const size_t size = strcspn(text, "=");

        form->failed |= json_object_setn_new(set, text, size, json_string(text + size + 1)) < 0;
    }
    return set;
}

static json_t *form_files(struct form *form, const struct policy *policy)
{
    json_t *object = json_object();

    if (policy->workspace != WORKSPACE_DISPOSABLE)
        put(form, object, "workspace", json_string(policy_workspace_mode_name(policy->workspace)));
    put(form, object, "home",
        policy_keeps_whole_home(policy) ? json_string("keep")
                                        : set_of_strings(form, &policy->home_paths));
    put(form, object, "read", set_of_entries(form, &policy->read));
    put(form, object, "write", set_of_entries(form, &policy->write));
    put(form, object, "hide", set_of_entries(form, &policy->hide));
    put(form, object, "etc", map_of_assignments(form, &policy->etc));
    return object;
}

static json_t *form_env(struct form *form, const struct policy *policy)
{
    json_t *object = json_object();

    put(form, object, "set", map_of_assignments(form, &policy->env_set));
    put(form, object, "pass", set_of_strings(form, &policy->env_pass));
    return object;
}

static void put_text(struct form *form, json_t *object, const char *key, const char *text)
{
    if (text)
        put(form, object, key, text_json(text));
}

static json_t *list_of_arguments(struct form *form, const struct strings *argv)
{
    json_t *list = json_array();

    for (size_t i = 0; i < argv->count; i++)
        form->failed |= json_array_append_new(list, text_json(argv->items[i])) < 0;
    return list;
}

static json_t *form_source(struct form *form, const struct secret_source *from)
{
    json_t *object = json_object();

    put_text(form, object, "file", from->file);
    put_text(form, object, "env", from->env);
    put(form, object, "command", list_of_arguments(form, &from->command));
    return object;
}

static json_t *host_and_port(const char *host, uint16_t port)
{
    return port ? json_sprintf("%s:%u", host, port) : json_string(host);
}

static json_t *form_broker(struct form *form, const struct broker_spec *broker)
{
    json_t *object = json_object();

    if (broker->git) {
        put_text(form, object, "git", broker->git);
        put(form, object, "push", json_boolean(broker->push));
    } else if (broker->host) {
        put(form, object, "to", host_and_port(broker->host, broker->port));
        put_text(form, object, "header", broker->header);
        put_text(form, object, "prefix", broker->prefix[0] ? broker->prefix : NULL);
        put(form, object, "requests", set_of_requests(form, &broker->requests));
    }
    put_text(form, object, "env", broker->env);
    return object;
}

static json_t *form_credential(struct form *form, const struct credential_spec *spec)
{
    const char *const texts[][2] = {
        {"issuer", schema_issuer_name(spec->issuer)},
        {"url", spec->url},
        {"namespace", spec->namespace},
        {"path", spec->path},
        {"field", spec->field},
        {"app", spec->app},
        {"installation", spec->installation},
        {"client_id", spec->client_id},
        {"subject_audience", spec->subject_audience},
        {"resource", spec->resource},
        {"revoke_url", spec->revoke_url},
        {"audience", spec->audience},
        {"or", spec->alternative},
    };
    json_t *object = json_object();
    char text[QUANTITY_TEXT_SIZE];

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        put_text(form, object, texts[i][0], texts[i][1]);
    put(form, object, "scope", set_of_strings(form, &spec->scope));
    put(form, object, "labels", set_of_strings(form, &spec->labels));
    put(form, object, "policies", set_of_strings(form, &spec->policies));
    put(form, object, "repositories", set_of_strings(form, &spec->repositories));
    put(form, object, "permissions", map_of_assignments(form, &spec->permissions));
    put(form, object, "from", form_source(form, &spec->from));
    put(form, object, "revoke", list_of_arguments(form, &spec->revoke));
    if (spec->optional)
        put(form, object, "optional", json_true());
    if (spec->ttl)
        put_text(form, object, "ttl", quantity_format_duration(spec->ttl, text));
    put(form, object, "renew", json_boolean(spec->renew));
    put_text(form, object, "format", schema_format_name(spec->format));
    if (spec->host)
        put(form, object, "host", host_and_port(spec->host, spec->port));
    put_text(form, object, "database", spec->database);
    put_text(form, object, "user", spec->user);
    put_text(form, object, "path_env", spec->path_env);
    put(form, object, "broker", form_broker(form, &spec->broker));
    return object;
}

json_t *canonical_credential(const struct credential_spec *spec)
{
    struct form form = {0};
    cleanup(json_decrefp) json_t *object = form_credential(&form, spec);

    return form.failed ? NULL : json_incref(object);
}

static json_t *form_limits(struct form *form, const struct limits *limits)
{
    json_t *object = json_object();
    char text[QUANTITY_TEXT_SIZE];

    if (limits->idle)
        put(form, object, "idle", json_string(quantity_format_duration(limits->idle, text)));
    if (limits->time)
        put(form, object, "time", json_string(quantity_format_duration(limits->time, text)));
    if (limits->memory)
        put(form, object, "memory", json_string(quantity_format_size(limits->memory, text)));
    if (limits->processes)
        put(form, object, "processes", json_integer(limits->processes));
    if (limits->millicpus)
        put(form, object, "cpu", json_string(quantity_format_cpus(limits->millicpus, text)));
    if (limits->disk)
        put(form, object, "disk", json_string(quantity_format_size(limits->disk, text)));
    return object;
}

/* NULL without memory. */
static json_t *form_policy(const struct policy *policy)
{
    cleanup(json_decrefp) json_t *object = json_object();
    json_t *credentials = json_object();
    struct form form = {0};

    put(&form, object, "version", json_integer(SCHEMA_VERSION));
    if (policy->named)
        put(&form, object, "name", text_json(policy->name));
    if (policy->description && policy->description[0])
        put(&form, object, "description", text_json(policy->description));
    if (policy->audit)
        put(&form, object, "mode", json_string("audit"));
    put(&form, object, "network", form_network(&form, policy));
    put(&form, object, "exec", form_exec(&form, policy));
    put(&form, object, "files", form_files(&form, policy));
    if (policy->clipboard)
        put(&form, object, "terminal", json_pack("{sb}", "clipboard", true));
    put(&form, object, "agent_hooks", set_of_agents(&form, policy));
    put(&form, object, "env", form_env(&form, policy));
    for (size_t i = 0; i < policy->credential_count; i++)
        put(&form, credentials, policy->credentials[i].name,
            form_credential(&form, &policy->credentials[i]));
    put(&form, object, "credentials", credentials);
    put(&form, object, "limits", form_limits(&form, &policy->limits));
    return form.failed ? NULL : json_incref(object);
}

int policy_digest(const struct policy *policy, char out[POLICY_DIGEST_SIZE], struct error *err)
{
    cleanup(json_decrefp) json_t *form = form_policy(policy);
    cleanup_free char *text = form ? json_dumps(form, JSON_COMPACT | JSON_SORT_KEYS) : NULL;

    if (!text)
        return error_memory(err);
    digest_text(text, strlen(text), out);
    return 0;
}

int canonical_json(const struct policy *policy, struct buffer *out, struct error *err)
{
    cleanup(json_decrefp) json_t *form = form_policy(policy);

    return form && emit_json(form, out) ? 0 : error_memory(err);
}

int canonical_yaml(const struct policy *policy, struct buffer *out, struct error *err)
{
    cleanup(json_decrefp) json_t *form = form_policy(policy);

    return form && emit_yaml(form, out) ? 0 : error_memory(err);
}
