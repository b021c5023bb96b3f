#include "monitor/signing.h"

#include "audit/seal_key.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "credential/es256.h"
#include "monitor/held.h"
#include "monitor/keys.h"
#include "policy/policy.h"
#include "protocol/secrets.h"

#include <inttypes.h>
#include <string.h>

enum {
    TOKEN_DELAY_SECONDS = 60, /* how long ago its asker may have read the clock */
    TOKEN_ID_SIZE = 16,
};

/* A byte that is not UTF-8 is spelled \xNN, as in the record. */
static void add_string(struct buffer *claims, const char *text, const char *after)
{
    buffer_puts(claims, "\"");
    for (size_t size; *text; text += size ?: 1) {
        uint32_t point;

        size = text_decode(text, &point);
        if (size == 0)
            buffer_printf(claims, "\\u005cx%02x", (uint8_t)*text);
        else if (point < ' ' || point == '"' || point == '\\')
            buffer_printf(claims, "\\u%04x", point);
        else
            buffer_add(claims, text, size);
    }
    buffer_printf(claims, "\"%s", after);
}

static void add_claim(struct buffer *claims, const char *name, const char *text)
{
    add_string(claims, name, ":");
    add_string(claims, text, ",");
}

/* `texts` is name, value, name, value. They get an object of their own, so none can pass for
 * another claim. */
static void add_labels(struct buffer *claims, char *const *texts)
{
    for (size_t i = 0; texts[i] && texts[i + 1]; i += 2) {
        buffer_puts(claims, i == 0 ? "\"labels\":{" : "");
        add_string(claims, texts[i], ":");
        add_string(claims, texts[i + 1], texts[i + 2] && texts[i + 3] ? "," : "},");
    }
}

/* A nameless member's number could be another's name, so it gets "uid:N": no name has a colon. */
static void add_identity(struct buffer *claims, const struct asker *asker)
{
    const struct caller *caller = &asker->caller;
    char text[128];

    /* Some relying parties, AWS among them, can test only this and the audience. */
    snprintf(text, sizeof(text), "uid:%u:policy:%s", caller->uid, held_digest());
    add_claim(claims, "sub", text);
    add_claim(claims, "session", held_claim()->id);
    add_claim(claims, "policy_sha256", held_digest());
    snprintf(text, sizeof(text), "uid:%u", caller->uid);

    const bool nameless = asker->member && strcmp(caller->name, text + strlen("uid:")) == 0;
    add_claim(claims, "user", nameless ? text : caller->name);
    buffer_printf(claims, "\"uid\":%u,", caller->uid);
}

static void add_times(struct buffer *claims, const struct token_times *times, uint64_t now)
{
    const uint64_t issued = now - times->issued <= TOKEN_DELAY_SECONDS ? times->issued : now;

    buffer_printf(claims, "\"iat\":%" PRIu64 ",\"nbf\":%" PRIu64 ",\"exp\":%" PRIu64 ",", issued,
                  issued, times->expires);
}

int signing_make_token(const struct operation_call *call, struct error *err)
{
    static const char *const chosen[TOKEN_TEXTS] = {[TOKEN_ISSUER] = "iss",
                                                    [TOKEN_AUDIENCE] = "aud",
                                                    [TOKEN_SCOPE] = "scope",
                                                    [TOKEN_POLICY] = "policy"};
    cleanup(buffer_free) struct buffer claims = {0};
    const struct token_times *times = call->data;
    const uint64_t now = clock_wall() / NS_PER_SECOND;
    uint8_t id[TOKEN_ID_SIZE];

    if (times->expires > now + POLICY_TTL_SECONDS_MAX)
        return error_set(err, ERANGE, "a token lasts %d seconds at most", POLICY_TTL_SECONDS_MAX);
    buffer_puts(&claims, "{");
    for (size_t i = 0; i < TOKEN_TEXTS; i++) {
        if (!call->texts[i])
            return error_set(err, EINVAL, "the token lacks its %s", chosen[i]);
        add_claim(&claims, chosen[i], call->texts[i]);
    }
    add_labels(&claims, call->texts + TOKEN_TEXTS);
    add_identity(&claims, call->asker);
    add_times(&claims, times, now);
    random_for_nettle(&claims.failed, sizeof(id), id);
    buffer_puts(&claims, "\"jti\":\"");
    es256_add_base64url(&claims, id, sizeof(id));
    buffer_puts(&claims, "\"}");
    if (claims.failed)
        return error_set(err, EIO, "cannot put the token's claims together");
    return keys_sign_claims(&call->asker->places, &claims, &call->reply->data, err);
}

static bool is_word(const char *text, size_t size, const char *word)
{
    return size == strlen(word) && memcmp(text, word, size) == 0;
}

/* Of two JSON members with one name, a reader takes the last. So no later member may be `session`
 * or `type`, however it is spelled: a name must be plain, with its colon right after it. */
static bool keeps_its_head(const char *rest)
{
    for (const char *at = rest; *at; at++) {
        if (*at <= ' ')
            return false;
        if (*at != '"')
            continue;

        const char *text = ++at;
        for (; *at != '"'; at++) {
            at += *at == '\\';
            if ((uint8_t)*at < ' ')
                return false;
        }

        const size_t size = (size_t)(at - text);
        if (at[1] == ':' && (strspn(text, "abcdefghijklmnopqrstuvwxyz_") != size ||
                             is_word(text, size, "session") || is_word(text, size, "type")))
            return false;
    }
    return true;
}

/* The same key seals other sessions' records, the ledger and reports. */
static bool is_own_line(const char *line, size_t size)
{
    char session[SESSION_ID_SIZE];
    char type[16];
    int end = 0;

    sscanf(line,
           "{\"v\":%*[0-9],\"seq\":%*[0-9],\"time\":\"%*[0-9TZ:.-]\",\"session\":\"%12[0-9a-f]\","
           "\"type\":\"%15[a-z.]\"%n",
           session, type, &end);
    return end > 0 && strlen(line) == size && strcmp(session, held_claim()->id) == 0 &&
           (strcmp(type, "seal") == 0 || strcmp(type, "session.end") == 0) &&
           keeps_its_head(line + end);
}

int signing_seal_line(const struct operation_call *call, struct error *err)
{
    const char *line = buffer_text(&call->request->data);
    const size_t size = call->request->data.size;
    struct strings *texts = &call->reply->texts;
    struct seal seal = {0};

    if (size > 0 && !is_own_line(line, size))
        return error_set(err, EPERM, "the monitor seals only the record of session %s",
                         held_claim()->id);

    const int rc = seal_key_sign(call->asker->places.lib, line, size, &seal, err);
    if (rc < 0)
        return rc;
    return strings_add(texts, seal.key) < 0 || strings_add(texts, seal.signature) < 0
               ? error_memory(err)
               : 0;
}
