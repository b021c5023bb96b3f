/*
 * The ceiling's denials and limits are added to the caller's policy, and whatever that policy
 * allows beyond the ceiling is refused. The signature is checked before this, and the digest is
 * taken after it.
 */
#include "walls/ceiling.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "ledger/admit.h"
#include "policy/compare/compare.h"
#include "policy/flags.h"
#include "policy/rules.h"
#include "walls/timed_rules.h"
#include "walls/walls.h"

#include <string.h>

enum {
    REFUSAL_SIZE = 800 /* leaves an error room for the rest of its sentence */
};

static const struct source imposed = {.origin.file = "the ceiling", .base = ""};

static int impose_program(const struct ceiling *ceiling, struct policy *policy, const char *text,
                          struct error *err)
{
    const bool relative = text[0] == '~' || (text[0] == '.' && strchr(text, '/'));
    char path[PATH_MAX];

    if (relative && policy_locate(ceiling->policy, &ceiling->plain, text, path) < 0)
        return error_code(err, -ENAMETOOLONG, "a deny rule of the ceiling");
    return rules_add_program(policy, relative ? path : text, PROGRAMS_DENIED, &imposed, err);
}

static int impose_denials(struct ceiling *ceiling, struct policy *policy, struct error *err)
{
    struct policy *upper = ceiling->policy;
    int rc = 0;

    /* Audit mode would not enforce them. */
    upper->audit &= upper->exec_deny.count == 0;
    for (size_t i = 0; rc == 0 && i < upper->net_count; i++)
        if (upper->net[i].deny) {
            upper->audit = false;
            rc = rules_add_net(policy, upper->net[i].text, true, &imposed.origin, err);
        }
    for (size_t i = 0; rc == 0 && i < upper->exec_deny.count; i++)
        rc = impose_program(ceiling, policy, upper->exec_deny.items[i].text, err);
    /*
     * The caller's PATH may find another file, so also deny the one that the ceiling's PATH finds.
     */
    for (size_t i = 0; rc == 0 && i < ceiling->found.program_count; i++) {
        const struct program *program = &ceiling->found.programs[i];

        if (program->deny && !strchr(program->rule->text, '/'))
            rc = impose_program(ceiling, policy, program->path, err);
    }
    for (size_t i = 0; rc == 0 && i < upper->hide.count; i++)
        rc = rules_add_hidden(policy, upper->hide.items[i].text, &imposed.origin, err);
    return rc;
}

/*
 * The limit to set: `asked` if there is one, else the ceiling's `most` or the default `usual`,
 * whichever is lower. 0 means unset.
 */
static uint64_t limit_under(uint64_t most, uint64_t asked, uint64_t usual)
{
    return asked || !most ? asked : usual && usual < most ? usual : most;
}

static void impose_limits(const struct limits *most, struct limits *asked,
                          const struct limits *used)
{
    asked->time = limit_under(most->time, asked->time, used->time);
    asked->idle = limit_under(most->idle, asked->idle, used->idle);
    asked->memory = limit_under(most->memory, asked->memory, used->memory);
    asked->disk = limit_under(most->disk, asked->disk, used->disk);
    asked->processes = (uint32_t)limit_under(most->processes, asked->processes, used->processes);
    asked->millicpus = (uint32_t)limit_under(most->millicpus, asked->millicpus, used->millicpus);
}

/* With a `key`, only what differs under it counts. */
static int judge_text(struct ceiling *ceiling, const struct policy *upper,
                      const struct policy *lower, const char *key, struct error *err)
{
    cleanup(compare_free) struct comparison comparison = {0};
    const int rc = compare_policies(upper, lower, &comparison, err);

    for (size_t i = 0; rc == 0 && i < comparison.count; i++) {
        const struct difference *item = &comparison.items[i];
        const size_t lead = strncmp(item->sentence, "now ", 4) == 0 ? 4 : 0;

        if (item->wider && (!key || strcmp(item->key, key) == 0))
            ceiling_exceed(ceiling, "%s: %s", item->key, item->sentence + lead);
    }
    if (comparison.assumed > 0)
        ceiling_exceed(ceiling, "a path cannot be shown to lie within it");
    return rc;
}

/* A shallow copy without the path rules, which were imposed or are judged in ceiling_host.c. */
static struct policy without_paths(const struct policy *policy)
{
    struct policy rest = *policy;

    rest.exec_allow = rest.exec_deny = rest.read = rest.write = rest.hide = (struct entries){0};
    return rest;
}

static int judge_policy(struct ceiling *ceiling, const struct policy *policy, struct error *err)
{
    struct policy upper = without_paths(ceiling->policy);
    struct policy lower = without_paths(policy);

    upper.name = lower.name; /* every kept home that a user can name is their own */
    upper.limits.idle = upper.limits.idle ?: lower.limits.idle;
    upper.limits.disk = upper.limits.disk ?: lower.limits.disk;
    if (!ceiling->workspace)
        lower.workspace = WORKSPACE_READ_ONLY;
    /* A caller who may run any program can set any variable anyway. */
    if (upper.exec_any) {
        upper.env_set = lower.env_set;
        upper.env_pass = lower.env_pass;
    }
    return judge_text(ceiling, &upper, &lower, NULL, err);
}

/* A relative path may name one file for the caller and another for the ceiling. */
static void judge_source(struct ceiling *ceiling, const struct policy *policy, const char *name,
                         const char *spelled)
{
    char theirs[PATH_MAX];
    char ours[PATH_MAX];

    if (spelled && (policy_locate(policy, ceiling->request, spelled, theirs) < 0 ||
                    policy_locate(ceiling->policy, &ceiling->plain, spelled, ours) < 0 ||
                    strcmp(theirs, ours) != 0))
        ceiling_exceed(ceiling, "credentials: %s has another %s", name, spelled);
}

/*
 * A credential's command runs later, outside the walls. Replace a bare name with the file on the
 * ceiling's PATH, so that the caller's PATH cannot choose it.
 */
static void pin_command(struct ceiling *ceiling, const struct policy *policy, const char *name,
                        struct strings *command)
{
    cleanup(strings_free) struct strings variables = {0};
    struct error ignored;
    char *found = NULL;

    if (command->count == 0)
        return;
    if (strchr(command->items[0], '/')) {
        judge_source(ceiling, policy, name, command->items[0]);
    } else if (strings_addf(&variables, "PATH=%s", ceiling_search_path(ceiling)) < 0 ||
               resolve_command_for(&(struct policy){.env_set = variables}, ceiling->request,
                                   command->items[0], &found, &ignored) < 0) {
        ceiling_exceed(ceiling, "credentials: %s runs %s, which is not on the system's PATH", name,
                       command->items[0]);
    } else {
        free(command->items[0]);
        command->items[0] = found;
    }
}

static void settle_sources(struct ceiling *ceiling, struct policy *policy)
{
    for (size_t i = 0; i < policy->credential_count; i++) {
        struct credential_spec *spec = &policy->credentials[i];

        judge_source(ceiling, policy, spec->name, spec->from.file);
        pin_command(ceiling, policy, spec->name, &spec->from.command);
        pin_command(ceiling, policy, spec->name, &spec->revoke);
    }
}

static int verdict(const struct ceiling *ceiling, const char *what, struct error *err)
{
    cleanup(buffer_free) struct buffer list = {0};
    const struct strings *excess = &ceiling->excess;
    size_t shown = 0;

    if (excess->count == 0 && !ceiling->failed)
        return 0;
    for (; shown < excess->count; shown++) {
        if (shown > 0 && list.size + strlen(excess->items[shown]) > REFUSAL_SIZE)
            break;
        buffer_printf(&list, "%.*s; ", REFUSAL_SIZE, excess->items[shown]);
    }
    if (shown < excess->count)
        buffer_printf(&list, "and %zu more; ", excess->count - shown);
    if (list.failed || ceiling->failed)
        return error_memory(err);
    return error_set(err, EPERM,
                     "%s exceeds this host's ceiling: %sleave that out, or ask the administrator",
                     what, buffer_text(&list));
}

int ceiling_resolve(struct walls *walls, const struct limits *usual, struct error *err)
{
    const struct request *request = walls->request;
    cleanup(ceiling_free) struct ceiling ceiling = {
        .request = request, .workspace = walls->workspace, .edition = walls->policy->edition};
    struct policy *policy = walls->policy;
    int rc = ceiling_binds(request) ? ceiling_load(&ceiling, &walls->config, err) : 0;

    if (rc == 0 && ceiling.policy) {
        walls->journal.under_ceiling = true;
        impose_limits(&ceiling.policy->limits, &policy->limits, usual);
        rc = impose_denials(&ceiling, policy, err) ?: judge_policy(&ceiling, policy, err);
        settle_sources(&ceiling, policy);
    }
    rc = rc ?: resolve_policy(policy, request, walls->workspace, &walls->resolution, err);
    if (rc == 0 && ceiling.policy)
        rc = ceiling_judge_resolution(&ceiling, policy, &walls->resolution, err);
    return rc ?: verdict(&ceiling, "the session", err);
}

/*
 * Only the new rule is judged, since root may have widened the session past the ceiling. The
 * session's denies count in its favour, except those that expire.
 */
static int judge_destination(struct ceiling *ceiling, const struct policy *session,
                             const struct timed_rules *timed, const char *text, struct error *err)
{
    cleanup(policy_freep) struct policy *rules = NULL;
    int rc = policy_new(&rules, err) ?: policy_add_net(rules, text, false, "--net", err);

    for (size_t i = 0; rc == 0 && i < session->net_count; i++)
        if (session->net[i].deny && !timed_rules_have(timed, i))
            rc = policy_add_net(rules, session->net[i].text, true, "--net", err);
    if (rc < 0)
        return rc;

    const struct policy upper = without_paths(ceiling->policy);
    struct policy lower = *rules;
    lower.private_names = session->private_names;
    lower.credentials = session->credentials;
    lower.credential_count = session->credential_count;
    return judge_text(ceiling, &upper, &lower, "network", err);
}

static int judge_port(struct ceiling *ceiling, const char *text, struct error *err)
{
    cleanup(policy_freep) struct policy *rules = NULL;
    const struct policy upper = without_paths(ceiling->policy);
    struct port_map map;
    int rc = policy_new(&rules, err);

    rc = rc ?: policy_add_listen(rules, text, &map, err);
    return rc ?: judge_text(ceiling, &upper, rules, "network.listen", err);
}

int ceiling_check_grant(const struct walls *walls, const struct timed_rules *timed,
                        const struct grant_order *order, const char *program, struct error *err)
{
    cleanup(ceiling_free) struct ceiling ceiling = {.request = walls->request,
                                                    .workspace = walls->workspace};
    cleanup(config_free) struct config config = {0};

    if (!order->bound || order->kind == GRANT_DENY_NET)
        return 0;

    /* The ceiling that holds now, which may not be the one of the start. */
    int rc = admit_load_config(&ceiling.request->places, &config, err);
    rc = rc ?: ceiling_load(&ceiling, &config, err);
    if (rc == 0 && ceiling.policy && order->kind == GRANT_ALLOW_LISTEN)
        rc = judge_port(&ceiling, order->text, err);
    else if (rc == 0 && ceiling.policy)
        rc = program ? ceiling_judge_program(&ceiling, program, err)
                     : judge_destination(&ceiling, walls->policy, timed, order->text, err);
    return rc ?: verdict(&ceiling, "the rule", err);
}
