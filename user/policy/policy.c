#include "policy/policy.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <string.h>

static const char *const workspace_modes[] = {
    [WORKSPACE_DISPOSABLE] = "disposable",
    [WORKSPACE_DIRECT] = "direct",
    [WORKSPACE_READ_ONLY] = "read-only",
};

int policy_new(struct policy **out, struct error *err)
{
    cleanup_free struct policy *policy = calloc(1, sizeof(*policy));

    if (!policy || !(policy->name = strdup("default")))
        return error_memory(err);
    *out = take_pointer(&policy);
    return 0;
}

static void free_entries(struct entries *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].text);
    free(list->items);
}

void policy_free_credential(struct credential_spec *spec)
{
    struct broker_spec *broker = &spec->broker;
    char *const texts[] = {
        spec->name,        spec->from.file,    spec->from.env, spec->path_env,
        spec->host,        spec->user,         spec->database, spec->audience,
        spec->url,         spec->path,         spec->field,    spec->namespace,
        spec->app,         spec->installation, spec->resource, spec->subject_audience,
        spec->client_id,   spec->revoke_url,   broker->host,   broker->header,
        broker->prefix,    broker->basic_user, broker->env,    broker->git,
        spec->alternative,
    };
    struct strings *const lists[] = {&spec->from.command, &spec->scope,        &spec->revoke,
                                     &spec->policies,     &spec->repositories, &spec->permissions,
                                     &spec->labels};

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        free(texts[i]);
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        strings_free(lists[i]);
    requests_free(&broker->requests);
    *spec = (struct credential_spec){0};
}

int policy_locate(const struct policy *policy, const struct request *request, const char *spelled,
                  char out[PATH_MAX])
{
    if (spelled[0] == '/' || !strchr(spelled, '/'))
        return path_format(out, "%s", spelled);
    if (spelled[0] == '~')
        return path_format(out, "%s%s", request->caller.home, spelled + 1);
    return path_format(out, "%s/%s", policy->directory, spelled + strlen("./"));
}

bool policy_can_revoke(const struct credential_spec *spec)
{
    return spec->issuer == ISSUER_VAULT || spec->issuer == ISSUER_GITHUB_APP ||
           spec->revoke.count > 0 || spec->revoke_url;
}

void policy_freep(struct policy **policy)
{
    struct policy *self = take_pointer(policy);

    if (!self)
        return;
    for (size_t i = 0; i < self->net_count; i++) {
        destination_free(&self->net[i].destination);
        free(self->net[i].text);
        requests_free(&self->net[i].requests);
    }
    for (size_t i = 0; i < self->credential_count; i++)
        policy_free_credential(&self->credentials[i]);
    free_entries(&self->exec_allow);
    free_entries(&self->exec_deny);
    free_entries(&self->read);
    free_entries(&self->write);
    free_entries(&self->hide);
    strings_free(&self->shown);
    strings_free(&self->files);
    strings_free(&self->private_names);
    strings_free(&self->etc);
    strings_free(&self->home_paths);
    strings_free(&self->earlier_presets);
    strings_free(&self->env_set);
    strings_free(&self->env_pass);
    free(self->credentials);
    free(self->listen);
    free(self->net);
    free(self->directory);
    free(self->path);
    free(self->signer);
    free(self->home_name);
    free(self->description);
    free(self->command);
    free(self->name);
    free(self);
}

bool policy_lists(const struct entries *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].text, text) == 0)
            return true;
    return false;
}

const char *policy_getenv(const struct policy *policy, const char *name)
{
    const struct request holder = {.environment = policy->env_set.items};

    return request_getenv(&holder, name);
}

static int check_variable(const struct policy *policy, const struct credential_spec *spec,
                          const char *name, const char *key, struct error *err)
{
    size_t uses = 0;

    if (!name)
        return 0;
    for (const struct credential_spec *other = policy->credentials; other <= spec; other++) {
        uses += strcmp(other->path_env ?: "", name) == 0;
        uses += strcmp(other->broker.env ?: "", name) == 0;
    }
    if (uses == 1 && !policy_getenv(policy, name) && !strings_contain(&policy->env_pass, name))
        return 0;
    return policy_fail(&spec->origin, err,
                       "%s is the %s of \"%s\", and something else sets it too; rename one of them",
                       name, key, spec->name);
}

int policy_check_variables(const struct policy *policy, struct error *err)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < policy->credential_count; i++) {
        const struct credential_spec *spec = &policy->credentials[i];

        if (spec->from.env && strings_contain(&policy->env_pass, spec->from.env))
            return policy_fail(&spec->origin, err,
                               "%s holds the secret behind \"%s\", and env.pass would hand it to "
                               "the session; remove it there",
                               spec->from.env, spec->name);
        rc = check_variable(policy, spec, spec->path_env, "path_env", err)
                 ?: check_variable(policy, spec, spec->broker.env, "broker's env", err);
    }
    return rc;
}

int policy_set_workspace_mode(struct policy *policy, const char *text, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(workspace_modes); i++) {
        if (strcasecmp(text, workspace_modes[i]) == 0) {
            policy->workspace = (enum workspace_mode)i;
            return 0;
        }
    }
    return error_set(err, EINVAL,
                     "\"%.80s\" is not a workspace mode; use disposable, direct or read-only",
                     text);
}

const char *policy_workspace_mode_name(enum workspace_mode mode)
{
    return workspace_modes[mode];
}
