/* A runtime fixes the workload's environment before any hook runs, so the id and the stand-ins are
 * chosen here, and the keeper is told. */
#include "attach/target.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "policy/brokered.h"
#include "sandbox/root.h"
#include "walls/brokering.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

/* The first to name a variable sets it. */
static int offer(struct strings *variables, const char *name, const char *value)
{
    if (!name || strings_value(variables, name))
        return 0;
    return strings_addf(variables, "%s=%s", name, value);
}

static int add_credential(const struct credential_spec *spec, struct target_environment *out,
                          struct error *err)
{
    char stand_in[BROKER_STAND_IN_SIZE];
    char path[PATH_MAX];

    if (spec->from.env && !spec->optional)
        return policy_fail(&spec->origin, err,
                           "the credential %s comes from the variable %s, and a runtime has no "
                           "caller to set it; use from: {file: PATH} or from: {command: [...]}",
                           spec->name, spec->from.env);
    if (path_format(path, ROOT_CREDENTIALS "/%s", spec->name) < 0 ||
        offer(&out->variables, spec->path_env, path) < 0)
        return error_memory(err);
    if (!spec->broker.host)
        return 0;

    const int rc = broker_make_stand_in(stand_in, err);
    if (rc == 0 && (offer(&out->stand_ins, spec->name, stand_in) < 0 ||
                    offer(&out->variables, spec->broker.env, stand_in) < 0))
        return error_memory(err);
    return rc;
}

static int fill(const struct policy *policy, struct target_environment *out, struct error *err)
{
    uint64_t bits;

    if (getrandom(&bits, sizeof(bits), 0) < 0)
        return error_errno(err, "cannot get random bytes");
    snprintf(out->id, sizeof(out->id), "%012" PRIx64, bits >> 16);

    int rc = offer(&out->variables, "CORDON_SESSION", out->id);
    for (size_t i = 0; rc == 0 && i < policy->env_set.count; i++)
        rc = strings_add(&out->variables, policy->env_set.items[i]);
    if (rc < 0)
        return error_memory(err);
    for (size_t i = 0; rc == 0 && i < policy->credential_count; i++)
        rc = add_credential(&policy->credentials[i], out, err);
    for (size_t i = 0; rc == 0 && brokering_variables[i] && brokered_has(policy, NULL, 0); i++)
        if (offer(&out->variables, brokering_variables[i], BROKERING_BUNDLE_PATH) < 0)
            return error_memory(err);
    return rc;
}

int target_environment(const struct policy *policy, struct target_environment *out,
                       struct error *err)
{
    *out = (struct target_environment){0};

    const int rc = fill(policy, out, err);
    if (rc < 0)
        target_environment_free(out);
    return rc;
}

void target_environment_free(struct target_environment *environment)
{
    strings_free(&environment->variables);
    strings_free(&environment->stand_ins);
}
