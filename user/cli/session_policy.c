#include "cli/session_policy.h"

#include "audit/line.h"
#include "audit/lookup.h"
#include "audit/reader.h"
#include "base/cleanup.h"
#include "cli/verbs.h"
#include "ledger/archive.h"
#include "policy/flags.h"

#include <string.h>

#define PREFIX "session:"

/* Keeps the `grant` lines whose time has not run out. */
static int note_grant(void *grants, const struct reader_line *text, struct error *err)
{
    struct reader_line line = *text;
    const int rc = memmem(line.text, line.size, "\"grant\"", strlen("\"grant\""))
                       ? reader_parse(&line, err)
                       : 0;
    cleanup(json_decrefp) json_t *grant = line.object;

    if (!line_is(grant, "grant"))
        return rc;
    if (strcmp(line_text(grant, "action"), "expire") != 0)
        return json_array_append(grants, grant) < 0 ? error_memory(err) : 0;

    /* Of several with this rule, it is the one that ends first. */
    size_t first = SIZE_MAX;
    for (size_t i = 0; i < json_array_size(grants); i++) {
        const json_t *given = json_array_get(grants, i);
        const char *end = line_text(given, "expires");

        if (*end && strcmp(line_text(given, "rule"), line_text(grant, "rule")) == 0 &&
            (first == SIZE_MAX ||
             strcmp(end, line_text(json_array_get(grants, first), "expires")) < 0))
            first = i;
    }
    json_array_remove(grants, first);
    return 0;
}

static int apply_grant(struct policy *policy, const json_t *grant, struct error *err)
{
    const bool deny = strcmp(line_text(grant, "action"), "deny") == 0;
    const char *origin = deny ? "cordon deny" : "cordon allow";

    if (*line_text(grant, "path"))
        return policy_add_exec(policy, line_text(grant, "path"), origin, err);
    /* One with a port of its own is a `--listen`, which opens no destination. */
    return json_object_get(grant, "port")
               ? 0
               : policy_add_net(policy, line_text(grant, "rule"), deny, origin, err);
}

int session_policy_load(const struct request *request, const char *operand, struct policy **out,
                        char workspace[PATH_MAX], struct error *err)
{
    const char *name =
        operand + (strncmp(operand, PREFIX, strlen(PREFIX)) == 0 ? strlen(PREFIX) : 0);
    cleanup(json_decrefp) json_t *grants = json_array();
    char id[SESSION_ID_SIZE];

    if (cli_need_root(request, &verb_policy, err) < 0 ||
        lookup_session(&request->places, name, id, err) < 0)
        return -ESRCH;

    cleanup_close int kept = store_open_kept(&request->places, id, err);
    cleanup(json_decrefp) json_t *start = kept < 0 ? NULL : reader_start(kept);
    int rc = kept < 0 ? kept : reader_each_text(kept, false, &(off_t){0}, note_grant, grants, err);

    snprintf(workspace, PATH_MAX, "%s", line_text(start, "workspace"));
    rc = rc ?: archive_find(request, &(struct strings){(char *[]){id}, 1}, NULL, out, err);
    for (size_t i = 0; rc == 0 && i < json_array_size(grants); i++)
        rc = apply_grant(*out, json_array_get(grants, i), err);
    return rc;
}
