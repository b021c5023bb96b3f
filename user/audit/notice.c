/* A line reads "denied WHAT to PROGRAM: WHY; REMEDY". In audit mode it starts "WHAT would be
 * denied". A flag comes last, ready to be copied, and only when it would allow that one thing: a
 * session must not be able to word a wider rule. Only cordon chooses one, in `remedy`. */
#include "audit/notice.h"

#include "audit/mask.h"
#include "base/cleanup.h"
#include "base/word.h"

#include <ctype.h>
#include <string.h>

enum {
    NOTICE_LIMIT = 100,
    SERVER_LIMIT = 10, /* so that a suite with many servers leaves room for denials */
    HOST_NAME_LIMIT = 253,
    HTTPS_PORT = 443, /* a lookup has no port; another one gets a line of its own later */
};

struct notices {
    struct strings told;
    unsigned servers;
    bool full;
};

static bool is(const char *text, const char *word)
{
    return text && strcmp(text, word) == 0;
}

/* Neither a wildcard, nor an address, nor anything else that a rule reads differently. */
static bool is_host_name(const char *host)
{
    if (!host || !*host || strlen(host) > HOST_NAME_LIMIT || strchr(".-", host[0]) ||
        strstr(host, ".."))
        return false;
    for (const char *next = host; *next; next++)
        if (!isalnum((unsigned char)*next) && !strchr("_.-", *next))
            return false;
    const char *dot = strrchr(host, '.');
    return isalpha((unsigned char)(dot ? dot[1] : host[0]));
}

static bool is_file_path(const char *path)
{
    const size_t size = path ? strlen(path) : 0;
    const char *last = size ? strrchr(path, '/') : NULL;

    return last && path[0] == '/' && last[1] && !is(last, "/.") && !is(last, "/..") &&
           !strstr(path, " (deleted)") && strncmp(path, "/memfd:", 7) != 0 && !mask_shows_in(path);
}

static void suggest(struct buffer *out, const char *flag, const char *value)
{
    buffer_printf(out, "; allow it with %s ", flag);
    word_add(out, value);
}

static void suggest_address(struct buffer *out, const struct event *event, const char *host)
{
    cleanup(buffer_free) struct buffer rule = {0};
    char text[INET6_ADDRSTRLEN];

    if ((!host && !event->address) || !event->port)
        return;
    if (is(event->protocol, "udp"))
        buffer_puts(&rule, "udp://");
    word_add_endpoint(&rule, host ? host : address_format(event->address, text), event->port);
    if (!rule.failed)
        suggest(out, "--allow-net", rule.data);
}

/* "localhost" is 127.0.0.1 and ::1, not the rest of 127.0.0.0/8. */
static bool is_localhost(const struct address *address)
{
    const struct address v4 = address_from_v4((const uint8_t[]){127, 0, 0, 1});

    return address &&
           (address_is_v4(address) ? address_equal(address, &v4) : address_is_loopback(address));
}

static void advise_destination(struct buffer *out, const struct event *event)
{
    cleanup(buffer_free) struct buffer rule = {0};

    if (event->host && mask_shows_in(event->host))
        return;
    if (is(event->protocol, "unix")) {
        if (is_file_path(event->path))
            buffer_printf(&rule, "unix:%s", event->path);
        if (rule.data)
            suggest(out, "--allow-net", rule.data);
    } else if (is_localhost(event->address)) {
        suggest_address(out, event, "localhost");
    } else {
        const bool by_name =
            is_host_name(event->host) && !(event->address && address_is_loopback(event->address));
        suggest_address(out, event, by_name ? event->host : NULL);
    }
}

static void advise_broker(struct buffer *out, const struct event *event)
{
    buffer_puts(out, "; see credentials.");
    word_add_short(out, event->name);
    buffer_puts(out, ".broker in the policy");
}

static void advise_wider(struct buffer *out, const char *rule)
{
    if (mask_shows_in(rule))
        return;
    if (rule[0] == '$')
        buffer_puts(out, "; the remedy lets the session run whatever it writes");
    suggest(out, "--allow-exec", rule);
}

static void advise_held(struct buffer *out, const struct event *event)
{
    (void)event;
    buffer_puts(out, "; allow it with --workspace-mode disposable");
}

static void advise_declare(struct buffer *out, const struct event *event)
{
    if (event->type == EVENT_CONNECT)
        advise_destination(out, event);
    else if (event->type == EVENT_DNS && is_host_name(event->host))
        suggest(out, "--allow-net", event->host);
    else if (event->type == EVENT_HTTP && event->name)
        advise_broker(out, event);
    else if (event->type == EVENT_HTTP && is_host_name(event->host))
        suggest_address(out, event, event->host);
    else if (event->type == EVENT_EXEC && event->remedy)
        advise_wider(out, event->remedy);
    else if (event->type == EVENT_EXEC && is_file_path(event->path))
        suggest(out, "--allow-exec", event->path);
}

static void advise_rule(struct buffer *out, const struct event *event)
{
    if (event->rule) {
        buffer_puts(out, ", ");
        word_add_short(out, event->rule);
    }
}

static void advise_listen(struct buffer *out, const struct event *event)
{
    buffer_printf(out, "; allow it with network.listen: [%u]", event->port);
}

static void advise_any_protocol(struct buffer *out, const struct event *event)
{
    suggest_address(out, event, NULL);
}

static void advise_tls_name(struct buffer *out, const struct event *event)
{
    if (is_host_name(event->host))
        suggest_address(out, event, event->host);
}

static void advise_local(struct buffer *out, const struct event *event)
{
    cleanup(buffer_free) struct buffer rule = {0};
    char text[INET6_ADDRSTRLEN];

    if (!event->address_count)
        return;
    word_add_endpoint(&rule, address_format(event->addresses, text), HTTPS_PORT);
    suggest(out, "--allow-net", buffer_text(&rule));
}

static void advise_private(struct buffer *out, const struct event *event)
{
    const char *wildcard = event->rule ? strstr(event->rule, "*.") : NULL;
    const char *dot = is_host_name(event->host) ? strchr(event->host, '.') : NULL;
    const char *domain = wildcard ? wildcard + 2 : dot ? dot + 1 : NULL;
    cleanup_free char *name = domain ? strndup(domain, strcspn(domain, ":")) : NULL;

    if (is_host_name(name))
        buffer_printf(out, "; allow it with network.private_names: [%s]", name);
}

static const struct explanation {
    enum event_reason reason;
    const char *why;
    void (*advise)(struct buffer *out, const struct event *event);
} explanations[] = {
    {REASON_UNDECLARED, "it is not declared", advise_declare},
    {REASON_DENY_RULE, "it matches a deny rule", advise_rule},
    {REASON_HOST_SERVICE, "that port is the host's, not the session's", advise_destination},
    {REASON_INBOUND, "it came from outside the session", advise_listen},
    {REASON_MULTICAST, "no rule allows multicast or broadcast", NULL},
    {REASON_PACKET, "no rule allows anything but plain TCP and UDP packets", NULL},
    {REASON_SOCKET_KIND, "no rule allows that kind of socket", NULL},
    {REASON_NAME_SERVER, "names are looked up through cordon's resolver, on port 53", NULL},
    {REASON_SOURCE_PORT,
     "its local port makes it a server, which stays on localhost; bind port 0, or one from 32768 "
     "up",
     NULL},
    {REASON_TLS_NAME, "that TLS server name is not declared for the address", advise_tls_name},
    {REASON_TLS_NO_NAME, "it gave no TLS server name", advise_any_protocol},
    {REASON_TLS_UNREADABLE, "it did not start with a readable TLS hello", advise_any_protocol},
    {REASON_REBINDING_LOCAL, "it resolves to a loopback, link-local or host address", advise_local},
    {REASON_REBINDING_PRIVATE, "a wildcard led to a private address", advise_private},
    {REASON_CHANGED,
     "the declared file changed after the session began; a new session declares it as it is now",
     NULL},
    {REASON_LOADER, "the dynamic loader is not a program; declare and start the program itself",
     NULL},
    {REASON_LIBRARY, "it is undeclared code outside the library directories", advise_declare},
    {REASON_HELD, "the host may run that file unasked, so a direct workspace keeps it read-only",
     advise_held},
    {REASON_RUNNING, "it is not declared, and was running already", advise_declare},
    {REASON_OUTSIDE_SESSION, "that process is outside the session", NULL},
    {REASON_EXPIRED, "it has expired; see ttl and renew in the policy", NULL},
    {REASON_BROKERED, "a brokered name is reached only through the broker, on its port", NULL},
    {REASON_PROXY, "only cordon may use the proxy; remove the client's proxy setting", NULL},
    {REASON_HTTP_HOST, "its Host or TLS server name is not the brokered host", NULL},
    {REASON_HTTP_METHOD, "no rule allows that method, or an upgrade", NULL},
    {REASON_HTTP_PATH, "servers could read its path in more than one way", NULL},
    {REASON_HTTP_MALFORMED, "its headers are malformed, doubled or in conflict", NULL},
    {REASON_HTTP_OVERRIDE, "it asks for another method, path or host than its own", NULL},
    {REASON_HTTP_CREDENTIAL, "it brings a credential or cookie that is not the stand-in", NULL},
};

static void add_connection(struct buffer *out, const struct event *event)
{
    char text[INET6_ADDRSTRLEN];
    const char *address = event->address ? address_format(event->address, text) : NULL;

    buffer_puts(out, event->path || event->host || address ? "" : "a socket of kind ");
    word_add_short(out, event->protocol ? event->protocol : "unknown");
    if (event->reason == REASON_INBOUND) {
        buffer_printf(out, " from %s to port %u", address ? address : "outside", event->port);
    } else if (event->path) {
        buffer_puts(out, " ");
        word_add_short(out, event->path);
    } else if (event->host || address) {
        buffer_puts(out, " ");
        word_add_endpoint(out, event->host ? event->host : address, event->port);
    }
}

static void add_named(struct buffer *out, const char *what, const char *name)
{
    buffer_puts(out, what);
    word_add_short(out, name ? name : "");
}

static void add_request(struct buffer *out, const struct event *event)
{
    add_named(out, "the request ", event->method);
    add_named(out, " ", event->path);
    if (event->host)
        add_named(out, " for ", event->host);
}

/* What was denied, to whom, and why. Two events with the same words here are one notice. */
static void add_denial(struct buffer *out, const struct event *event, const char *why)
{
    buffer_puts(out, event->unenforced ? "" : event->held ? "holding " : "denied ");
    if (event->type == EVENT_CONNECT)
        add_connection(out, event);
    else if (event->type == EVENT_DNS)
        add_named(out, "the lookup of ", event->host);
    else if (event->type == EVENT_HTTP)
        add_request(out, event);
    else if (event->type == EVENT_FILE)
        add_named(out, "the change of ", event->path);
    else if (event->type == EVENT_CREDENTIAL)
        add_named(out, "the credential ", event->name);
    else
        add_named(out, event->reason == REASON_LIBRARY ? "the library " : "the program ",
                  event->path);
    buffer_puts(out, event->unenforced ? " would be denied" : "");
    if (event->program && *event->program)
        add_named(out, " to ", event->program);
    if (why)
        buffer_printf(out, ": %s", why);
    buffer_puts(out, event->held ? "; it goes on if `cordon approve` allows it" : "");
}

static void add_proxy_failure(struct buffer *out, const struct event *event)
{
    buffer_puts(out, "cannot reach ");
    add_connection(out, event);
    buffer_printf(out, ": %s", event->message);
}

static void add_server(struct buffer *out, const struct event *event)
{
    if (event->program && *event->program)
        word_add_short(out, event->program);
    else
        buffer_puts(out, "a program");
    buffer_printf(out,
                  " serves port %u, which only the session can reach; open it with --listen %u",
                  event->port, event->port);
}

static const struct explanation *explain(enum event_reason reason)
{
    static const struct explanation none = {0};

    for (size_t i = 0; i < ARRAY_SIZE(explanations); i++)
        if (explanations[i].reason == reason)
            return &explanations[i];
    return &none;
}

struct notices *notices_new(void)
{
    return calloc(1, sizeof(struct notices));
}

void notices_add(struct notices *notices, const struct event *event, struct buffer *out)
{
    cleanup(buffer_free) struct buffer line = {0};
    const struct explanation *explanation = explain(event->reason);

    if (event->quiet || notices->full)
        return;
    if (event->type == EVENT_LOST)
        buffer_puts(&line, "some events are missing from the record, which counts them as lost; "
                           "every verdict still held");
    else if (event->type == EVENT_HTTP && event->verdict == VERDICT_ALLOW && event->reason)
        add_named(&line, "the broker answered 502, with the cause in its body, for ", event->host);
    else if (event->reason == REASON_UNREACHABLE && notices->servers < SERVER_LIMIT)
        add_server(&line, event);
    else if (event->reason == REASON_PROXY_FAILED)
        add_proxy_failure(&line, event);
    else if (event->reason == REASON_UPSTREAM_FAILED)
        add_named(&line, "no name server answered for the declared name ", event->host);
    else if (event->verdict == VERDICT_DENY && event->type != EVENT_GRANT)
        add_denial(&line, event, explanation->why);
    if (!line.data || line.failed || strings_contain(&notices->told, line.data))
        return;

    if (notices->told.count == NOTICE_LIMIT || strings_add(&notices->told, line.data) < 0) {
        notices->full = true;
        buffer_puts(out, "cordon: further denials are not shown; `cordon events --denied` has "
                         "them all\n");
        return;
    }
    notices->servers += event->reason == REASON_UNREACHABLE;
    if (explanation->advise && !event->held)
        explanation->advise(&line, event);
    buffer_printf(out, "cordon: %s\n", line.data);
}

void notices_freep(struct notices **notices)
{
    if (*notices)
        strings_free(&(*notices)->told);
    free(take_pointer(notices));
}
