#include "attach/state.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/replace.h"
#include "policy/brokered.h"
#include "policy/canonical.h"
#include "policy/flags.h"
#include "protocol/session.h"
#include "store/catalog.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* In the live directory. */
#define POLICY_FILE      "policy.json"
#define ENVIRONMENT_FILE "environment"
#define RULES_FILE       "rules.json" /* in the keeper's own directory, after a live change */

enum {
    STATE_VERSION = 1,
    STATE_BYTES_MAX = 64 << 20
};

/* The canonical form sorts the rules, and the kernel's tables know each by its index. */
static json_t *pack_rules(const struct policy *policy)
{
    cleanup(json_decrefp) json_t *rules = json_array();

    for (size_t i = 0; i < policy->net_count; i++) {
        const struct net_rule *rule = &policy->net[i];
        json_t *packed =
            json_pack("[bsbb]", rule->deny, rule->text, rule->requests.count > 0, rule->granted);

        if (json_array_append_new(rules, packed) < 0)
            return NULL;
    }
    return json_incref(rules);
}

static json_t *pack_programs(const struct entries *entries)
{
    cleanup(json_decrefp) json_t *rules = json_array();

    for (size_t i = 0; i < entries->count; i++) {
        const struct entry *entry = &entries->items[i];
        if (json_array_append_new(rules, json_pack("[bs]", entry->optional, entry->text)) < 0)
            return NULL;
    }
    return json_incref(rules);
}

static json_t *pack_caller(const struct caller *caller)
{
    cleanup(json_decrefp) json_t *groups = json_array();

    for (size_t i = 0; i < caller->group_count; i++)
        if (json_array_append_new(groups, json_integer(caller->groups[i])) < 0)
            return NULL;
    return json_pack("{sI sI sO ss ss}", "uid", (json_int_t)caller->uid, "gid",
                     (json_int_t)caller->gid, "groups", groups, "name", caller->name, "home",
                     caller->home);
}

/*
 * Credentials may come from the environment, so it is stored only if the policy has some, and never
 * on a disk.
 */
static int write_environment(int live, const struct request *request, const struct policy *policy)
{
    cleanup(buffer_free) struct buffer text = {0};
    struct statfs info;

    if (policy->credential_count == 0 || fstatfs(live, &info) < 0 ||
        (info.f_type != TMPFS_MAGIC && info.f_type != RAMFS_MAGIC))
        return 0;
    for (char *const *variable = request->environment; variable && *variable; variable++)
        buffer_add(&text, *variable, strlen(*variable) + 1);

    const int rc =
        text.failed ? -ENOMEM : file_create(live, ENVIRONMENT_FILE, 0600, text.data, text.size);
    if (text.data)
        explicit_bzero(text.data, text.size);
    return rc;
}

static int write_mandate(const struct claim *claim, const struct request *request,
                         const struct policy *policy, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    int rc = canonical_json(policy, &text, err);

    if (rc < 0)
        return rc;
    rc = file_create(claim->live, POLICY_FILE, 0600, text.data, text.size)
             ?: write_environment(claim->live, request, policy);
    return rc < 0 ? error_code(err, rc, "cannot write to %s", claim->live_path) : 0;
}

int attach_state_open(const struct places *places, const char *id, struct claim *out,
                      struct error *err)
{
    snprintf(out->id, sizeof(out->id), "%s", id);
    out->live = catalog_open_live(places, id, err);
    if (out->live >= 0 && asprintf(&out->live_path, "%s/sessions/%s", places->run, id) < 0) {
        out->live_path = NULL;
        return error_memory(err);
    }
    return out->live < 0 ? out->live : 0;
}

int attach_state_write(const struct claim *claim, const struct attach_state *state,
                       const struct request *request, const struct policy *policy,
                       struct error *err)
{
    json_error_t why;
    cleanup(json_decrefp) json_t *stored = json_pack_ex(
        &why, 0, "{si ss sI sI sI si ss sb ss ss ss ss? so so so so ss}", "version", STATE_VERSION,
        "cgroup", state->cgroup, "cgroup_id", (json_int_t)state->cgroup_id, "top_id",
        (json_int_t)state->top_id, "network_id", (json_int_t)state->network_id, "pid", state->pid,
        "kernel", state->kernel, "lsm", state->engine == TARGET_ENGINE_LSM, "engine",
        target_engine_name(state->engine), "policy_sha256", state->digest, "policy", policy->name,
        "policy_directory", policy->directory, "rules", pack_rules(policy), "exec_allow",
        pack_programs(&policy->exec_allow), "exec_deny", pack_programs(&policy->exec_deny),
        "caller", pack_caller(&request->caller), "directory", request->directory);
    cleanup_free char *text = json_dumps(stored, JSON_COMPACT);

    if (!text)
        return error_set(err, EINVAL, "cannot store the session for a later keeper: %s", why.text);

    int rc = write_mandate(claim, request, policy, err);
    if (rc < 0)
        return rc;
    rc = replace_file(claim->live, LIVE_TARGET, 0600, text);
    return rc < 0 ? error_code(err, rc, "cannot write to %s", claim->live_path) : 0;
}

int attach_state_write_rules(int own, const struct policy *policy, struct error *err)
{
    cleanup(json_decrefp) json_t *rules = pack_rules(policy);
    cleanup_free char *text = json_dumps(rules, JSON_COMPACT);
    const int rc = text ? replace_file(own, RULES_FILE, 0600, text) : -ENOMEM;

    return rc < 0 ? error_code(err, rc, "cannot store the rules for a later keeper") : 0;
}

static int fail_damaged(const struct claim *claim, const char *why, struct error *err)
{
    return error_set(err, EPROTO, "%s/" LIVE_TARGET " is damaged: %s", claim->live_path, why);
}

int attach_state_read(const struct claim *claim, struct attach_state *out, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    const int rc = file_read(claim->live, LIVE_TARGET, STATE_BYTES_MAX, &text);
    json_error_t why;
    json_int_t id;
    int lsm;

    if (rc < 0)
        return error_code(err, rc, "%s/" LIVE_TARGET, claim->live_path);
    out->stored = json_loads(buffer_text(&text), 0, &why);
    if (json_integer_value(json_object_get(out->stored, "version")) > STATE_VERSION)
        return error_set(err, EPROTO, "session %s was started by a later version of cordon",
                         claim->id);
    if (!out->stored ||
        json_unpack_ex(out->stored, &why, 0, "{ss sI si ss sb ss}", "cgroup", &out->cgroup,
                       "cgroup_id", &id, "pid", &out->pid, "kernel", &out->kernel, "lsm", &lsm,
                       "policy_sha256", &out->digest) < 0)
        return fail_damaged(claim, why.text, err);
    out->cgroup_id = (uint64_t)id;
    out->top_id = (uint64_t)json_integer_value(json_object_get(out->stored, "top_id"));
    out->network_id = (uint64_t)json_integer_value(json_object_get(out->stored, "network_id"));

    const char *engine = json_string_value(json_object_get(out->stored, "engine")) ?: "";
    out->engine = lsm ? TARGET_ENGINE_LSM : TARGET_ENGINE_NONE;
    for (enum target_engine known = 0; known <= TARGET_ENGINE_LSM; known++)
        if (strcmp(engine, target_engine_name(known)) == 0)
            out->engine = known;
    return 0;
}

bool attach_state_exists(int live)
{
    return faccessat(live, LIVE_TARGET, F_OK, 0) == 0;
}

void attach_state_free(struct attach_state *state)
{
    json_decref(take_pointer(&state->stored));
}

static int read_request(const struct claim *claim, json_t *stored, struct attach_order *out,
                        struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    struct caller *caller = &out->request.caller;
    json_int_t uid;
    json_int_t gid;
    json_t *groups;
    json_error_t why;

    if (json_unpack_ex(stored, &why, 0, "{ss s{sI sI so ss ss}}", "directory",
                       &out->request.directory, "caller", "uid", &uid, "gid", &gid, "groups",
                       &groups, "name", &caller->name, "home", &caller->home) < 0)
        return fail_damaged(claim, why.text, err);
    caller->uid = (uid_t)uid;
    caller->gid = (gid_t)gid;
    for (size_t i = 0; i < json_array_size(groups); i++) {
        gid_t *group = array_push(&caller->groups, &caller->group_count, sizeof(*group));
        if (!group)
            return error_memory(err);
        *group = (gid_t)json_integer_value(json_array_get(groups, i));
    }

    int rc = file_read(claim->live, ENVIRONMENT_FILE, STATE_BYTES_MAX, &text);
    for (size_t at = 0; rc == 0 && at < text.size; at += strlen(text.data + at) + 1)
        rc = strings_add(&out->environment, text.data + at);
    if (out->environment.items)
        out->request.environment = out->environment.items;
    if (rc < 0 && rc != -ENOENT)
        return error_code(err, rc, "%s/" ENVIRONMENT_FILE, claim->live_path);
    return 0;
}

/* Completes the last rule of `policy`. The stored policy, `sorted`, has its requests. */
static int restore_rule(const struct claim *claim, const json_t *packed,
                        const struct policy *sorted, struct policy *policy, struct error *err)
{
    if (!policy->net)
        return error_set(err, EINVAL, "%s has a damaged rule", claim->live_path);

    struct net_rule *rule = &policy->net[policy->net_count - 1];
    int rc = 0;

    rule->granted = json_is_true(json_array_get(packed, 3));
    if (!json_is_true(json_array_get(packed, 2)))
        return 0;

    const struct requests *requests =
        brokered_requests(sorted, rule->destination.name ?: "", rule->destination.port_low);
    for (size_t i = 0; rc == 0 && i < requests->count; i++)
        rc = requests_add(&rule->requests, requests->items[i].text, err);
    return requests->count > 0 ? rc : fail_damaged(claim, "a rule has lost its requests", err);
}

static int read_rules(const struct claim *claim, json_t *rules, struct policy *policy,
                      struct error *err)
{
    cleanup(policy_freep) struct policy *sorted = NULL;
    int rc = policy_new(&sorted, err);

    if (rc < 0)
        return rc;
    sorted->net = take_pointer(&policy->net);
    sorted->net_count = policy->net_count;
    policy->net_count = 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(rules); i++) {
        const char *text;
        json_error_t why;
        int deny;

        rc = json_unpack_ex(json_array_get(rules, i), &why, 0, "[bs]", &deny, &text) < 0
                 ? fail_damaged(claim, why.text, err)
                 : policy_add_net(policy, text, deny, LIVE_TARGET, err);
        rc = rc ?: restore_rule(claim, json_array_get(rules, i), sorted, policy, err);
    }
    return rc;
}

static int read_programs(const struct claim *claim, json_t *rules, struct entries *entries,
                         struct error *err)
{
    while (entries->count > 0)
        free(entries->items[--entries->count].text);
    free(take_pointer(&entries->items));
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const char *text;
        json_error_t why;
        int optional;

        if (json_unpack_ex(json_array_get(rules, i), &why, 0, "[bs]", &optional, &text) < 0)
            return fail_damaged(claim, why.text, err);

        struct entry *entry = array_push(&entries->items, &entries->count, sizeof(*entry));
        if (!entry)
            return error_memory(err);
        *entry = (struct entry){strdup(text), {.file = LIVE_TARGET}, optional};
        if (!entry->text)
            return error_memory(err);
    }
    return 0;
}

/* With this process's rights: the caller cannot enter the live directory. */
static int read_policy(const struct claim *claim, json_t *stored, struct attach_order *out,
                       struct error *err)
{
    struct request own = out->request;
    const char *directory = json_string_value(json_object_get(stored, "policy_directory"));
    char path[PATH_MAX];
    const char *name;
    json_t *rules;
    json_error_t why;

    if (json_unpack_ex(stored, &why, 0, "{ss so}", "policy", &name, "rules", &rules) < 0)
        return fail_damaged(claim, why.text, err);
    own.caller.uid = geteuid();
    path_format(path, "%s/" POLICY_FILE, claim->live_path);

    int rc = policy_load(&own, path, &out->policy, err);
    if (rc < 0)
        return rc;

    struct policy *policy = out->policy;
    free(policy->name);
    free(policy->directory);
    policy->name = strdup(name);
    policy->directory = directory ? strdup(directory) : NULL;
    if (!policy->name || (directory && !policy->directory))
        return error_memory(err);

    cleanup_close int later = file_open_regular(claim->live, LIVE_OWN "/" RULES_FILE);
    cleanup(json_decrefp) json_t *changed = later < 0 ? NULL : json_loadfd(later, 0, &why);
    if (later >= 0 && !changed)
        return fail_damaged(claim, why.text, err);
    rc = read_rules(claim, changed ?: rules, policy, err);
    rc =
        rc ?: read_programs(claim, json_object_get(stored, "exec_allow"), &policy->exec_allow, err);
    return rc
               ?: read_programs(claim, json_object_get(stored, "exec_deny"), &policy->exec_deny,
                                err);
}

int attach_state_read_request(const struct claim *claim, const struct attach_state *state,
                              const struct places *places, struct attach_order *out,
                              struct error *err)
{
    static char *const nothing[] = {NULL};

    out->request = (struct request){
        .places = *places, .environment = nothing, .umask = 022, .stdio = {0, 1, 2}};
    return read_request(claim, state->stored, out, err);
}

int attach_state_read_policy(const struct claim *claim, const struct attach_state *state,
                             struct attach_order *out, struct error *err)
{
    return read_policy(claim, state->stored, out, err);
}

void attach_order_free(struct attach_order *order)
{
    free(take_pointer(&order->request.caller.groups));
    strings_free(&order->environment);
    policy_freep(&order->policy);
}

int attach_state_mark_standing(int live)
{
    return file_create(live, LIVE_STANDING, 0600, "", 0);
}

bool attach_state_is_standing(int live)
{
    return faccessat(live, LIVE_STANDING, F_OK, 0) == 0 || errno != ENOENT;
}

int attach_state_open_group(const struct attach_state *state, struct cgroup_group *out,
                            struct error *err)
{
    cleanup(cgroup_group_close) struct cgroup_group top = CGROUP_GROUP_NONE;
    int rc = cgroup_group_open("/", &top, err);

    if (rc == 0 && state->top_id && top.id != state->top_id)
        return error_set(err, EXDEV,
                         "this command sees another part of the cgroup hierarchy than the "
                         "session did; run it on the host");
    rc = rc ?: cgroup_group_open(state->cgroup, out, err);
    if (rc == 0 && out->id != state->cgroup_id) {
        cgroup_group_close(out);
        rc = error_set(err, ENOENT, "the cgroup %s was replaced", state->cgroup);
    }
    out->id = state->cgroup_id;
    return rc;
}

uint64_t attach_state_network_id(const struct site *site)
{
    struct stat status;

    return fstat(site->network, &status) < 0 ? UINT32_MAX : status.st_ino;
}

/*
 * Skips a process in a network namespace that the workload made: there the workload could answer
 * the resolver's queries itself.
 */
static bool open_member(const struct attach_state *state, const struct cgroup_group *group,
                        pid_t pid, struct site *out, struct error *err)
{
    if (site_open(pid, "/", out, err) < 0)
        return false;
    if (cgroup_group_has(group, pid) &&
        (!state->network_id || attach_state_network_id(out) == state->network_id))
        return true;
    site_close(out);
    return false;
}

int attach_state_open_site(const struct attach_state *state, const struct cgroup_group *group,
                           struct site *out, struct error *err)
{
    cleanup(buffer_free) struct buffer pids = {0};

    if (open_member(state, group, state->pid, out, err))
        return 0;

    const int rc = cgroup_group_processes(group, &pids);
    if (rc < 0)
        return error_code(err, rc, "cannot list the processes of %s", group->path);
    for (size_t i = 0; i < pids.size / sizeof(pid_t); i++)
        if (open_member(state, group, ((const pid_t *)pids.data)[i], out, err))
            return 0;
    return error_set(err, ESRCH, "no process of %s is in the network that was walled", group->path);
}
