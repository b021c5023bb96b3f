#include "broker/refusal.h"

#include "policy/requests.h"

static const struct {
    const char *word;
    const char *lead; /* of the detail */
} refusals[REFUSAL_COUNT] = {
    [REFUSAL_UNDECLARED] = {"undeclared", ""},
    [REFUSAL_HOST] = {"http-host", ""},
    [REFUSAL_METHOD] = {"http-method", ""},
    [REFUSAL_PATH] = {"http-path", ""},
    [REFUSAL_MALFORMED] = {"http-malformed", ""},
    [REFUSAL_OVERRIDE] = {"http-override", ""},
    [REFUSAL_CREDENTIAL] = {"http-credential", ""},
    [REFUSAL_EXPIRED] = {"expired", "the credential has expired, or is optional and missing"},
    [REFUSAL_DENY_RULE] = {"deny-rule", "network.deny has "},
    [REFUSAL_LOCAL] = {"rebinding-local",
                       "the name resolves to a loopback, link-local or host address"},
    [REFUSAL_UPSTREAM] = {"upstream-failed", ""},
    [REFUSAL_ENCODED] = {"http-encoded", "the host compressed its response though asked not to, "
                                         "so it cannot be searched for the key"},
};

bool refusal_is_denial(enum refusal refusal)
{
    return refusal != REFUSAL_NONE && refusal < REFUSAL_UPSTREAM;
}

const char *refusal_word(enum refusal refusal)
{
    return refusals[refusal].word;
}

unsigned refusal_status(enum refusal refusal)
{
    return refusal_is_denial(refusal) ? HTTP_STATUS_FORBIDDEN : HTTP_STATUS_BAD_GATEWAY;
}

void refusal_explain(struct buffer *out, enum refusal refusal, const struct plan *plan,
                     const struct finding *finding, const char *detail)
{
    buffer_printf(out, "cordon: the broker %s this request (%s): %s%s\n",
                  refusal_is_denial(refusal) ? "refused" : "could not complete",
                  refusals[refusal].word, refusals[refusal].lead, detail);
    if (refusal != REFUSAL_UNDECLARED || finding->route == MESSAGE_NONE)
        return;

    const struct route *route = &plan->routes[finding->route];
    if (route_has_key(route))
        buffer_printf(out, "credentials.%s.broker allows only:\n", route->name);
    else
        buffer_printf(out, "network.allow allows only these requests to %s:\n", route->host);
    for (size_t i = 0; i < route->requests.count; i++)
        buffer_printf(out, "  %s\n", route->requests.items[i]);
    if (route_has_key(route) && finding->websocket)
        buffer_puts(out,
                    "A WebSocket gets the key only by a rule like " REQUESTS_WEBSOCKET " /PATH.\n");
}
