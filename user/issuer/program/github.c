/* A GitHub App's installation token, for named repositories and permissions. */
#include "issuer/program/http.h"

#include "base/cleanup.h"
#include "credential/jose.h"

#include <gnutls/abstract.h>
#include <string.h>
#include <time.h>

enum {
    CLOCK_DRIFT_SECONDS = 60,
    PROOF_SECONDS = 300, /* GitHub takes up to 600 */
    STATUS_UNAUTHORIZED = 401,
};

static void key_freep(gnutls_privkey_t *key)
{
    if (*key)
        gnutls_privkey_deinit(*key);
}

/* The JWT by which the app proves itself, signed with RS256. */
static int prove(const struct call *call, struct buffer *out, struct error *err)
{
    const char *pem = text_at(call->question, "key") ?: "";
    const json_int_t now = time(NULL);
    cleanup(json_decrefp) json_t *header = json_pack("{ss ss}", "alg", "RS256", "typ", "JWT");
    cleanup(json_decrefp) json_t *claims =
        json_pack("{sI sI ss}", "iat", now - CLOCK_DRIFT_SECONDS, "exp", now + PROOF_SECONDS, "iss",
                  text_at(call->spec, "app"));
    cleanup(key_freep) gnutls_privkey_t key = NULL;
    gnutls_datum_t signature = {0};

    if (gnutls_privkey_init(&key) < 0 ||
        gnutls_privkey_import_x509_raw(key,
                                       &(gnutls_datum_t){(uint8_t *)pem, (unsigned)strlen(pem)},
                                       GNUTLS_X509_FMT_PEM, NULL, 0) < 0 ||
        gnutls_privkey_get_pk_algorithm(key, NULL) != GNUTLS_PK_RSA)
        return error_set(err, EINVAL,
                         "\"from\" gave no RSA private key in PEM without a passphrase; use the "
                         ".pem file from the app's settings");
    jose_add_signed_part(out, header, claims);
    if (out->failed ||
        gnutls_privkey_sign_data2(key, GNUTLS_SIGN_RSA_SHA256, 0,
                                  &(gnutls_datum_t){(uint8_t *)out->data, (unsigned)out->size},
                                  &signature) < 0)
        return error_set(err, EIO, "cannot sign with the app's key");
    jose_add_signature(out, signature.data, signature.size);
    gnutls_free(signature.data);
    return out->failed ? error_memory(err) : 0;
}

static struct http_request address(const struct call *call, const char *method, const char *path,
                                   const char *bearer)
{
    return (struct http_request){
        .method = method,
        .url = text_at(call->spec, "url"),
        .path = path,
        .headers = {{"Accept", "application/vnd.github+json"},
                    {"X-GitHub-Api-Version", "2022-11-28"}},
        .bearer = bearer,
    };
}

/* GitHub adds the right to read metadata by itself. */
static bool is_as_asked(const struct call *call, const json_t *token)
{
    const json_t *asked = json_object_get(call->spec, "permissions");
    const char *name;
    json_t *level;

    json_object_foreach(json_object_get(token, "permissions"), name, level) {
        if (!json_equal(level, json_object_get(asked, name)) && strcmp(name, "metadata") != 0)
            return false;
    }
    return strcmp(text_at(token, "repository_selection") ?: "", "all") != 0;
}

int github_issue(struct call *call, struct error *err)
{
    cleanup(http_reply_free) struct http_reply reply = {0};
    cleanup(buffer_free) struct buffer proof = {0};
    cleanup(buffer_free) struct buffer path = {0};
    cleanup(json_decrefp) json_t *body =
        json_pack("{sO sO}", "repositories", json_object_get(call->spec, "repositories"),
                  "permissions", json_object_get(call->spec, "permissions"));

    buffer_printf(&path, "app/installations/%s/access_tokens", text_at(call->spec, "installation"));
    /* A request without a body would be granted everything. */
    int rc = !body || path.failed ? error_memory(err) : prove(call, &proof, err);
    struct http_request request = address(call, "POST", path.data, proof.data);
    request.json = body;
    rc = rc ?: http_send(call, &request, &reply, err);
    if (rc < 0)
        return rc;

    const char *token = text_at(reply.json, "token");
    if (!token)
        return error_set(err, EPROTO, "GitHub gave no token");
    rc = call_answer(
        call, "handle",
        json_pack("{ss ss ss}", "issuer", "github-app", "url", request.url, "token", token), err);
    if (rc == 0 && !is_as_asked(call, reply.json))
        return error_set(err, EPERM, "GitHub gave a token that allows more than was named");
    rc = rc ?: call_answer(call, "fields", json_pack("{ss}", "token", token), err);
    return rc
               ?: call_answer(call, "expires_at",
                              json_string(text_at(reply.json, "expires_at") ?: ""), err);
}

int github_revoke(struct call *call, struct error *err)
{
    cleanup(http_reply_free) struct http_reply reply = {0};
    const struct http_request request =
        address(call, "DELETE", "installation/token", text_at(call->spec, "token"));
    const int rc = http_send(call, &request, &reply, err);

    /* The token is its own proof here, so a refusal means that it is dead already. */
    return reply.status == STATUS_UNAUTHORIZED ? 0 : rc;
}
