/* OAuth 2.0 token exchange (RFC 8693), and revocation (RFC 7009). */
#include "issuer/program/http.h"

#include "base/cleanup.h"

#include <string.h>

enum {
    UNSTATED_LIFE_SECONDS = 600
};

/* A client with a secret uses Basic authentication, each half encoded first (RFC 6749, 2.3.1). */
static int send_form(struct call *call, struct buffer *form, const char *secret,
                     struct http_reply *reply, struct error *err)
{
    const char *client = text_at(call->spec, "client_id");
    const char *key = text_at(call->question, "key") ?: text_at(call->spec, "key");
    cleanup(buffer_free) struct buffer user = {0};
    cleanup(buffer_free) struct buffer password = {0};
    cleanup(buffer_free) struct buffer secrets = {0};

    if (key) {
        http_add_encoded(&user, client);
        http_add_encoded(&password, key);
    } else {
        http_add_field(form, "client_id", client);
    }
    buffer_printf(&secrets, "%s %s", secret, key ?: "");
    if (form->failed || user.failed || password.failed || secrets.failed)
        return error_memory(err);

    const struct http_request request = {
        .method = "POST",
        .url = text_at(call->spec, "url"),
        .headers = {{"Accept", "application/json"}},
        .user = user.data,
        .password = password.data,
        .form = form->data,
        .secret = secrets.data,
    };
    return http_send(call, &request, reply, err);
}

static bool is_as_asked(const json_t *asked, const char *granted)
{
    for (const char *at = granted; json_array_size(asked) > 0 && *(at += strspn(at, " "));) {
        const size_t size = strcspn(at, " ");
        bool found = false;

        for (size_t i = 0; i < json_array_size(asked); i++) {
            const json_t *scope = json_array_get(asked, i);
            found |= json_string_length(scope) == size &&
                     memcmp(json_string_value(scope), at, size) == 0;
        }
        if (!found)
            return false;
        at += size;
    }
    return true;
}

static int read_token(struct call *call, const json_t *reply, struct error *err)
{
    const char *token = text_at(reply, "access_token");
    const char *revoke_url = text_at(call->spec, "revoke_url");
    const json_t *stated = json_object_get(reply, "expires_in");
    /* Some servers write the number as a text. */
    const double life = json_is_string(stated)   ? strtod(json_string_value(stated), NULL)
                        : json_is_number(stated) ? json_number_value(stated)
                                                 : UNSTATED_LIFE_SECONDS;
    int rc = 0;

    if (!token)
        return error_set(err, EPROTO, "%s gave no access_token", text_at(call->spec, "url"));
    if (revoke_url)
        rc = call_answer(call, "handle",
                         json_pack("{ss ss ss ss* ss*}", "issuer", "token-exchange", "url",
                                   revoke_url, "token", token, "client_id",
                                   text_at(call->spec, "client_id"), "key",
                                   text_at(call->question, "key")),
                         err);
    if (rc < 0)
        return rc;
    if (!is_as_asked(json_object_get(call->spec, "scope"), text_at(reply, "scope") ?: ""))
        return error_set(err, EPERM, "its issuer gave a token with a scope that was not named");
    if (!(life >= 1))
        return error_set(err, EPROTO, "its issuer gave a token with no time left");
    return call_answer(call, "fields", json_pack("{ss}", "token", token), err)
               ?: call_answer(call, "life",
                              json_integer(life < INT32_MAX ? (json_int_t)life : INT32_MAX), err);
}

int exchange_issue(struct call *call, struct error *err)
{
    cleanup(http_reply_free) struct http_reply reply = {0};
    cleanup(buffer_free) struct buffer form = {0};
    cleanup(buffer_free) struct buffer scope = {0};
    const json_t *scopes = json_object_get(call->spec, "scope");
    const char *subject = text_at(call->question, "subject") ?: "";

    for (size_t i = 0; i < json_array_size(scopes); i++)
        buffer_printf(&scope, "%s%s", i ? " " : "", json_string_value(json_array_get(scopes, i)));
    form.failed = scope.failed;
    http_add_field(&form, "grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
    http_add_field(&form, "subject_token", subject);
    http_add_field(&form, "subject_token_type", "urn:ietf:params:oauth:token-type:jwt");
    http_add_field(&form, "requested_token_type", "urn:ietf:params:oauth:token-type:access_token");
    http_add_field(&form, "audience", text_at(call->spec, "audience"));
    http_add_field(&form, "resource", text_at(call->spec, "resource"));
    http_add_field(&form, "scope", scope.data);
    return send_form(call, &form, subject, &reply, err) ?: read_token(call, reply.json, err);
}

int exchange_revoke(struct call *call, struct error *err)
{
    cleanup(http_reply_free) struct http_reply reply = {0};
    cleanup(buffer_free) struct buffer form = {0};
    const char *token = text_at(call->spec, "token") ?: "";

    http_add_field(&form, "token", token);
    http_add_field(&form, "token_type_hint", "access_token");
    return send_form(call, &form, token, &reply, err);
}
