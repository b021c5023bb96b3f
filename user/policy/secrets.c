#include "policy/secrets.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "policy/quantity.h"

#include <string.h>

enum {
    DESTINATIONS_SHOWN = 12
};

struct subject {
    const struct policy *policy;
    const struct credential_spec *spec;
};

static void add_list(struct buffer *out, const char *before, const struct strings *list,
                     const char *between)
{
    for (size_t i = 0; i < list->count; i++)
        buffer_printf(out, "%s%s", i ? between : before, list->items[i]);
}

static void add_text(struct buffer *out, const char *before, const char *text)
{
    if (text)
        buffer_printf(out, "%s%s", before, text);
}

static void tell_source(const struct subject *subject, struct buffer *out)
{
    static const char *const sources[][2] = {
        [ISSUER_JWT] = {"a JWT, signed by this host's key", ""},
        [ISSUER_COMMAND] = {"what is printed", " by "},
        [ISSUER_VAULT] = {"Vault", ", asked with the token from "},
        [ISSUER_GITHUB_APP] = {"a GitHub App", ", asked with the private key from "},
        [ISSUER_TOKEN_EXCHANGE] = {"an exchange of the session's JWT",
                                   ", with the client secret from "},
        [ISSUER_STATIC] = {"a lasting key", " from "},
    };
    const struct credential_spec *spec = subject->spec;
    const struct secret_source *from = &spec->from;

    buffer_puts(out, sources[spec->issuer][0]);
    add_text(out, " at ", spec->url);
    if (from->file || from->env || from->command.count > 0)
        buffer_puts(out, sources[spec->issuer][1]);
    add_text(out, "the file ", from->file);
    add_text(out, "the variable ", from->env);
    /* An argument may be a secret, and this text goes into a review's report. */
    if (from->command.count > 0)
        add_text(out, "the command ", from->command.items[0]);
    if (spec->optional)
        buffer_puts(out, "; left out if that is missing");
}

static void tell_scope(const struct subject *subject, struct buffer *out)
{
    const struct credential_spec *spec = subject->spec;
    const struct broker_spec *broker = &spec->broker;

    add_text(out, "; audience ", spec->audience);
    add_text(out, "; resource ", spec->resource);
    add_list(out, "; scope ", &spec->scope, " ");
    add_list(out, "; labels ", &spec->labels, " ");
    add_text(out, "; what Vault grants at ", spec->path);
    add_list(out, "; the Vault policies ", &spec->policies, ", ");
    add_list(out, "; the repositories ", &spec->repositories, ", ");
    add_list(out, "; the permissions ", &spec->permissions, ", ");
    if (out->size == 0)
        buffer_puts(out, "; whatever its issuer grants, which cordon cannot see");
    buffer_consume(out, strlen("; "));
    if (broker->git)
        buffer_printf(out, "; the broker admits only fetches from%s %s",
                      broker->push ? " and pushes to" : "", broker->git);
    for (size_t i = 0; !broker->git && i < broker->requests.count; i++)
        add_text(out, i ? ", " : "; the broker admits only ", broker->requests.items[i].text);
}

static void tell_life(const struct subject *subject, struct buffer *out)
{
    const struct credential_spec *spec = subject->spec;
    const uint64_t limit = subject->policy->limits.time;
    char text[QUANTITY_TEXT_SIZE];

    if (spec->issuer == ISSUER_STATIC) {
        buffer_puts(out, "until you replace it; the stand-in ends with the session");
        return;
    }
    if (spec->ttl)
        add_text(out, "at most ", quantity_format_duration(spec->ttl, text));
    else
        buffer_puts(out, "as long as its issuer says");
    buffer_puts(out, spec->renew ? ", then replaced" : ", and not replaced");
    if (limit)
        add_text(out, "; never past limits.time, ", quantity_format_duration(limit, text));
    buffer_puts(out, policy_can_revoke(spec) ? "; revoked at the session's end" : "; not revoked");
}

static void tell_processes(const struct subject *subject, struct buffer *out)
{
    const struct credential_spec *spec = subject->spec;

    if (spec->broker.host)
        buffer_puts(out, "cordon-broker; the session has only a stand-in");
    else
        buffer_printf(out, "every process of the session, in /run/credentials/%s", spec->name);
    buffer_printf(out, "; a short-lived child of cordon%s", spec->url ? ", and cordon-issuer" : "");
    if (spec->from.command.count > 0)
        buffer_puts(out, spec->revoke.count > 0 ? "; its two commands" : "; its command");
    if (spec->from.env)
        buffer_printf(out, "; %s also stays in the environment of cordon's own processes",
                      spec->from.env);
}

static void tell_hosts(const struct subject *subject, struct buffer *out)
{
    const struct credential_spec *spec = subject->spec;
    size_t count = 0;

    if (spec->url)
        buffer_puts(out, "its issuer; ");
    if (spec->broker.host) {
        buffer_printf(out, "%s:%u, and no other", spec->broker.host, spec->broker.port);
        return;
    }
    for (size_t i = 0; i < subject->policy->net_count; i++) {
        const struct net_rule *rule = &subject->policy->net[i];

        if (!rule->deny && count++ < DESTINATIONS_SHOWN)
            add_text(out, count > 1 ? ", " : "any that the session sends it to: ", rule->text);
    }
    if (count > DESTINATIONS_SHOWN)
        buffer_printf(out, " and %zu more", count - DESTINATIONS_SHOWN);
    if (count == 0)
        buffer_puts(out, "none that the session connects to");
    buffer_puts(out, "; also whoever reads the session's output or the files that it writes");
}

static void tell_leak(const struct subject *subject, struct buffer *out)
{
    const struct credential_spec *spec = subject->spec;

    if (spec->broker.host)
        buffer_puts(out, "of the stand-in, nothing; while it runs, the session can still make "
                         "every request that the broker admits");
    else if (policy_can_revoke(spec))
        buffer_puts(out, "its whole scope, from anywhere, until it expires or the session ends");
    else if (spec->issuer == ISSUER_JWT)
        buffer_puts(out, "its whole scope, from anywhere, until it expires; only until the session "
                         "ends where the service asks `cordon credential verify`");
    else
        buffer_printf(out,
                      "its whole scope, from anywhere, for as long as its issuer honours it, even "
                      "after the session; add \"%s\" to end that",
                      spec->issuer == ISSUER_COMMAND ? "revoke" : "revoke_url");
}

static const struct topic {
    const char *label;
    void (*tell)(const struct subject *subject, struct buffer *out);
} topics[] = {
    {"source", tell_source},       {"scope", tell_scope}, {"life", tell_life},
    {"processes", tell_processes}, {"hosts", tell_hosts}, {"a leak", tell_leak},
};

int secrets_describe(const struct policy *policy, struct buffer *out, struct error *err)
{
    for (size_t i = 0; i < policy->credential_count; i++) {
        buffer_printf(out, "%s\n", policy->credentials[i].name);
        for (size_t k = 0; k < ARRAY_SIZE(topics); k++) {
            cleanup(buffer_free) struct buffer line = {0};

            topics[k].tell(&(struct subject){policy, &policy->credentials[i]}, &line);
            out->failed |= line.failed;
            buffer_printf(out, "  %-10s ", topics[k].label);
            text_add_printable(out, buffer_text(&line));
            buffer_puts(out, "\n");
        }
        buffer_puts(out, "\n");
    }
    if (policy->credential_count == 0)
        buffer_puts(out, "This policy has no credentials.\n\n");
    add_list(out, "env.pass hands these over as they are, with no guard: ", &policy->env_pass,
             ", ");
    if (policy->env_pass.count > 0)
        buffer_puts(out, "\n\n");
    buffer_puts(out, "Tools that a model provider runs, such as web search, web fetch and code "
                     "execution, are outside\nthe walls: whatever the session can read, it can "
                     "send through them to any host.\n");
    return out->failed ? error_memory(err) : 0;
}
