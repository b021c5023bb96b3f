/* The `jwt` issuer: a token that the monitor signs with the host's key. */
#include "credential/mint.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/wipe.h"
#include "config/config.h"
#include "credential/fetch.h"
#include "protocol/ask.h"
#include "protocol/secrets.h"

#include <string.h>

/* Appends the name and the value of each label that the policy names, as KEY or as KEY=VALUE. Of
 * two with one key the later counts, as in the record. */
static int add_labels(const struct order *order, struct strings *texts)
{
    const struct strings *labels = order->session->labels;
    cleanup(strings_free) struct strings seen = {0};
    int rc = 0;

    for (size_t i = labels && order->spec->labels.count ? labels->count : 0; rc == 0 && i-- > 0;) {
        const char *label = labels->items[i];
        cleanup_free char *key = strndup(label, strcspn(label, "="));

        if (key && !strings_contain(&seen, key) &&
            (strings_contain(&order->spec->labels, key) ||
             strings_contain(&order->spec->labels, label)))
            rc = strings_add(texts, key) ?: strings_add(texts, label + strlen(key) + 1);
        rc = rc ?: key ? strings_add(&seen, key) : -ENOMEM;
    }
    return rc;
}

int jwt_sign(const struct order *order, const char *audience, uint64_t now, uint64_t expires,
             struct buffer *out, struct error *err)
{
    cleanup(config_free) struct config fresh = {0};
    cleanup(buffer_free) struct buffer scope = {0};
    cleanup(strings_free) struct strings texts = {0};
    const struct config *config = order->session->config;
    const struct token_times times = {now / NS_PER_SECOND, expires / NS_PER_SECOND};
    const int rc = config_load_if_null(&config, &order->session->request->places, &fresh, err);

    if (rc < 0)
        return rc;
    /* One string with spaces between, as in RFC 8693. */
    for (size_t i = 0; i < order->spec->scope.count; i++)
        buffer_printf(&scope, "%s%s", i > 0 ? " " : "", order->spec->scope.items[i]);
    if (scope.failed || strings_add(&texts, config->issuer_url ?: "cordon") < 0 ||
        strings_add(&texts, audience ?: "") < 0 || strings_add(&texts, buffer_text(&scope)) < 0 ||
        strings_add(&texts, order->session->policy->name) < 0 || add_labels(order, &texts) < 0)
        return error_memory(err);

    const struct ask ask = {ASK_DATA(times), ASK_LIST(texts), .answers = out};
    return monitor_ask(OP_SIGN_TOKEN, &ask, err);
}

/* With any other credential, even the fingerprints must stay out of the supervisor's memory. */
bool jwt_needs_no_worker(const struct policy *policy)
{
    for (size_t i = 0; i < policy->credential_count; i++)
        if (policy->credentials[i].issuer != ISSUER_JWT ||
            policy->credentials[i].format != CREDENTIAL_FORMAT_RAW)
            return false;
    return true;
}

int jwt_write(const struct order *order, struct secret_worker_result *result)
{
    cleanup(wipe_buffer) struct buffer token = {0};
    struct error *err = &result->err;
    const uint64_t now = clock_wall();

    result->expires = mint_expiry(order, now);

    int rc = jwt_sign(order, order->spec->audience, now, result->expires, &token, err);
    rc = rc ?: fetch_check_line(token.data, err);
    rc = rc ?: mint_keep_fingerprints(order, &(struct strings){&token.data, 1}, err);
    if (rc == 0 && (rc = file_write_all(order->file, token.data, token.size)) < 0)
        error_code(err, rc, "cannot write its file");
    wipe_stack();
    return rc;
}

int jwt_issue(const struct order *order, struct secret *secret, struct error *err)
{
    cleanup(buffer_free) struct buffer token = {0};
    const uint64_t now = clock_wall();

    secret->expires = mint_expiry(order, now);
    const int rc = jwt_sign(order, order->spec->audience, now, secret->expires, &token, err);
    if (rc < 0)
        return rc;
    secret->fields = json_pack("{ss}", "token", token.data);
    return secret->fields ? 0 : error_memory(err);
}
