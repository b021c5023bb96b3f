#include "container/wrap.h"

#include "attach/engine.h"
#include "attach/exec_gate.h"
#include "attach/memfd.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "container/confine.h"
#include "container/privilege.h"
#include "container/rehearsal.h"
#include "container/spec.h"
#include "container/spec_privilege.h"
#include "container/ticket.h"
#include "kernel/cgroup.h"

#include <linux/capability.h>
#include <string.h>

int wrap_load(const char *bundle, char path[PATH_MAX], json_t **spec, struct error *err)
{
    if (path_format(path, "%s/config.json", bundle) < 0)
        return error_code(err, -ENAMETOOLONG, "%.200s", bundle);

    int rc = spec_load(path, spec, err);
    if (rc < 0)
        return rc;
    rc = spec_check(*spec, err);
    return rc < 0 ? error_wrap(err, rc, "%s", path) : 0;
}

static int conclude(const struct wrap *wrap, struct strings *findings, bool audit,
                    struct error *err)
{
    if (spec_privilege_judge_descriptors(wrap->descriptors, findings) < 0)
        return error_memory(err);
    for (size_t i = 0; !audit && i < findings->count; i++)
        buffer_printf(wrap->refusal, "%s %s;", i ? "" : PRIVILEGE_REFUSAL, findings->items[i]);
    if (!audit && findings->count > 0)
        buffer_puts(wrap->refusal, " a start with the engine's default privileges mends them all");
    if (!audit)
        return privilege_refuse(findings, err);
    for (size_t i = 0; i < findings->count; i++)
        if (strings_addf(wrap->notes, "audit: would be refused: %s", findings->items[i]) < 0)
            return error_memory(err);
    return 0;
}

static int confine(json_t *spec, const struct policy *policy, struct ticket *ticket,
                   struct error *err)
{
    if (policy->audit)
        return 0;
    if (confine_devices(spec) < 0)
        return error_memory(err);

    const int engine = target_engine_find(err);
    if (engine != TARGET_ENGINE_FANOTIFY)
        return engine < 0 ? engine : 0;
    ticket->target.confined = true;
    confine_capabilities(spec_at(spec, "process"));

    /* Abstract unix sockets belong to the network. */
    int rc = confine_sockets(spec, spec_shares_network(spec));
    if (rc == 0 && policy_limits_programs(policy))
        rc = confine_programs(spec, !memfd_can_be_sealed());
    return rc < 0 ? error_memory(err) : 0;
}

/* An engine behind a proxy gives each container these variables, often with the password. */
static void withhold_proxy(const struct wrap *wrap, json_t *process)
{
    json_t *list = spec_at(process, "env");

    for (size_t i = json_array_size(list); i-- > 0;)
        if (proxy_withholds(&wrap->config->proxy, json_string_value(json_array_get(list, i)) ?: ""))
            json_array_remove(list, i);
}

static int edit(const struct wrap *wrap, json_t *spec, const char *bundle,
                const struct policy *policy, struct ticket ticket, struct error *err)
{
    cleanup(target_environment_free) struct target_environment environment = {0};
    cleanup(strings_free) struct strings findings = {0};
    json_t *process = spec_at(spec, "process");
    char root[PATH_MAX];

    if (spec_locate(bundle, spec_text(spec, "root.path"), root) < 0)
        return error_set(err, ENAMETOOLONG, "the root's path is too long");
    ticket_withdraw(spec);

    int rc = confine(spec, policy, &ticket, err);
    if (rc == 0 &&
        spec_privilege_judge(spec, process, bundle, &wrap->request->places, &findings) < 0)
        rc = error_memory(err);
    rc = rc ?: conclude(wrap, &findings, policy->audit, err);
    rc = rc ?: target_environment(policy, &environment, err);
    ticket.session = environment.id;
    ticket.variables = environment.variables;
    ticket.stand_ins = environment.stand_ins;
    rc = rc ?: ticket_set_variables(&ticket, process, err);
    withhold_proxy(wrap, process);
    ticket.target.root = root;
    ticket.target.search_path = spec_getenv(process, "PATH");
    ticket.target.uid = spec_host_id(spec, process, "uid");
    ticket.target.gid = spec_host_id(spec, process, "gid");
    return rc ?: ticket_issue(&ticket, wrap->hook, spec, err);
}

int wrap_spec(const struct wrap *wrap, json_t *spec, const char *bundle, const char *id,
              struct error *err)
{
    cleanup(identity_free) struct identity identity = {0};
    cleanup(policy_freep) struct policy *policy = NULL;
    struct ticket ticket = {0};
    int rc = identity_find(spec, bundle, id, &identity, err);

    if (rc < 0 || identity.pause)
        return rc;
    rc = binding_choose(wrap->config, &wrap->given, spec, &identity, &ticket.policy, err);
    if (wrap->rehearsal)
        ticket.policy.name = REHEARSAL_POLICY;
    rc = rc ?: binding_load(wrap->request, &ticket.policy, &policy, err);
    if (rc != 0)
        return rc;
    ticket.policy.audit = policy->audit;
    ticket.target.container = identity.container;
    return edit(wrap, spec, bundle ?: wrap->request->directory, policy, ticket, err) ?: 1;
}

/*
 * Without a process file, the runtime starts from the spec's process. Give that the most privilege
 * that the flags could.
 */
static int apply_flags(const struct arguments *arguments, const struct ticket *ticket,
                       json_t *process, struct strings *findings)
{
    json_t *set =
        spec_need(spec_need(process, "capabilities", json_object()), "bounding", json_array());
    int rc = 0;

    if (arguments->user && strtoul(arguments->user, NULL, 10) == 0)
        json_object_del(process, "user");
    if (arguments->no_new_privileges && arguments->no_new_privileges[0])
        json_object_del(process, "noNewPrivileges");
    for (size_t i = 0; rc == 0 && i < arguments->capabilities.count; i++) {
        const char *name = arguments->capabilities.items[i];
        const int bit = privilege_capability(name);

        if (bit < 0)
            rc = strings_addf(findings, "--cap %.80s is not a capability; name one", name);
        else if (bit == CAP_NET_RAW && ticket->target.confined)
            rc = strings_add(findings, "CAP_NET_RAW needs BPF LSM on this host; leave it out");
        else
            rc = json_array_append_new(set, json_string(name));
    }
    return rc;
}

static int judge_exec(const struct wrap *wrap, const struct arguments *arguments,
                      const char *bundle, json_t *spec, const struct ticket *ticket,
                      struct error *err)
{
    cleanup(strings_free) struct strings findings = {0};
    cleanup(json_decrefp) json_t *process =
        arguments->process ? NULL : json_incref(spec_at(spec, "process"));
    int rc = process ? 0
                     : spec_load(arguments->process, &process, err)
                           ?: spec_check_process(process, err);

    if (rc < 0)
        return rc;
    if (ticket->target.confined)
        confine_capabilities(process);
    if ((!arguments->process && apply_flags(arguments, ticket, process, &findings) < 0) ||
        (arguments->cgroup &&
         strings_add(&findings, "--cgroup chooses where the process runs; leave it out") < 0) ||
        spec_privilege_judge(spec, process, bundle, &wrap->request->places, &findings) < 0)
        return error_memory(err);
    rc = conclude(wrap, &findings, ticket->policy.audit, err);
    if (rc < 0 || !arguments->process)
        return rc;
    rc = ticket_set_variables(ticket, process, err);
    withhold_proxy(wrap, process);
    return rc ?: spec_save(process, arguments->process, err);
}

int wrap_exec(const struct wrap *wrap, const struct arguments *arguments, const char *bundle,
              struct error *err)
{
    cleanup(ticket_free) struct ticket ticket = {0};
    cleanup(json_decrefp) json_t *spec = NULL;
    char path[PATH_MAX];
    const int rc = wrap_load(bundle, path, &spec, err) ?: ticket_find(spec, &ticket, err);

    return rc <= 0 ? rc : judge_exec(wrap, arguments, bundle, spec, &ticket, err);
}

static int find_cgroup(pid_t pid, char out[PATH_MAX], struct error *err)
{
    char own[PATH_MAX];
    const int rc = cgroup_path_of(pid, out) ?: cgroup_path_of(getpid(), own);

    if (rc < 0)
        return error_code(err, rc, "cannot find the container's cgroup in the v2 hierarchy");
    if (path_is_within(own, out))
        return error_set(err, EINVAL,
                         "the container shares the cgroup %.200s with its runtime; give it one of "
                         "its own",
                         out);
    return rc;
}

int wrap_hook(const struct wrap *wrap, const json_t *state, struct error *err)
{
    cleanup(ticket_free) struct ticket ticket = {0};
    cleanup(policy_freep) struct policy *policy = NULL;
    struct target *target = &ticket.target;
    char cgroup[PATH_MAX], id[SESSION_ID_SIZE];
    int rc = ticket_parse(request_getenv(wrap->request, TICKET_VARIABLE) ?: "", &ticket, err);

    if (rc < 0)
        return rc;
    if (target->container.id && strcmp(target->container.id, spec_text(state, "id") ?: "") != 0)
        return error_set(err, EBUSY,
                         "the bundle was prepared for the container %.80s; give each container a "
                         "bundle of its own",
                         target->container.id);
    target->pid = (pid_t)spec_number(spec_at(state, "pid"), 0);
    target->cgroup = cgroup;
    target->starting = true;
    target->stand_ins = &ticket.stand_ins;
    rc = find_cgroup(target->pid, cgroup, err)
             ?: binding_load(wrap->request, &ticket.policy, &policy, err);

    const struct target_options options = {
        .request = wrap->request,
        .policy = policy,
        .target = target,
        .id = ticket.session,
        .labels = &(struct strings){0},
    };
    return rc ?: target_attach(&options, id, wrap->notes, err);
}
