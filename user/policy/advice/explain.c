#include "policy/advice/explain.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "plan/search.h"
#include "plan/trail.h"
#include "policy/brokered.h"
#include "policy/destination.h"
#include "policy/match.h"
#include "policy/range.h"

#include <string.h>

static void cite(struct buffer *out, bool deny, const char *rule, const struct origin *origin)
{
    buffer_printf(out, "by the %s rule \"%s\" at %s:%u", deny ? "deny" : "allow", rule,
                  origin->file, origin->line);
}

static struct verdict judge(const struct policy *policy, const struct destination *to)
{
    static const struct address loopback = {{[10] = 0xff, 0xff, 127, 0, 0, 1}};
    const uint8_t protocol = to->protocols == PROTOCOL_UDP ? IPPROTO_UDP : IPPROTO_TCP;

    if (to->kind == DESTINATION_NAME)
        return match_name(policy, to->name, protocol, to->port_low);
    return match_address(policy, to->kind == DESTINATION_LOCALHOST ? &loopback : &to->network,
                         protocol, to->port_low);
}

static int find_socket_verdict(const struct explainer *explainer, const char *path,
                               struct verdict *verdict, struct error *err)
{
    const int rc = caller_enter(&explainer->request->caller, err);

    if (rc < 0)
        return rc;
    verdict->rule = resolve_find_socket_rule(explainer->policy, path, true)
                        ?: resolve_find_socket_rule(explainer->policy, path, false);
    verdict->allowed = verdict->rule && !verdict->rule->deny;
    caller_leave(&explainer->request->caller);
    return 0;
}

static void say_undeclared(const struct destination *to, struct buffer *out)
{
    if (to->port_low == PORT_DNS) {
        buffer_puts(out, "port 53 always leads to the session's resolver");
        return;
    }
    if (to->kind == DESTINATION_NETWORK && range_is_group(&to->network)) {
        buffer_puts(out, "multicast and broadcast are never allowed");
        return;
    }
    buffer_puts(out, "no rule allows it");
    if (to->kind == DESTINATION_LOCALHOST || address_is_loopback(&to->network))
        buffer_puts(out, " on the host, so this port is the session's own");
    buffer_puts(out, "; add \"");
    destination_format(to, DESTINATION_TO_ALLOW, out);
    buffer_puts(out, "\" to network.allow");
}

static void list_requests(const struct requests *requests, struct buffer *out)
{
    for (size_t i = 0; i < requests->count; i++)
        buffer_printf(out, "%s%s", i ? ", " : " ", requests->items[i].text);
}

/* For a name that an allow rule covers, and that leads to the broker. Returns whether the port
 * does too. */
static bool say_brokered(const struct policy *policy, const struct destination *to,
                         struct buffer *out)
{
    const struct requests *plain = brokered_requests(policy, to->name, to->port_low);
    const char *lead = ", through the broker, only for";

    if (to->protocols == PROTOCOL_UDP || !brokered_has(policy, to->name, to->port_low)) {
        buffer_puts(out, "; but the name leads to the broker, which does not serve this port");
        return false;
    }
    if (brokered_lifted_by(policy, to->name, to->port_low))
        return true;
    if (plain->count > 0) {
        buffer_puts(out, lead);
        list_requests(plain, out);
        lead = ", and for";
    }
    for (size_t i = 0; i < policy->credential_count; i++) {
        const struct credential_spec *spec = &policy->credentials[i];

        if (!spec->broker.host || strcmp(spec->broker.host, to->name) != 0 ||
            spec->broker.port != to->port_low)
            continue;
        buffer_puts(out, lead);
        list_requests(&spec->broker.requests, out);
        buffer_printf(out, " with the credential %s", spec->name);
        lead = ", and for";
    }
    return true;
}

/* Of several rules that allow a name, the one that decides what may be sent to it. */
static const struct net_rule *find_decisive(const struct policy *policy,
                                            const struct destination *to,
                                            const struct net_rule *first)
{
    for (size_t i = 0; to->protocols != PROTOCOL_UDP && i < policy->net_count; i++)
        if (brokered_is_request_rule(&policy->net[i], to->name, to->port_low))
            return brokered_lifted_by(policy, to->name, to->port_low) ?: &policy->net[i];
    return first;
}

static int explain_destination(const struct explainer *explainer, const char *text,
                               struct buffer *out, struct error *err)
{
    cleanup(destination_free) struct destination to = {0};
    struct verdict verdict = {0};
    int rc = destination_parse(text, DESTINATION_TO_ASK, &to, err);

    if (rc < 0)
        return rc;
    if (to.kind != DESTINATION_UNIX)
        verdict = judge(explainer->policy, &to);
    else if ((rc = find_socket_verdict(explainer, to.name, &verdict, err)) < 0)
        return rc;

    const bool named = verdict.allowed && to.kind == DESTINATION_NAME;
    if (named)
        verdict.rule = find_decisive(explainer->policy, &to, verdict.rule);
    if (verdict.rule)
        cite(out, verdict.rule->deny, verdict.rule->text, &verdict.rule->origin);
    else
        say_undeclared(&to, out);
    if (named && brokered_has(explainer->policy, to.name, 0))
        return say_brokered(explainer->policy, &to, out);
    if (verdict.tls)
        buffer_puts(out, ", for TLS with a declared server name only");

    const struct net_rule *around =
        verdict.rule && verdict.rule->deny ? match_way_around(explainer->policy, &to) : NULL;
    if (around) {
        buffer_puts(out, "; but its address may be open ");
        cite(out, false, around->text, &around->origin);
    }
    return verdict.allowed;
}

/* A rule applies to the file and not to its name, so a hard link is the same program. */
static const struct program *find_rule(const struct resolution *resolution,
                                       const struct trail *file, bool deny)
{
    struct stat status;

    for (size_t i = 0; i < resolution->program_count; i++) {
        const struct program *program = &resolution->programs[i];

        if (program->deny != deny)
            continue;
        if (program->directory
                ? path_is_within(file->real, program->path)
                : stat(program->path, &status) == 0 && status.st_dev == file->status.st_dev &&
                      status.st_ino == file->status.st_ino)
            return program;
    }
    return NULL;
}

/* The rule for a file that a session would make in a directory of its own, or NULL. */
static const struct program *find_scratch_rule(const struct resolution *resolution,
                                               const char *path)
{
    const struct program *found = NULL;

    for (size_t i = 0; i < resolution->program_count; i++) {
        const struct program *program = &resolution->programs[i];

        if (program->scratch && path_is_within(path, program->alias) && (!found || program->deny))
            found = program;
    }
    return found;
}

static bool judge_file(const struct explainer *explainer, const char *path, struct buffer *out)
{
    cleanup(trail_free) struct trail file = {0};

    if (trail_follow(path, &file) < 0 || !search_is_program(&file.status)) {
        buffer_printf(out, "%s is not an executable file", path);
        return false;
    }

    const struct resolution *resolution = &explainer->resolution;
    const struct program *program =
        find_rule(resolution, &file, true) ?: find_rule(resolution, &file, false);
    const bool visible = resolve_is_visible(resolution, explainer->workspace, file.real);
    buffer_printf(out, "%s, ", file.real);
    if (program && (program->deny || visible)) {
        cite(out, program->deny, program->rule->text, &program->rule->origin);
        return !program->deny;
    }
    if (explainer->policy->exec_any && visible) {
        cite(out, false, "any", &explainer->policy->exec_any_origin);
        return true;
    }
    buffer_printf(out, "which %s; add it to exec.allow",
                  visible ? "no rule allows" : "no rule allows or exposes");
    return false;
}

/* Looks a name up as the session would and, if that finds nothing, on the host. */
static int explain_found(const struct explainer *explainer, const char *name, const char *on_host,
                         struct buffer *out, struct error *err)
{
    cleanup(search_close) struct path_search search = {0};
    char path[PATH_MAX];
    size_t cursor = 0;
    int rc = -ENOENT;

    if (!strchr(name, '/'))
        rc = search_open(&search, explainer->request, explainer->resolution.search_path)
                 ?: search_next(&search, name, &cursor, path);
    if (rc == -ENOMEM)
        return error_memory(err);
    if (rc == 0 || on_host)
        return judge_file(explainer, rc == 0 ? path : on_host, out);
    buffer_puts(out, "no such program is installed");
    return 0;
}

static int explain_program(struct explainer *explainer, const char *name, struct buffer *out,
                           struct error *err)
{
    const struct request *request = explainer->request;
    cleanup_free char *on_host = NULL;
    int rc = explainer->resolution.search_path
                 ? 0
                 : resolve_policy(explainer->policy, request, explainer->workspace,
                                  &explainer->resolution, err);

    if (rc < 0)
        return rc;

    const struct program *scratch = find_scratch_rule(&explainer->resolution, name);
    if (scratch && !strstr(name, "/..") &&
        !resolve_is_visible(&explainer->resolution, explainer->workspace, name)) {
        buffer_puts(out, "the session's own file there, ");
        cite(out, scratch->deny, scratch->rule->text, &scratch->rule->origin);
        return !scratch->deny;
    }
    rc = resolve_command_for(explainer->policy, request, name, &on_host, err);
    if ((rc < 0 && rc != -ENOENT) || (rc = caller_enter(&request->caller, err)) < 0)
        return rc;
    rc = explain_found(explainer, name, on_host, out, err);
    caller_leave(&request->caller);
    return rc;
}

/* A bare word is of the kind for which the policy has a rule. Without one, it is a program if one
 * is installed by that name (python3.11), and else a host if it has a dot. */
static bool is_destination(const struct explainer *explainer, const char *subject)
{
    cleanup(destination_free) struct destination to = {0};
    cleanup_free char *found = NULL;
    struct error ignored;

    if (strchr("/.~", subject[0]))
        return false;
    if (strpbrk(subject, ":*") || strcasecmp(subject, "localhost") == 0 ||
        (strchr(subject, '.') && !subject[strspn(subject, "0123456789./")]))
        return true;
    if (destination_parse(subject, DESTINATION_TO_ASK, &to, &ignored) == 0 && to.name &&
        match_lookup(explainer->policy, to.name).rule)
        return true;
    if (resolve_command_for(explainer->policy, explainer->request, subject, &found, &ignored) == 0)
        return false;
    return memchr(subject, '.', strcspn(subject, "/")) != NULL;
}

int explain_subject(struct explainer *explainer, const char *subject, struct buffer *out,
                    struct error *err)
{
    if (!subject[0])
        return error_set(err, EINVAL, "an empty word is neither a destination nor a program");

    const int rc = is_destination(explainer, subject)
                       ? explain_destination(explainer, subject, out, err)
                       : explain_program(explainer, subject, out, err);
    return rc >= 0 && out->failed ? error_memory(err) : rc;
}

void explain_close(struct explainer *explainer)
{
    resolution_free(&explainer->resolution);
}
