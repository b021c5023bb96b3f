/* Destinations come from connections, which have a port. A lookup alone seldom needs a rule. */
#include "learn/observed.h"

#include "audit/line.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "policy/destination.h"
#include "policy/hostname.h"

#include <string.h>

enum {
    ADDRESSES_MAX = 32 /* remembered for one need */
};

static bool has(const json_t *line, const char *key, const char *value)
{
    return strcmp(line_text(line, key), value) == 0;
}

/* Appends the rule for one port of `host`, if a policy would read it as that host and as `kind`. */
static bool spell(const char *host, enum destination_kind kind, uint16_t port, bool udp,
                  struct buffer *out)
{
    cleanup(destination_free) struct destination to = {0};
    cleanup(buffer_free) struct buffer text = {0};
    const bool brackets = kind == DESTINATION_NETWORK && strchr(host, ':');
    struct error refusal;

    buffer_printf(&text, "%s%s%s%s:%u", udp ? "udp://" : "", brackets ? "[" : "", host,
                  brackets ? "]" : "", port);
    if (text.failed || destination_parse(text.data, DESTINATION_TO_ALLOW, &to, &refusal) < 0 ||
        to.kind != kind || (kind == DESTINATION_NAME && strcasecmp(to.name, host) != 0))
        return false;
    destination_format(&to, DESTINATION_TO_ALLOW, out);
    return !out->failed;
}

static void remember(struct observed *observed, struct need *need, const char *address)
{
    if (address && *address && need->addresses.count < ADDRESSES_MAX &&
        !strings_contain(&need->addresses, address) && strings_add(&need->addresses, address) < 0)
        observed->failed = true;
}

static uint16_t port_of(const json_t *line)
{
    return (uint16_t)json_integer_value(json_object_get(line, "port"));
}

static bool note_endpoint(struct observed *observed, const json_t *line, const char *host,
                          enum destination_kind kind, const char *why)
{
    cleanup(buffer_free) struct buffer rule = {0};
    const bool udp = has(line, "protocol", "udp");

    if (!spell(host, kind, port_of(line), udp, &rule))
        return false;

    struct need *need = observed_note(observed, NEED_DESTINATION, rule.data, line);
    if (need) {
        need->port = port_of(line);
        need->udp = udp;
        need->why = why;
        remember(observed, need, line_text(line, "address"));
    }
    return true;
}

static void remark(struct observed *observed, const json_t *line, const char *why)
{
    cleanup(buffer_free) struct buffer text = {0};
    const char *host = line_text(line, "host");

    buffer_printf(&text, "%s %s%s", line_text(line, "protocol"),
                  *host ? host : line_text(line, "address"), line_text(line, "path"));
    if (port_of(line))
        buffer_printf(&text, " port %u", port_of(line));
    observed_remark(observed, buffer_text(&text), line, why);
}

static bool note_socket(struct observed *observed, const json_t *line)
{
    const char *path = line_text(line, "path");
    char rule[PATH_MAX + sizeof("unix:")];

    if (path[0] != '/' || !text_is_legible(path) || strpbrk(path, " \\*"))
        return false;
    snprintf(rule, sizeof(rule), "unix:%s", path);
    observed_note(observed, NEED_DESTINATION, rule, line);
    return true;
}

/* A name never opens one of the host's own addresses, so those need a rule as well. */
static bool note_host(struct observed *observed, const json_t *line)
{
    const char *host = line_text(line, "host"), *text = line_text(line, "address");
    const char *const own = "a service of this host";
    const bool named = note_endpoint(observed, line, host, DESTINATION_NAME, NULL);
    const struct need *lookup = named ? observed_need(observed, NEED_LOOKUP, host) : NULL;
    struct address address;

    if (address_parse(text, &address) < 0 || (!named && has(line, "reason", "tls-name")))
        return named;
    if (strcmp(text, "127.0.0.1") == 0 || strcmp(text, "::1") == 0)
        return note_endpoint(observed, line, "localhost", DESTINATION_LOCALHOST, own);
    if (address_is_loopback(&address) || (lookup && lookup->local))
        return note_endpoint(observed, line, text, DESTINATION_NETWORK, own);
    return named || note_endpoint(observed, line, text, DESTINATION_NETWORK, "reached by address");
}

void observed_note_connect(struct observed *observed, const json_t *line)
{
    const bool allowed = has(line, "verdict", "allow");
    char port[sizeof("65535")];

    if (allowed && *line_text(line, "reason"))
        return;
    snprintf(port, sizeof(port), "%u", port_of(line));
    if (has(line, "reason", "inbound") && has(line, "protocol", "tcp") && port_of(line))
        observed_note(observed, NEED_LISTEN, port, line);
    else if (has(line, "reason", "deny-rule"))
        remark(observed, line, "a deny rule covers it");
    else if (!allowed && !has(line, "reason", "undeclared") &&
             !has(line, "reason", "host-service") && !has(line, "reason", "tls-name"))
        remark(observed, line, "a rule for it would not help; the record has the reason");
    else if (!(has(line, "protocol", "unix") ? note_socket : note_host)(observed, line))
        remark(observed, line, "no rule names just that");
}

void observed_note_lookup(struct observed *observed, const json_t *line)
{
    const char *host = line_text(line, "host");
    const json_t *addresses = json_object_get(line, "addresses");

    if (hostname_is_below(host, strlen(host), "in-addr.arpa") ||
        hostname_is_below(host, strlen(host), "ip6.arpa"))
        return;
    if (has(line, "reason", "deny-rule")) {
        observed_remark(observed, host, line, "a deny rule covers it");
        return;
    }

    struct need *need = observed_note(observed, NEED_LOOKUP, host, line);
    if (!need)
        return;
    need->local |= has(line, "reason", "rebinding-local");
    need->refused |= has(line, "verdict", "deny") && !line_is_unenforced(line);
    need->wanted |= has(line, "query", "SRV") || has(line, "query", "TXT");
    for (size_t i = 0; i < json_array_size(addresses); i++)
        remember(observed, need, json_string_value(json_array_get(addresses, i)));
}

static bool extends(const char *longer, const char *name)
{
    const size_t size = strlen(name);

    return strncmp(longer, name, size) == 0 && longer[size] == '.';
}

/* A stub tries a name as typed and under each search domain. An answer settles which was meant.
 * Without one it is the typed name, but for a single label, which only a container's rules expand.
 */
static bool is_guess(const struct observed *observed, const struct need *lookup)
{
    for (size_t i = 0; !lookup->addresses.count && i < observed->count; i++) {
        const struct need *other = observed->needs[i];

        if (other->kind != NEED_LOOKUP)
            continue;
        if (extends(lookup->text, other->text) && (observed->container || strchr(other->text, '.')))
            return true;
        if (extends(other->text, lookup->text) && !observed->container &&
            !strchr(lookup->text, '.'))
            return true;
    }
    return false;
}

static bool is_rule_for(const struct need *destination, const char *name)
{
    const char *scheme = strstr(destination->text, "://");
    const char *host = scheme ? scheme + strlen("://") : destination->text;

    return strncmp(host, name, strlen(name)) == 0 && strchr(":", host[strlen(name)]);
}

static bool shares_address(const struct need *a, const struct need *b)
{
    for (size_t i = 0; i < a->addresses.count; i++)
        if (strings_contain(&b->addresses, a->addresses.items[i]))
            return true;
    return false;
}

static void propose(struct observed *observed, struct need *lookup, const struct need *like,
                    const char *why)
{
    cleanup(buffer_free) struct buffer rule = {0};

    if (spell(lookup->text, DESTINATION_NAME, like ? like->port : PORT_HTTPS, like && like->udp,
              &rule))
        observed_move(observed, lookup, NEED_DESTINATION, rule.data, why);
    else
        observed_move(observed, lookup, NEED_REMARK, lookup->text, "no rule names just that");
}

static void settle(struct observed *observed, struct need *lookup)
{
    const struct need *neighbour = NULL;

    lookup->dropped = true;
    for (size_t i = 0; i < observed->count; i++) {
        const struct need *other = observed->needs[i];

        if ((other->kind == NEED_DESTINATION || other->kind == NEED_REQUESTS) &&
            is_rule_for(other, lookup->text))
            return;
        if (other->kind == NEED_DESTINATION && shares_address(lookup, other))
            neighbour = other;
    }
    if (is_guess(observed, lookup))
        return;
    /* A connection is recorded under only one of the names that led to its address. */
    if (neighbour)
        propose(observed, lookup, neighbour,
                "looked up, and one of its addresses was connected to");
    else if (lookup->local)
        observed_move(observed, lookup, NEED_REMARK, lookup->text,
                      "it leads to a local address, which needs a rule with a port");
    else if (lookup->wanted)
        propose(observed, lookup, NULL, "for its SRV or TXT records");
    else if (lookup->refused)
        propose(observed, lookup, NULL, "its lookup was denied, so port 443 is a guess");
    else
        observed_move(observed, lookup, NEED_REMARK, lookup->text,
                      "looked up, but never connected to");
}

void observed_settle_lookups(struct observed *observed)
{
    for (size_t i = 0; i < observed->count; i++)
        if (need_is(observed->needs[i], NEED_LOOKUP))
            settle(observed, observed->needs[i]);
}
