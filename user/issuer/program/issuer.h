/* cordon-issuer makes one call to an issuer that speaks HTTP. It reads a JSON question from stdin,
 * and writes a JSON answer to stdout.
 *
 * question  "roots"    the CAs to trust, as PEM
 *           "seconds"  the time that it has in all
 *           "issue"    the credential, as in `policy show --json`, with "session", "life" (the most
 *                      seconds that it may last, or 0), "key" (from `from`) and "subject" (a JWT)
 *        or "revoke"   a handle
 * answer    "fields"   as in struct secret, with "life" in seconds or "expires_at"
 *           "handle"   what revokes it; there even with an error, if something was issued
 *           "error"    a sentence without secrets; "passing" if a later try may work, and "pause",
 *                      the seconds that the server asks to wait
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

struct call {
    const json_t *question;
    const json_t *spec; /* "issue", or the handle */
    json_t *answer;
    uint64_t deadline; /* on clock_boot() */
};

/* A member that is text, or NULL. */
static inline const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* Takes `value` over, which is NULL if it could not be made. */
static inline int call_answer(struct call *call, const char *key, json_t *value, struct error *err)
{
    return json_object_set_new(call->answer, key, value) < 0 ? error_memory(err) : 0;
}

/* Each returns -EAGAIN if a later try may work. */
int vault_issue(struct call *call, struct error *err);
int vault_revoke(struct call *call, struct error *err);
int github_issue(struct call *call, struct error *err);
int github_revoke(struct call *call, struct error *err);
int exchange_issue(struct call *call, struct error *err);
int exchange_revoke(struct call *call, struct error *err);
