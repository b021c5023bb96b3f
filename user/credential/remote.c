/* The issuers that speak HTTP are called through cordon-issuer, which has no root and is the only
 * one to read what a server sends. user/issuer/program/issuer.h describes the exchange. */
#include "credential/mint.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text_json.h"
#include "base/timestamp.h"
#include "config/config.h"
#include "credential/child.h"
#include "credential/fetch.h"
#include "policy/canonical.h"

#define SUBJECT_TTL (120 * NS_PER_SECOND)

enum {
    PAUSE_SECONDS_MAX = 86400,
    LIFE_SECONDS_MAX = 10 * 366 * 86400,
};

/* cordon-issuer decides whether its host is an exception. */
static int add_proxy(const struct proxy *proxy, json_t *question, struct error *err)
{
    cleanup(proxy_wipe) struct buffer packed = {0};
    const int rc = proxy_pack(proxy, &packed, err);

    if (rc < 0 || packed.size == 0)
        return rc;
    return json_object_set_new(question, "proxy", json_string(packed.data)) < 0 ? error_memory(err)
                                                                                : 0;
}

static int add_settings(const struct places *places, const struct config *config, json_t *question,
                        struct error *err)
{
    cleanup(config_free) struct config fresh = {0};
    cleanup(buffer_free) struct buffer roots = {0};
    const int rc =
        config_load_if_null(&config, places, &fresh, err) ?: config_read_roots(config, &roots, err);

    if (rc < 0)
        return rc;
    return json_object_set_new(question, "roots", text_json(buffer_text(&roots))) < 0
               ? error_memory(err)
               : add_proxy(&config->proxy, question, err);
}

/* `config` is as for config_load_if_null(). `answer` may be set after a failure too. */
static int ask(const struct places *places, const struct config *config, json_t *question,
               unsigned seconds, json_t **answer, struct error *err)
{
    cleanup(buffer_free) struct buffer output = {0};
    int rc = add_settings(places, config, question, err);

    if (rc < 0)
        return rc;
    json_object_set_new(question, "seconds", json_integer(seconds));
    cleanup_free char *text = json_dumps(question, JSON_COMPACT);
    if (!text)
        return error_memory(err);

    /*
     * The issuer enforces `seconds` itself. Give it longer, so that it can report why it timed out.
     */
    rc = child_run_issuer(text, seconds + 2, &output, err);
    if (rc < 0)
        return rc == -ENOKEY ? -EIO : rc;
    *answer = json_loadb(output.data, output.size, 0, NULL);
    if (!*answer)
        return error_set(err, EPROTO, "cordon-issuer gave no answer");

    const char *failure = json_string_value(json_object_get(*answer, "error"));
    if (!failure)
        return 0;
    return error_set(err, json_is_true(json_object_get(*answer, "passing")) ? EAGAIN : EIO, "%s",
                     failure);
}

static uint64_t read_span(const json_t *answer, const char *key, json_int_t most)
{
    const json_int_t seconds = json_integer_value(json_object_get(answer, key));

    return (uint64_t)(seconds < 0 ? 0 : seconds > most ? most : seconds) * NS_PER_SECOND;
}

static int gather_proofs(const struct order *order, struct buffer *key, struct buffer *subject,
                         struct error *err)
{
    const struct credential_spec *spec = order->spec;
    int rc = 0;

    if (spec->from.file || spec->from.env || spec->from.command.count > 0)
        rc = (spec->issuer == ISSUER_GITHUB_APP ? fetch_text : fetch_line)(order, key, err);
    if (rc < 0 || spec->issuer != ISSUER_TOKEN_EXCHANGE)
        return rc;

    const uint64_t now = clock_wall();
    return jwt_sign(order, spec->subject_audience ?: spec->url, now,
                    clock_earlier(clock_whole(now) + SUBJECT_TTL, order->last), subject, err);
}

int remote_issue(const struct order *order, struct secret *secret, struct error *err)
{
    cleanup(buffer_free) struct buffer key = {0};
    cleanup(buffer_free) struct buffer subject = {0};
    cleanup(json_decrefp) json_t *answer = NULL;
    int rc = gather_proofs(order, &key, &subject, err);

    if (rc < 0)
        return rc;

    const uint64_t now = clock_wall();
    const uint64_t latest = mint_expiry(order, now);
    /*
     * An issuer counts from its own clock, so round down to whole seconds, but not to 0, which
     * means no limit.
     */
    const uint64_t life = !latest                        ? 0
                          : latest < now + NS_PER_SECOND ? 1
                                                         : (latest - now) / NS_PER_SECOND;
    cleanup(json_decrefp) json_t *question = json_pack(
        "{so ss sI ss* ss*}", "issue", canonical_credential(order->spec), "session",
        order->session->id, "life", (json_int_t)life, "key", key.data, "subject", subject.data);
    rc = ask(&order->session->request->places, order->session->config, question,
             CHILD_ISSUE_SECONDS, &answer, err);

    const char *stamp = json_string_value(json_object_get(answer, "expires_at"));
    const uint64_t given = read_span(answer, "life", LIFE_SECONDS_MAX);
    secret->handle = json_incref(json_object_get(answer, "handle"));
    secret->fields = json_incref(json_object_get(answer, "fields"));
    secret->source = json_string(key.data);
    secret->pause = read_span(answer, "pause", PAUSE_SECONDS_MAX);
    secret->expires = given ? now + given : 0;
    if (rc == 0 && stamp && timestamp_parse_expiry(stamp, &secret->expires) < 0)
        return error_set(err, EPROTO, "its issuer gave no readable time of expiry");
    return rc;
}

int remote_revoke(const struct places *places, json_t *handle, struct error *err)
{
    cleanup(json_decrefp) json_t *question = json_pack("{sO}", "revoke", handle);
    cleanup(json_decrefp) json_t *answer = NULL;

    return ask(places, NULL, question, CHILD_REVOKE_SECONDS, &answer, err);
}
