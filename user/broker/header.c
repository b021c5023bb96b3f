#include "broker/header.h"

#include "base/cleanup.h"

#include <ctype.h>
#include <nettle/base64.h>
#include <string.h>

enum {
    BASIC_TEXT_MAX = 1024
};

/* Each list has a space before and after every name. */
#define HOP_BY_HOP " connection keep-alive proxy-connection te trailer "

static const struct {
    enum header_role role;
    const char *names;
} roles[] = {
    {HEADER_HOST, " host "},
    {HEADER_LENGTH, " content-length "},
    {HEADER_TRANSFER, " transfer-encoding "},
    {HEADER_UPGRADE, " upgrade "},
    {HEADER_DROPPED, HOP_BY_HOP "expect "},
    {HEADER_RESHAPING, " accept-encoding accept-charset a-im range if-range request-range "
                       "sec-websocket-extensions "},
    {HEADER_OVERRIDE, " x-http-method-override x-http-method x-method-override x-original-method "
                      "x-forwarded-method x-original-url x-original-uri x-rewrite-url "
                      "x-forwarded-uri x-forwarded-prefix x-envoy-original-path forwarded "
                      "x-forwarded-host x-forwarded-server x-original-host x-host "
                      "x-http-host-override "},
    {HEADER_CREDENTIAL, " authorization proxy-authorization x-authorization cookie cookie2 "
                        "x-api-key api-key apikey x-apikey x-api-token x-auth-token x-auth-key "
                        "x-access-token x-goog-api-key x-amz-security-token x-vault-token "
                        "ocp-apim-subscription-key private-token job-token deploy-token "},
};

static const char never_returned[] = HOP_BY_HOP "content-length transfer-encoding upgrade alt-svc ";
/*
 * A cookie that a key earned may be worth as much as the key, and a request that sent it back
 * would be refused anyway.
 */
static const char not_returned_if_masked[] = " accept-ranges set-cookie set-cookie2 ";

/* CGI and similar interfaces map "_" and "-" to one variable, so they compare as equal. */
static int fold(char letter)
{
    return letter == '_' ? '-' : tolower((unsigned char)letter);
}

static bool is_same_name(const char *name, const char *known, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (fold(name[i]) != fold(known[i]))
            return false;
    return name[size] == '\0';
}

static bool is_listed(const char *name, const char *list)
{
    for (size_t size; (size = strcspn(++list, " ")) > 0; list += size)
        if (is_same_name(name, list, size))
            return true;
    return false;
}

static bool is_token(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return false;
    return name[0];
}

enum header_role header_role_of(const struct plan *plan, const char *name)
{
    if (!is_token(name))
        return HEADER_MALFORMED;
    for (size_t i = 0; i < ARRAY_SIZE(roles); i++) {
        const enum header_role role = roles[i].role;
        const bool frames = role == HEADER_LENGTH || role == HEADER_TRANSFER;

        if (is_listed(name, roles[i].names))
            return frames && strchr(name, '_') ? HEADER_MALFORMED : role;
    }
    for (size_t i = 0; i < plan->route_count; i++)
        if (route_has_key(&plan->routes[i]) &&
            is_same_name(name, plan->routes[i].header, strlen(plan->routes[i].header)))
            return HEADER_CREDENTIAL;
    return HEADER_PASSED;
}

bool header_is_returned(const char *name, bool masked)
{
    return is_token(name) && !is_listed(name, never_returned) &&
           !(masked && is_listed(name, not_returned_if_masked));
}

bool header_value_is_clean(const char *value)
{
    for (; *value; value++)
        if (iscntrl((unsigned char)*value) && *value != '\t')
            return false;
    return true;
}

void header_add_basic(struct buffer *out, const char *user, const char *password)
{
    const char *const parts[] = {user, ":", password};
    struct base64_encode_ctx context;
    char text[BASE64_ENCODE_FINAL_LENGTH];

    /* A byte at a time, which leaves no other copy of the password. */
    base64_encode_init(&context);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        for (const char *at = parts[i]; *at; at++)
            buffer_add(out, text, base64_encode_single(&context, text, (uint8_t)*at));
    buffer_add(out, text, base64_encode_final(&context, text));
}

/* As the password of any user, or as a user with no password. */
static bool basic_holds(const char *text, const char *secret)
{
    char pair[BASE64_DECODE_LENGTH(BASIC_TEXT_MAX) + 1] = "";
    struct base64_decode_ctx context;
    size_t size = sizeof(pair) - 1;

    base64_decode_init(&context);
    if (strlen(text) > BASIC_TEXT_MAX ||
        !base64_decode_update(&context, &size, (uint8_t *)pair, strlen(text), text))
        return false;

    char *colon = strchr(pair, ':');
    if (!colon || strlen(pair) != size)
        return false;
    *colon = '\0';
    return strcmp(colon[1] ? colon + 1 : pair, secret) == 0;
}

bool header_value_holds(const char *value, const char *prefix, const char *secret)
{
    const char *space = strchr(value, ' ');

    if (strncmp(value, prefix, strlen(prefix)) == 0 && strcmp(value + strlen(prefix), secret) == 0)
        return true;
    if (strncasecmp(value, "Basic ", strlen("Basic ")) == 0 && basic_holds(space + 1, secret))
        return true;
    return strcmp(space ? space + 1 : value, secret) == 0;
}
