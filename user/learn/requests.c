/* A host that was reached by a rule on requests gets such a rule again, and never its plain name.
 */
#include "learn/observed.h"

#include "audit/line.h"
#include "audit/mask.h"
#include "base/cleanup.h"
#include "policy/brokered.h"

#include <string.h>

enum {
    REQUESTS_MAX = 64 /* proposed for one host */
};

/* Spells the rule for just the request of `line`, if there is one. */
static bool spell_request(const json_t *line, struct buffer *out)
{
    cleanup(requests_free) struct requests parsed = {0};
    struct error refusal;

    buffer_printf(out, "%s %s", line_text(line, "method"), line_text(line, "path"));
    return !out->failed && !strchr(out->data, '*') && !mask_shows_in(out->data) &&
           requests_add(&parsed, out->data, &refusal) == 0;
}

static void add_request(struct observed *observed, const json_t *line, const char *request)
{
    const uint16_t port = (uint16_t)json_integer_value(json_object_get(line, "port"));
    const char *host = line_text(line, "host");
    cleanup(buffer_free) struct buffer to = {0};

    if (observed->base && requests_have(brokered_requests(observed->base, host, port), request))
        return;
    buffer_printf(&to, port == PORT_HTTPS ? "%s" : "tls://%s:%u", host, port);

    struct need *need = observed_note(observed, NEED_REQUESTS, buffer_text(&to), line);
    if (!need || strings_contain(&need->requests, request))
        return;
    if (need->requests.count == REQUESTS_MAX)
        need->why = "it made more requests than these";
    else if (strings_add(&need->requests, request) < 0)
        observed->failed = true;
}

void observed_note_request(struct observed *observed, const json_t *line)
{
    cleanup(buffer_free) struct buffer request = {0};
    const char *host = line_text(line, "host");
    const char *rule = line_text(line, "rule");
    const bool keyed = *line_text(line, "name");

    if (strcmp(line_text(line, "verdict"), "deny") != 0) {
        if (!keyed && strchr(rule, ' '))
            add_request(observed, line, rule);
        else if (!keyed)
            observed_note(observed, NEED_DESTINATION, rule, line);
    } else if (keyed) {
        observed_remark(observed, host, line,
                        "the broker refused a request; see the credential's broker.requests");
    } else if (strcmp(line_text(line, "reason"), "undeclared") != 0) {
        observed_remark(observed, host, line,
                        "the broker refused a request; the record has the reason");
    } else if (spell_request(line, &request)) {
        add_request(observed, line, request.data);
    } else {
        observed_remark(observed, host, line, "no rule names just that request; see the record");
    }
}
