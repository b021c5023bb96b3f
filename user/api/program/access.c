#include "api/program/access.h"

#include "api/message.h"
#include "api/program/registry.h"
#include "base/address.h"
#include "base/cleanup.h"

#include <string.h>
#include <time.h>

#define SANDBOX_HEADER "E2b-Sandbox-Id"

enum {
    ENVD_PORT = 49983, /* by which the SDKs mean the API itself */
    PUBLIC_ID_DIGITS = 32,
};

static bool names_loopback(const char *header)
{
    const bool brackets = header[0] == '[';
    cleanup_free char *host =
        strndup(header + brackets, strcspn(header + brackets, brackets ? "]" : ":"));
    const char *last = host ? strrchr(host, '.') : NULL;
    struct address address;

    return host && (strcasecmp(last ? last + 1 : host, "localhost") == 0 ||
                    (address_parse(host, &address) == 0 && address_is_loopback(&address)));
}

int access_refuse_pages(const struct exchange *exchange, struct error *err)
{
    const struct head *head = &exchange->wire.head;

    if (wire_find(head, "Origin") || !wire_has_only(head, "Sec-Fetch-Site", "none"))
        return error_set(err, EPERM, "a web page may not call this API");
    if (exchange->server->on_loopback && !exchange->server->tls &&
        !names_loopback(exchange_header(exchange, "Host")))
        return error_set(err, EPERM, "call this API as localhost, or by its address");
    return 0;
}

/* A sandbox whose key was taken out of the file is nobody's. */
static bool find_key(struct exchange *exchange, const char *digest)
{
    const struct strings *keys = &exchange->server->keys;

    for (exchange->key = 0; exchange->key < keys->count; exchange->key++)
        if (strcmp(keys->items[exchange->key], digest) == 0)
            return true;
    return false;
}

int access_check_key(struct exchange *exchange, struct error *err)
{
    const char *key = exchange_header(exchange, "X-API-Key");
    char digest[DIGEST_TEXT_SIZE];

    return find_key(exchange, digest_text(key, strlen(key), digest))
               ? 0
               : error_set(err, EKEYREJECTED, "X-API-Key has no key of this server's");
}

/* Takes `entry`. Returns whether that is a sandbox whose time has not run out. */
static bool take_sandbox(struct exchange *exchange, json_t *entry)
{
    json_decref(exchange->sandbox);
    exchange->sandbox = entry;
    exchange->id = api_text(entry, "session");
    return json_integer_value(json_object_get(entry, "end")) > time(NULL);
}

static bool find_sandbox(struct exchange *exchange, const char *public_id)
{
    return take_sandbox(exchange, registry_find(exchange->server, REGISTRY_SANDBOXES, public_id));
}

int access_find_own(struct exchange *exchange, const char *public_id, struct error *err)
{
    const struct server *server = exchange->server;

    if (!find_sandbox(exchange, public_id) ||
        strcmp(api_text(exchange->sandbox, "key"), server->keys.items[exchange->key]) != 0 ||
        !store_is_live(&server->request.places, exchange->id))
        return error_set(err, ENOENT, "sandbox %.100s has ended, or never was", public_id);
    return 0;
}

static bool is_signed(const struct exchange *exchange)
{
    const json_t *query = exchange->query;
    const char *expiry = api_text(query, "signature_expiration");
    cleanup(buffer_free) struct buffer text = {0};
    cleanup(buffer_free) struct buffer signature = {0};
    uint8_t digest[DIGEST_SIZE];

    buffer_printf(&text, "%s:%s:%s:%s%s%s", api_text(query, "path"),
                  strcmp(exchange->wire.head.method, "GET") == 0 ? "read" : "write",
                  api_text(query, "username"), api_text(exchange->sandbox, "token"),
                  *expiry ? ":" : "", expiry);
    digest_bytes(buffer_text(&text), text.size, digest, sizeof(digest));

    cleanup(json_decrefp) json_t *encoded = api_message_from_bytes(digest, sizeof(digest));
    const char *digits = json_string_value(encoded) ?: "";
    buffer_printf(&signature, "v1_%.*s", (int)strcspn(digits, "="), digits);
    return encoded && !text.failed &&
           server_secrets_match(buffer_text(&signature), api_text(query, "signature")) &&
           (!*expiry || strtoll(expiry, NULL, 10) >= time(NULL));
}

/* Such a URL does not name its sandbox. */
static int check_signature(struct exchange *exchange, struct error *err)
{
    const struct server *server = exchange->server;
    cleanup(strings_free) struct strings ids = {0};

    registry_list(server, REGISTRY_SANDBOXES, &ids);
    for (size_t i = 0; i < ids.count; i++)
        if (take_sandbox(exchange, registry_load(server, REGISTRY_SANDBOXES, ids.items[i])) &&
            is_signed(exchange) && find_key(exchange, api_text(exchange->sandbox, "key")))
            return 0;
    return error_set(err, EKEYREJECTED, "the URL's signature is wrong, or has expired");
}

/* From the header, or else from a host of the form PORT-SANDBOX.DOMAIN. */
static int find_named(struct exchange *exchange, struct error *err)
{
    const char *dash = strchr(exchange_header(exchange, "Host"), '-');
    char in_host[PUBLIC_ID_DIGITS + 1];

    snprintf(in_host, sizeof(in_host), "%s", dash ? dash + 1 : "");
    if (!find_sandbox(exchange, wire_find(&exchange->wire.head, SANDBOX_HEADER) ?: in_host) ||
        !find_key(exchange, api_text(exchange->sandbox, "key")))
        return error_set(err, ESRCH, "the sandbox has ended, or never was");
    return 0;
}

int access_check_token(struct exchange *exchange, struct error *err)
{
    if (strcmp(exchange->path, "/files") == 0 && *api_text(exchange->query, "signature"))
        return check_signature(exchange, err);

    const int rc = find_named(exchange, err);
    if (rc == 0 && !server_secrets_match(exchange_header(exchange, "X-Access-Token"),
                                         api_text(exchange->sandbox, "token")))
        return error_set(err, EKEYREJECTED, "X-Access-Token is not this sandbox's");
    return rc;
}

uint16_t access_port_of(const struct exchange *exchange)
{
    const char *given = wire_find(&exchange->wire.head, "E2b-Sandbox-Port");
    char *end = NULL;
    const unsigned long port = strtoul(given ?: exchange_header(exchange, "Host"), &end, 10);

    if (!given && (*end != '-' || strspn(end + 1, "0123456789abcdef") != PUBLIC_ID_DIGITS))
        return 0;
    return port <= UINT16_MAX && port != ENVD_PORT ? (uint16_t)port : 0;
}

int access_check_traffic(struct exchange *exchange, struct error *err)
{
    const int rc = find_named(exchange, err);

    if (rc == 0 && json_object_get(exchange->sandbox, "private") &&
        !server_secrets_match(exchange_header(exchange, "E2b-Traffic-Access-Token"),
                              api_text(exchange->sandbox, "traffic_token")))
        return error_set(err, EPERM, "this sandbox's ports need its E2b-Traffic-Access-Token");
    return rc;
}

int access_check_user(const struct exchange *exchange, struct error *err)
{
    const char *basic = exchange_header(exchange, "Authorization");
    cleanup(buffer_free) struct buffer login = {0};

    if (strncasecmp(basic, "Basic ", strlen("Basic ")) == 0) {
        cleanup(json_decrefp) json_t *encoded = json_string(basic + strlen("Basic "));

        if (api_message_to_bytes(encoded, &login, err) < 0)
            return error_set(err, EINVAL, "Authorization is not in base64");
    } else {
        buffer_puts(&login, api_text(exchange->query, "username"));
    }

    const char *user = login.data ? strsep(&(char *){login.data}, ":") : "";
    if (!*user || strcmp(user, "user") == 0 ||
        strcmp(user, exchange->server->request.caller.name) == 0)
        return 0;
    return error_set(
        err, EPERM,
        "a sandbox of cordon's has one user, so nothing runs as \"%.60s\"; leave `user` out", user);
}
