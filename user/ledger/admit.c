/*
 * The signed file is read again and compared with the policy. So no list is needed of the ways to
 * widen a policy, and changing the file meanwhile gains nothing.
 */
#include "ledger/admit.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "config/config.h"
#include "ledger/edition.h"
#include "ledger/ledger.h"
#include "policy/compare/compare.h"

#include <string.h>
#include <sys/stat.h>

int admit_load_config(const struct places *places, struct config *config, struct error *err)
{
    char path[PATH_MAX];
    struct stat status;

    if (path_format(path, "%s/config.yaml", places->etc) == 0 && lstat(path, &status) < 0 &&
        errno == ENOENT)
        return 0;

    /* config_load() would take a dangling link for a missing file, so refuse it here. */
    const int rc = stat(path, &status) < 0 && errno != EACCES
                       ? error_errno(err, "cannot read %s", path)
                       : config_load(places, config, err);
    return rc < 0 ? error_wrap(err, rc, "cannot tell whether policies must be signed") : 0;
}

int admit_load(const struct request *request, const char *name, struct policy **out,
               struct error *err)
{
    const int loaded = policy_load(request, name, out, err);
    cleanup(policy_freep) struct policy *as_signed = edition_find(request, name, *out);
    cleanup(config_free) struct config config = {0};

    if (!as_signed)
        return loaded;

    const int rc = admit_load_config(&request->places, &config, err);
    if (rc < 0 || !config.require_signed)
        return rc ?: loaded;
    policy_freep(out);
    *out = take_pointer(&as_signed);
    return 0;
}

int admit_load_all(const struct request *request, const struct strings *names, struct policy **out,
                   struct error *err)
{
    return names->count == 1 ? admit_load(request, names->items[0], out, err)
                             : policy_load_all(request, names, out, err);
}

static int check_within(const struct policy *written, const struct policy *policy,
                        struct error *err)
{
    cleanup(compare_free) struct comparison comparison = {0};
    const int rc = compare_policies(written, policy, &comparison, err);

    if (rc < 0)
        return rc;
    if (strcmp(written->name, policy->name) != 0)
        return error_set(err, ESTALE, "it changed while it was read; try again");
    for (size_t i = 0; i < comparison.count; i++)
        if (comparison.items[i].wider)
            return error_set(err, EPERM, "nothing may widen a signed policy (%s: %s)",
                             comparison.items[i].key, comparison.items[i].sentence);
    if (comparison.assumed > 0)
        return error_set(err, EPERM,
                         "nothing may widen a signed policy, and a link could lead an added path "
                         "out of what it allows");
    /* A relative path in a flag names another file than the same path in the policy. */
    for (size_t i = 0; i < policy->exec_allow.count; i++) {
        const struct entry *entry = &policy->exec_allow.items[i];

        if (entry->origin.line == 0 && signed_policy_is_relative(entry->text))
            return error_set(err, EPERM, "nothing may widen a signed policy (%s %s)",
                             entry->origin.file, entry->text);
    }
    return 0;
}

/* Uses the directory that was signed, not a path through links that could be changed afterwards. */
static int endorse(struct policy *policy, const struct signed_policy *signed_policy,
                   const struct signer *signer, struct error *err)
{
    const char *directory = signed_policy_field(signed_policy, "directory");

    free(policy->signer);
    policy->signer = strdup(signer->name);
    if (directory) {
        free(policy->directory);
        policy->directory = strdup(directory);
    }
    return policy->signer && policy->directory ? 0 : error_memory(err);
}

/* Only root writes to the ledger, so for anyone else root must have entered the version. The
 * signature is then taken from there, and ssh-keygen reads nothing that the user made up. */
static int recall_signature(const struct places *places, const struct policy *written,
                            struct signed_policy *signed_policy, struct error *err)
{
    cleanup(ledger_release) struct ledger_view ledger = LEDGER_VIEW_NONE;
    char digest[POLICY_DIGEST_SIZE];
    const int rc = policy_digest(written, digest, err)
                       ?: ledger_load(places, &ledger, err)
                       ?: ledger_check_standing(&ledger, digest, err);

    if (rc < 0)
        return rc;

    const char *signature = ledger_signature(&ledger, signed_policy->text.data);
    if (!signature)
        return error_set(err, ENOENT,
                         "its signature is not in the ledger; an administrator enters it with: "
                         "sudo cordon policy enter %.400s",
                         written->path);
    signed_policy->signature.size = 0;
    buffer_puts(&signed_policy->signature, signature);
    return signed_policy->signature.failed ? error_memory(err) : 0;
}

static int check_signed(const struct request *request, struct policy *policy, struct error *err)
{
    cleanup(ledger_release) struct ledger_view ledger = LEDGER_VIEW_NONE;
    cleanup(policy_freep) struct policy *written = NULL;
    cleanup(signed_policy_free) struct signed_policy signed_policy = {0};
    const bool may_enter = getuid() == 0 && !request->remote;
    struct signer signer;
    int rc = policy_load_edition(request, policy->path, policy->edition, &written, err);

    rc = rc ?: signed_policy_read(request, written, &signed_policy, err);
    /*
     * Earlier presets serve only versions that are in the ledger already, so even root enters no
     * new one here.
     */
    if (rc == 0 && (!may_enter || written->edition))
        rc = recall_signature(&request->places, written, &signed_policy, err);
    rc = rc
             ?: sshsig_verify(&request->places, signed_policy.text.data,
                              signed_policy.signature.data, &signer, err);
    rc = rc ?: signed_policy_check_directory(&signed_policy, written, err);
    rc = rc ?: check_within(written, policy, err);
    if (rc == 0 && may_enter)
        rc = ledger_load(&request->places, &ledger, err)
                 ?: ledger_enter(&ledger, request, written, &signed_policy, &signer, false, err);
    return rc < 0 ? rc : endorse(policy, &signed_policy, &signer, err);
}

int admit_policy(const struct request *request, struct policy *policy, struct error *err)
{
    cleanup(config_free) struct config config = {0};

    return admit_load_config(&request->places, &config, err)
               ?: admit_under(&config, request, policy, err);
}

int admit_under(const struct config *config, const struct request *request, struct policy *policy,
                struct error *err)
{
    if (!config->require_signed)
        return 0;
    /* Two signed policies are not a signed whole: one may hold a secret, and the other a way out.
     */
    if (!policy->path)
        return error_set(
            err, EPERM, "config.yaml has require_signed; give a signed policy's file with -p%s",
            strchr(policy->name, '+') ? ", once: include these policies in one file, and sign that"
                                      : "");

    const int rc = check_signed(request, policy, err);
    return rc < 0
               ? error_wrap(err, -EPERM, "require_signed refuses the policy %.100s", policy->name)
               : 0;
}
