#include "api/program/sandboxes.h"

#include "api/message.h"
#include "api/narrowing.h"
#include "api/program/listing.h"
#include "api/program/registry.h"
#include "api/program/sessions.h"
#include "api/query.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text_json.h"
#include "policy/flags.h"
#include "walls/grant.h"

#include <string.h>
#include <time.h>

enum {
    TIMEOUT_DEFAULT = 300,
    TIMEOUT_MAX = 30 * 86400,
    FORKS_MAX = 20,
    METADATA_BYTES_MAX = 8 << 10, /* every event that goes to a sink repeats it */
    RULES_MAX = 1000,
    NAME_BYTES_MAX = 200,
    SECRET_SIZE = 21,
    TOKEN_SIZE = 49,
};

static const char *key_of(const struct exchange *exchange)
{
    return exchange->server->keys.items[exchange->key];
}

static int read_end(const json_t *body, time_t *end, struct error *err)
{
    const json_t *timeout = json_object_get(body, "timeout");
    const bool given = timeout && !json_is_null(timeout);
    const json_int_t seconds = given ? json_integer_value(timeout) : TIMEOUT_DEFAULT;

    if ((given && !json_is_integer(timeout)) || seconds < 0 || seconds > TIMEOUT_MAX)
        return error_set(err, EINVAL, "timeout must be a whole number of seconds, up to 30 days");
    *end = time(NULL) + seconds + (seconds > 0);
    return 0;
}

static int refuse_the_unserved(const json_t *body, struct error *err)
{
    static const char *const keys[] = {"autoPause", "mcp", "volumeMounts", "iam"};

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        const json_t *value = json_object_get(body, keys[i]);

        if (json_is_true(value) || json_object_size(value) > 0 || json_array_size(value) > 0)
            return error_set(err, ENOTSUP, "cordon does not serve %s", keys[i]);
    }
    return 0;
}

/* A new entry with what a child takes from `parent`, which may be NULL. */
static json_t *derive(const struct exchange *exchange, const json_t *parent)
{
    static const char *const inherited[] = {"template", "metadata", "variables", "denied",
                                            "private"};
    json_t *entry =
        json_pack("{si ss sI s{} s{} s[]}", "v", REGISTRY_VERSION, "key", key_of(exchange),
                  "started", (json_int_t)clock_wall(), "metadata", "variables", "denied");

    for (size_t i = 0; parent && i < ARRAY_SIZE(inherited); i++)
        if (json_object_get(parent, inherited[i]))
            json_object_set_new(entry, inherited[i],
                                json_deep_copy(json_object_get(parent, inherited[i])));
    return entry;
}

static int name_entry(json_t *entry, const char *id, struct error *err)
{
    char secret[SECRET_SIZE];

    return json_object_update_new(
               entry,
               json_pack("{ss so}", "session", id, "id",
                         json_sprintf("%s%s", id, server_random_text(secret, sizeof(secret))))) < 0
               ? error_memory(err)
               : 0;
}

static int launch(const struct exchange *exchange, json_t *entry, const char *parent, time_t end,
                  struct error *err)
{
    const struct server *server = exchange->server;
    char id[SESSION_ID_SIZE];
    char tokens[2][TOKEN_SIZE];
    struct error ignored;

    if (!rates_take(server->rates, exchange->key, RATE_CREATIONS))
        return error_set(err, EAGAIN, "this key makes sandboxes too fast");
    if (json_object_update_new(
            entry, json_pack("{ss ss sI}", "token", server_random_text(tokens[0], TOKEN_SIZE),
                             "traffic_token", server_random_text(tokens[1], TOKEN_SIZE), "end",
                             (json_int_t)end)) < 0)
        return error_memory(err);

    int rc = sessions_start(server, entry, parent, id, err);
    if (rc < 0)
        return rc;
    rc = name_entry(entry, id, err) ?: registry_store(server, REGISTRY_SANDBOXES, entry, err);
    if (rc < 0)
        sessions_kill(server, id, &ignored);
    return rc;
}

/* Appends the deny rules for what `request` says, checked as a policy's are. */
static int read_denials(const struct server *server, const json_t *entry, const json_t *request,
                        struct strings *denials, struct error *err)
{
    cleanup(policy_freep) struct policy *policy = NULL;
    int rc = sessions_load_template(server, api_text(entry, "template"), &policy, err)
                 ?: narrowing_read(request, policy, denials, err);

    if (rc == 0 && denials->count > RULES_MAX)
        return error_set(err, E2BIG, "that takes more than %d deny rules", RULES_MAX);
    for (size_t i = 0; rc == 0 && i < denials->count; i++)
        rc = policy_add_net(policy, denials->items[i], true, "denyOut", err) < 0 ? -EINVAL : 0;
    return rc;
}

static bool is_denied(const json_t *entry, const char *rule)
{
    const json_t *denied = json_object_get(entry, "denied");

    for (size_t i = 0; i < json_array_size(denied); i++)
        if (strcmp(json_string_value(json_array_get(denied, i)) ?: "", rule) == 0)
            return true;
    return false;
}

static int note_denial(json_t *entry, const char *rule, struct error *err)
{
    return is_denied(entry, rule) ||
                   json_array_append_new(json_object_get(entry, "denied"), json_string(rule)) == 0
               ? 0
               : error_memory(err);
}

static int take_settings(const struct exchange *exchange, json_t *entry, struct error *err)
{
    json_t *metadata = json_object_get(exchange->body, "metadata");
    json_t *variables = json_object_get(exchange->body, "envVars");
    const json_t *public =
        json_object_get(json_object_get(exchange->body, "network"), "allowPublicTraffic");
    cleanup(strings_free) struct strings checked = {0};
    cleanup(strings_free) struct strings denials = {0};
    int rc = api_add_pairs(&checked, metadata, "metadata", err)
                 ?: api_add_pairs(&checked, variables, "envVars", err);

    if (rc == 0 && json_dumpb(metadata, NULL, 0, JSON_COMPACT) > METADATA_BYTES_MAX)
        return error_set(err, E2BIG, "the metadata is larger than %d KiB",
                         METADATA_BYTES_MAX >> 10);
    if (rc == 0 && narrowing_is_asked(exchange->body))
        rc = read_denials(exchange->server, entry, exchange->body, &denials, err);
    for (size_t i = 0; rc == 0 && i < denials.count; i++)
        rc = note_denial(entry, denials.items[i], err);
    json_object_clear(json_object_get(entry, "metadata"));
    if (rc == 0 &&
        ((json_is_object(metadata) &&
          json_object_update(json_object_get(entry, "metadata"), metadata) < 0) ||
         (json_is_object(variables) &&
          json_object_update(json_object_get(entry, "variables"), variables) < 0) ||
         (json_is_false(public) && json_object_set_new(entry, "private", json_true()) < 0)))
        return error_memory(err);
    return rc;
}

int sandboxes_create(struct exchange *exchange, struct error *err)
{
    const struct server *server = exchange->server;
    const char *asked = api_text(exchange->body, "templateID");
    const char *template = *asked ? asked : DEFAULT_TEMPLATE;
    const bool offered =
        strcmp(template, DEFAULT_TEMPLATE) == 0 || strings_contain(&server->templates, template);
    cleanup(json_decrefp) json_t *snapshot =
        offered ? NULL : listing_find_snapshot(exchange, template);
    cleanup(json_decrefp) json_t *entry = derive(exchange, snapshot);
    time_t end = 0;

    if (!entry || (!snapshot && json_object_set_new(entry, "template", json_string(template)) < 0))
        return error_memory(err);

    int rc = refuse_the_unserved(exchange->body, err);
    rc = rc ?: read_end(exchange->body, &end, err);
    rc = rc ?: take_settings(exchange, entry, err);
    rc = rc ?: launch(exchange, entry, snapshot ? api_text(snapshot, "session") : NULL, end, err);
    return rc
               ?: exchange_reply(exchange, HTTP_STATUS_CREATED, "",
                                 listing_describe(server, entry, true), err);
}

int sandboxes_list(struct exchange *exchange, struct error *err)
{
    return listing_reply(exchange, REGISTRY_SANDBOXES, err);
}

int sandboxes_list_snapshots(struct exchange *exchange, struct error *err)
{
    return listing_reply(exchange, REGISTRY_SNAPSHOTS, err);
}

int sandboxes_describe(struct exchange *exchange, struct error *err)
{
    return exchange_reply(exchange, HTTP_STATUS_OK, "",
                          listing_describe(exchange->server, exchange->sandbox, true), err);
}

/* Unlike a new time-out, this never brings the end nearer. */
int sandboxes_connect(struct exchange *exchange, struct error *err)
{
    time_t end = 0;
    int rc = read_end(exchange->body, &end, err);

    if (rc == 0 && end > json_integer_value(json_object_get(exchange->sandbox, "end"))) {
        json_integer_set(json_object_get(exchange->sandbox, "end"), end);
        rc = registry_set_end(exchange->server, exchange->id, end, err);
    }
    return rc ?: sandboxes_describe(exchange, err);
}

static int reply_done(struct exchange *exchange, int rc)
{
    if (rc == 0)
        exchange_begin(exchange, HTTP_STATUS_NO_CONTENT, "", 0);
    return rc;
}

int sandboxes_set_timeout(struct exchange *exchange, struct error *err)
{
    time_t end = 0;

    return reply_done(exchange, read_end(exchange->body, &end, err)
                                    ?: registry_set_end(exchange->server, exchange->id, end, err));
}

static int deny_now(struct exchange *exchange, const char *rule, struct error *err)
{
    struct grant_order order = {.kind = GRANT_DENY_NET};

    if (is_denied(exchange->sandbox, rule))
        return 0;
    snprintf(order.text, sizeof(order.text), "%s", rule);

    /* Stored first, so that no fork can lack it. */
    int rc = note_denial(exchange->sandbox, rule, err);
    rc = rc ?: registry_store(exchange->server, REGISTRY_SANDBOXES, exchange->sandbox, err);
    if (rc < 0)
        return rc;
    rc = control_grant(&exchange->server->request, exchange->id, &order, err);
    if (rc >= 0)
        return 0;

    /* Otherwise a second try would find it stored, and succeed with nothing denied. */
    json_t *denied = json_object_get(exchange->sandbox, "denied");
    json_array_remove(denied, json_array_size(denied) - 1);
    return registry_store(exchange->server, REGISTRY_SANDBOXES, exchange->sandbox, err) ?: rc;
}

/* An update stands for all of the settings, so one that lacks an earlier denial would widen. */
int sandboxes_narrow(struct exchange *exchange, struct error *err)
{
    cleanup(strings_free) struct strings denials = {0};
    const json_t *before = json_object_get(exchange->sandbox, "denied");
    int rc = read_denials(exchange->server, exchange->sandbox, exchange->body, &denials, err);

    for (size_t i = 0; rc == 0 && i < json_array_size(before); i++) {
        const char *rule = json_string_value(json_array_get(before, i)) ?: "";

        if (!strings_contain(&denials, rule))
            return error_set(err, EPERM,
                             "this would open %s again, and a denial lasts as long as the sandbox",
                             rule);
    }
    for (size_t i = 0; rc == 0 && i < denials.count; i++)
        rc = deny_now(exchange, denials.items[i], err);
    return reply_done(exchange, rc);
}

int sandboxes_snapshot(struct exchange *exchange, struct error *err)
{
    const struct server *server = exchange->server;
    cleanup(json_decrefp) json_t *entry = derive(exchange, exchange->sandbox);
    const char *name = api_text(exchange->body, "name");
    char id[SESSION_ID_SIZE];

    if (strlen(name) > NAME_BYTES_MAX || strcmp(name, DEFAULT_TEMPLATE) == 0 ||
        strings_contain(&server->templates, name))
        return error_set(err, EINVAL, "a snapshot's name has up to %d bytes, and is no template's",
                         NAME_BYTES_MAX);
    if (json_object_update_new(entry, json_pack("{ss ss sI}", "name", name, "sandbox",
                                                api_text(exchange->sandbox, "id"), "end",
                                                (json_int_t)time(NULL))) < 0)
        return error_memory(err);

    int rc = sessions_snapshot(server, exchange->id, id, err);
    rc = rc ?: name_entry(entry, id, err);
    rc = rc ?: registry_store(server, REGISTRY_SNAPSHOTS, entry, err);
    return rc
               ?: exchange_reply(exchange, HTTP_STATUS_CREATED, "",
                                 listing_describe_snapshot(entry), err);
}

static json_t *fork_once(const struct exchange *exchange, time_t end)
{
    cleanup(json_decrefp) json_t *entry = derive(exchange, exchange->sandbox);
    struct error err;
    const int rc = launch(exchange, entry, exchange->id, end, &err);

    if (rc == 0)
        return json_pack("{so}", "sandbox", listing_describe(exchange->server, entry, true));
    return json_pack("{s{si so}}", "error", "code",
                     rc == -EAGAIN ? HTTP_STATUS_TOO_MANY_REQUESTS
                                   : HTTP_STATUS_INTERNAL_SERVER_ERROR,
                     "message", text_json(err.text));
}

int sandboxes_fork(struct exchange *exchange, struct error *err)
{
    const json_t *given = json_object_get(exchange->body, "count");
    const json_int_t count = given && !json_is_null(given) ? json_integer_value(given) : 1;
    time_t end = 0;

    if (count < 1 || count > FORKS_MAX)
        return error_set(err, EINVAL, "count must be from 1 to %d", FORKS_MAX);
    if (read_end(exchange->body, &end, err) < 0)
        return -EINVAL;

    json_t *results = json_array();
    for (json_int_t i = 0; i < count; i++)
        json_array_append_new(results, fork_once(exchange, end));
    return exchange_reply(exchange, HTTP_STATUS_CREATED, "", results, err);
}

int sandboxes_kill(struct exchange *exchange, struct error *err)
{
    return reply_done(exchange, sessions_kill(exchange->server, exchange->id, err));
}

int sandboxes_delete_snapshot(struct exchange *exchange, struct error *err)
{
    const struct server *server = exchange->server;
    cleanup(json_decrefp) json_t *name = api_query_decode(basename(exchange->path));
    cleanup(json_decrefp) json_t *snapshot =
        listing_find_snapshot(exchange, json_string_value(name) ?: "");
    const char *id = api_text(snapshot, "session");
    char found[SESSION_ID_SIZE];

    if (!snapshot)
        return error_set(err, ENOENT, "there is no such snapshot");

    const int rc = store_find(&server->request.places, id, found, err) == -ENOENT
                       ? 0
                       : sessions_remove(server, id, err);
    if (rc == 0)
        registry_remove(server, REGISTRY_SNAPSHOTS, id);
    return reply_done(exchange, rc);
}
