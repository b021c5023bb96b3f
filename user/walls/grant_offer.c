#include "walls/grant_offer.h"

#include "audit/mask.h"
#include "base/address.h"
#include "base/text.h"
#include "policy/hostname.h"

#include <stdio.h>
#include <string.h>

static const char *text_of(const json_t *line, const char *key)
{
    return json_string_value(json_object_get(line, key)) ?: "";
}

static bool has(const json_t *line, const char *key, const char *value)
{
    return strcmp(text_of(line, key), value) == 0;
}

/* Neither a wildcard, nor an address, nor anything else that a rule reads differently. */
static bool is_plain_name(const char *host)
{
    const char *dot = strrchr(host, '.');
    const char *last = dot ? dot + 1 : host;

    return strlen(host) < HOSTNAME_SIZE && last[0] >= 'a' && last[0] <= 'z' &&
           !host[strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789_.-")] &&
           strcmp(host, "localhost") != 0;
}

static bool offer_connection(const json_t *line, struct grant_order *out)
{
    const json_int_t port = json_integer_value(json_object_get(line, "port"));
    const bool udp = has(line, "protocol", "udp");
    const char *host = text_of(line, "host");
    char number[INET6_ADDRSTRLEN];
    struct address address;

    if ((!udp && !has(line, "protocol", "tcp")) || port == 0 ||
        address_parse(text_of(line, "address"), &address) < 0)
        return false;

    const bool named = is_plain_name(host) && !address_is_loopback(&address);
    const bool brackets = !named && !address_is_v4(&address);
    snprintf(out->text, sizeof(out->text), "%s%s%s%s:%d", udp ? "udp://" : "", brackets ? "[" : "",
             named ? host : address_format(&address, number), brackets ? "]" : "", (int)port);
    return named || !has(line, "reason", "tls-name");
}

/* A backslash may be the record's spelling of another byte. */
static bool offer_program(const char *path, struct grant_order *out)
{
    out->kind = GRANT_ALLOW_EXEC;
    return path[0] == '/' && text_is_legible(path) && !strchr(path, '\\') && !mask_shows_in(path) &&
           (size_t)snprintf(out->text, sizeof(out->text), "%s", path) < sizeof(out->text);
}

bool grant_offer(const json_t *line, struct grant_order *out)
{
    const bool undeclared = has(line, "reason", "undeclared");

    *out = (struct grant_order){.kind = GRANT_ALLOW_NET};
    if (!has(line, "verdict", "deny") || json_is_false(json_object_get(line, "enforced")))
        return false;
    if (mask_shows_in(text_of(line, "host")))
        return false;
    if (has(line, "type", "connect"))
        return (undeclared || has(line, "reason", "host-service") ||
                has(line, "reason", "tls-name")) &&
               offer_connection(line, out);
    if (has(line, "type", "exec"))
        return (undeclared || has(line, "reason", "library")) &&
               offer_program(text_of(line, "path"), out);
    if (!has(line, "type", "dns") || !undeclared || !is_plain_name(text_of(line, "host")))
        return false;
    snprintf(out->text, sizeof(out->text), "%s:443", text_of(line, "host"));
    return true;
}
