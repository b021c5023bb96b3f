#include "broker/check.h"

#include "base/cleanup.h"
#include "broker/header.h"
#include "policy/requests.h"

#include <ctype.h>
#include <string.h>

enum {
    LENGTH_DIGITS_MAX = 18
};

/* The values of the headers that a request may have only one of. */
struct singles {
    const char *host;
    const char *length;
    const char *transfer;
    const char *upgrade;
    const char *credential;
    bool more_credentials;
};

static const char *const credential_parameters[] = {"access_token", "api_key", "apikey",
                                                    "private_token"};

static bool refuse(struct finding *out, enum refusal refusal, const char *why)
{
    out->refusal = refusal;
    out->why = why;
    return false;
}

static bool keep_single(const char **single, const char *value)
{
    const bool first = !*single;

    *single = value;
    return first;
}

static bool check_header(const struct plan *plan, const struct header *header,
                         struct singles *singles, struct finding *out)
{
    const char *value = header->value;

    switch (header_value_is_clean(value) ? header_role_of(plan, header->name) : HEADER_MALFORMED) {
    case HEADER_PASSED:
    case HEADER_DROPPED:
    case HEADER_RESHAPING:
        return true;
    case HEADER_HOST:
        return keep_single(&singles->host, value) ||
               refuse(out, REFUSAL_MALFORMED, "the Host header is doubled");
    case HEADER_LENGTH:
        return keep_single(&singles->length, value) ||
               refuse(out, REFUSAL_MALFORMED, "the Content-Length header is doubled");
    case HEADER_TRANSFER:
        return keep_single(&singles->transfer, value) ||
               refuse(out, REFUSAL_MALFORMED, "the Transfer-Encoding header is doubled");
    case HEADER_CREDENTIAL:
        singles->more_credentials |= !keep_single(&singles->credential, value);
        return true;
    case HEADER_UPGRADE:
        return keep_single(&singles->upgrade, value) ||
               refuse(out, REFUSAL_MALFORMED, "the Upgrade header is doubled");
    case HEADER_OVERRIDE:
        return refuse(out, REFUSAL_OVERRIDE, "a header asks for another method, path or host");
    case HEADER_MALFORMED:
        break;
    }
    return refuse(out, REFUSAL_MALFORMED, "a header has a byte that it may not have");
}

static bool check_framing(const struct head *head, const struct singles *singles,
                          struct finding *out)
{
    const char *length = singles->length ?: "0";
    const size_t digits = strspn(length, "0123456789");

    if (singles->length && singles->transfer)
        return refuse(out, REFUSAL_MALFORMED, "it has both Content-Length and Transfer-Encoding");
    if (singles->transfer && strcasecmp(singles->transfer, "chunked") != 0)
        return refuse(out, REFUSAL_MALFORMED, "the only Transfer-Encoding is chunked");
    if (digits == 0 || digits > LENGTH_DIGITS_MAX || length[digits])
        return refuse(out, REFUSAL_MALFORMED, "the Content-Length is not a number");

    /* A server that expects no body would read it as another request, but not after one that
     * closes the connection. */
    const bool has_body = singles->transfer || length[strspn(length, "0")];
    const bool get = strcmp(head->method, "GET") == 0;
    out->last = has_body && (get || strcmp(head->method, "HEAD") == 0);
    out->websocket = singles->upgrade != NULL;
    return !singles->upgrade ||
           (get && !has_body && strcasecmp(singles->upgrade, "websocket") == 0) ||
           refuse(out, REFUSAL_METHOD, "the only Upgrade is that of a GET to websocket");
}

static bool check_method(const char *method, struct finding *out)
{
    const size_t size = strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-");

    if (size == 0 || size >= MESSAGE_METHOD_SIZE || method[size])
        return refuse(out, REFUSAL_METHOD, "the method is not a word in capitals");
    if (strcmp(method, REQUESTS_WEBSOCKET) == 0)
        return refuse(out, REFUSAL_METHOD, "a WebSocket starts with a GET");
    if (strcmp(method, "CONNECT") == 0 || strcmp(method, "TRACE") == 0 ||
        strcmp(method, "TRACK") == 0)
        return refuse(out, REFUSAL_METHOD, "no rule allows CONNECT, TRACE or TRACK");
    return true;
}

static bool check_target(const char *target, struct finding *out)
{
    const char *fault = path_check_form(target);

    if (fault)
        return refuse(out, REFUSAL_PATH, fault);
    return !path_has_parameter(target, "_method") ||
           refuse(out, REFUSAL_OVERRIDE, "the query asks for another method");
}

/* Returns NULL if the request brings no credential, or only the route's stand-in. */
static const char *find_foreign_credential(const struct route *route, const char *target,
                                           const struct singles *singles)
{
    if (singles->more_credentials)
        return "more than one header holds a credential or cookie";
    if (singles->credential &&
        !header_value_holds(singles->credential, route->prefix, route->stand_in))
        return "it brings a credential or cookie that is not this host's stand-in";
    for (size_t i = 0; i < ARRAY_SIZE(credential_parameters); i++)
        if (path_has_parameter(target, credential_parameters[i]))
            return "the query holds a credential";
    return NULL;
}

/* What follows the route's host in `text`, or NULL if it does not start with that. */
static const char *skip_host(const struct route *route, const char *text)
{
    const size_t size = strlen(route->host);

    return strncasecmp(text, route->host, size) == 0 ? text + size + (text[size] == '.') : NULL;
}

static bool is_addressed(const struct route *route, const char *server_name, const char *host)
{
    const char *after_name = skip_host(route, server_name);
    const char *after_host = skip_host(route, host);
    char port[sizeof(":65535")];

    snprintf(port, sizeof(port), ":%u", route->port);
    return after_name && !*after_name && after_host &&
           strcmp(*after_host ? after_host : ":443", port) == 0;
}

static bool starts_with_word(const char *rule, const char *word)
{
    return strncmp(rule, word, strlen(word)) == 0 && rule[strlen(word)] == ' ';
}

/* A WebSocket carries commands, so a key is not lent to one by a rule that only lets it read. */
static bool allows_method(const struct route *route, const char *rule, const char *method,
                          bool websocket)
{
    if (rule[0] == '*' || (websocket && starts_with_word(rule, REQUESTS_WEBSOCKET)))
        return true;
    return starts_with_word(rule, method) && !(websocket && route_has_key(route));
}

/* Sets `out->request`. `out->target` is in its normal form if it `has_one_meaning`. */
static bool find_request(const struct route *route, const struct head *head, bool has_one_meaning,
                         struct finding *out)
{
    for (size_t i = 0; i < route->requests.count; i++) {
        const char *rule = route->requests.items[i];
        const char *pattern = strchr(rule, '/');

        if (!pattern || !allows_method(route, rule, head->method, out->websocket))
            continue;
        /* Where every path is allowed it does not matter what this one means, so it goes as it
         * came. */
        if (!route_has_key(route) && strcmp(pattern, "/**") == 0)
            snprintf(out->target, sizeof(out->target), "%s", head->target);
        else if (!has_one_meaning || !path_matches(pattern, out->target))
            continue;
        out->request = (int32_t)i;
        return true;
    }
    return false;
}

static bool is_sent_keys(const struct plan *plan, const char *host)
{
    for (size_t i = 0; i < plan->route_count; i++)
        if (route_has_key(&plan->routes[i]) && strcmp(plan->routes[i].host, host) == 0)
            return true;
    return false;
}

/* A stand-in chooses its own credential. A request with none gets the first that allows it: only
 * the session can reach the broker, so the stand-in proves nothing. A route without a key takes a
 * request with any credential. */
static void choose_route(const struct plan *plan, const struct head *head,
                         const struct singles *singles, struct finding *out)
{
    const char *doubt = path_normalise(head->target, out->target);

    refuse(out, REFUSAL_HOST,
           "the TLS server name and the Host header must both be the brokered host");
    for (size_t i = 0; singles->host && i < plan->route_count; i++) {
        const struct route *route = &plan->routes[i];

        if (!is_addressed(route, head->server_name, singles->host))
            continue;

        const char *foreign =
            route_has_key(route) ? find_foreign_credential(route, head->target, singles) : NULL;
        if (foreign && out->refusal == REFUSAL_HOST)
            refuse(out, REFUSAL_CREDENTIAL, foreign);
        if (foreign)
            continue;
        out->masked = is_sent_keys(plan, route->host);
        if (find_request(route, head, !doubt, out)) {
            out->route = (int32_t)i;
            out->refusal = REFUSAL_NONE;
            return;
        }
        /* That it brought a credential of its own explains more than a list of other requests. */
        if (out->refusal == REFUSAL_CREDENTIAL && !route_has_key(route))
            continue;
        if (out->route == MESSAGE_NONE)
            out->route = (int32_t)i;
        refuse(out, REFUSAL_UNDECLARED, "no rule allows this method and path");
    }
    if (doubt)
        refuse(out, REFUSAL_PATH, doubt);
}

void check_request(const struct plan *plan, const struct head *head, struct finding *out)
{
    struct singles singles = {0};
    bool good = true;

    out->route = out->request = MESSAGE_NONE;
    out->masked = out->websocket = out->last = false;
    for (size_t i = 0; good && i < head->header_count; i++)
        good = check_header(plan, &head->headers[i], &singles, out);
    if (good && check_framing(head, &singles, out) && check_method(head->method, out) &&
        check_target(head->target, out))
        choose_route(plan, head, &singles, out);
}

/* Every request line has the protocol's name, and none begins as JSON does. */
bool check_finds_request(struct body_scan *scan, const char *data, size_t size)
{
    static const char mark[] = "http/1";

    if (!scan->begun && size > 0)
        *scan = (struct body_scan){.begun = true, .json = data[0] == '{' || data[0] == '['};
    for (size_t i = 0; !scan->json && i < size && mark[scan->matched]; i++) {
        const int letter = tolower((unsigned char)data[i]);

        scan->matched = letter == mark[scan->matched] ? scan->matched + 1 : letter == mark[0];
    }
    return !mark[scan->matched];
}
