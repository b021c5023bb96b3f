#include "api/program/trial.h"

#include "api/program/sessions.h"
#include "base/cleanup.h"
#include "exec/command.h"

static int check_hidden(const struct server *server, const char *id, char *path, struct error *err)
{
    const struct command_order order = {.argv = (char *const[]){(char[]){"stat"}, path, NULL},
                                        .builtin = true};
    cleanup(command_capture_free) struct command_capture capture = {0};
    cleanup(command_result_free) struct command_result result = {0};
    const int rc = command_capture(&server->request, id, &order, &capture, -1, &result, err);

    if (rc < 0 || result.status == ENOENT)
        return rc;
    return error_set(err, EPERM,
                     "its sandboxes could see %s; move that, or take it out of the policy", path);
}

static int try_template(const struct server *server, const char *template,
                        const struct strings *secrets, struct error *err)
{
    cleanup(json_decrefp) json_t *entry =
        json_pack("{ss ss}", "template", template, "key", "trial");
    cleanup(policy_freep) struct policy *policy = NULL;
    char id[SESSION_ID_SIZE];
    struct error ignored;
    int rc = sessions_load_template(server, template, &policy, err);

    if (rc == 0 && policy->audit)
        return error_set(err, EPERM,
                         "it is in audit mode, so its sandboxes could reach this server");
    rc = rc ?: sessions_start(server, entry, NULL, id, err);
    if (rc < 0)
        return rc;
    for (size_t i = 0; rc == 0 && i < secrets->count; i++)
        rc = check_hidden(server, id, secrets->items[i], err);
    sessions_kill(server, id, &ignored);
    sessions_remove(server, id, &ignored);
    return rc;
}

int trial_run(const struct server *server, const char *template, const struct strings *secrets,
              struct error *err)
{
    const int rc = try_template(server, template, secrets, err);

    return rc < 0 ? error_wrap(err, rc, "the template %s", template) : 0;
}
