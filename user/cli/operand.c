#include "cli/operand.h"

#include "audit/lookup.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "cli/verbs.h"
#include "ledger/archive.h"
#include "protocol/ask.h"
#include "store/store.h"

#include <fcntl.h>
#include <string.h>

enum {
    DIGEST_DIGITS_MIN = 6
};

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool is_digest(const char *operand)
{
    return strspn(operand, "0123456789abcdef") == POLICY_DIGEST_SIZE - 1 &&
           !operand[POLICY_DIGEST_SIZE - 1];
}

static bool may_be_kept(const char *operand)
{
    return store_is_id(operand) || is_digest(operand) || after(operand, "session:") ||
           after(operand, "sha256:");
}

static bool is_named(const struct places *places, const char *name)
{
    char path[PATH_MAX];

    return (path_format(path, "%s/policies/%s.yaml", places->etc, name) == 0 &&
            faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0) ||
           (path_format(path, "%s/%s.yaml", places->presets, name) == 0 && access(path, F_OK) == 0);
}

/* A policy's name may be all hex digits. It then takes precedence over a session's id or a
 * digest. */
bool operand_is_kept(const struct request *request, const char *operand)
{
    return may_be_kept(operand) && (strchr(operand, ':') || !is_named(&request->places, operand));
}

/* The ledger has the text of policies that a user may have no right to read. */
static int find_by_digest(const struct request *request, const char *digest, struct policy **out,
                          struct error *err)
{
    cleanup(strings_free) struct strings own = {0};

    if (strlen(digest) < DIGEST_DIGITS_MIN) {
        error_set(err, EINVAL, "sha256:%s: give at least %d digits", digest, DIGEST_DIGITS_MIN);
        return -EINVAL;
    }
    if (!request->places.tenant)
        return archive_find(request, NULL, digest, out, err);
    return store_list(&request->places, true, &own, err)
               ?: archive_find(request, &own, digest, out, err);
}

int operand_load(const struct request *request, const char *operand, struct policy **out,
                 struct error *err)
{
    const char *digest = after(operand, "sha256:");
    char id[SESSION_ID_SIZE];

    if (!operand_is_kept(request, operand))
        return policy_load(request, operand, out, err);

    const int rc =
        geteuid() == 0 || monitor_has_line() ? 0 : cli_need_root(request, &verb_policy, err);
    if (rc < 0) {
        error_wrap(err, rc, "%.100s is a kept policy", operand);
        return rc;
    }
    if (digest || is_digest(operand))
        return find_by_digest(request, digest ?: operand, out, err);
    return lookup_session(&request->places, after(operand, "session:") ?: operand, id, err)
               ?: archive_find(request, &(struct strings){.items = (char *[]){id}, .count = 1},
                               NULL, out, err);
}
