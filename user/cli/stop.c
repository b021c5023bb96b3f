#include "cli/verbs.h"

#include "audit/lookup.h"
#include "base/cleanup.h"
#include "exec/command.h"
#include "store/store.h"
#include "walls/grant.h"

#include <getopt.h>

enum {
    PATIENCE_MS = 60000,
    LOOK_MS = 5,
};

/* A session of `cordon run` tells its own caller what became of the workspace. */
static int kill_run(const struct request *request, const char *id, struct error *err)
{
    const int rc = control_grant(request, id, &(struct grant_order){.kind = GRANT_KILL}, err);

    for (int waited = 0; rc == 0 && store_is_live(&request->places, id); waited += LOOK_MS) {
        if (waited >= PATIENCE_MS)
            return error_set(err, ETIMEDOUT, "session %s has not ended yet", id);
        usleep(LOOK_MS * 1000);
    }
    return rc;
}

static int run(const struct request *request, int argc, char **argv)
{
    cleanup(strings_free) struct strings notes = {0};
    char id[SESSION_ID_SIZE];
    struct error err;
    const int code = cli_plain_options(&verb_stop, argc, argv, NULL);

    if (code >= 0)
        return code;
    if (optind + 1 != argc)
        return cli_usage(&verb_stop, "give one session");

    int rc = cli_need_root(request, &verb_stop, &err) ?: lookup_session(&request->places, argv[optind], id, &err) ?: command_session_stop(request, id, &notes, &err);
    if (rc == -ENOTSUP)
        rc = kill_run(request, id, &err);
    cli_say_each(&notes);
    /* A session that has already ended is reported, but counts as success. */
    return rc < 0 ? cli_fail(&err, rc == -ESRCH ? EXIT_OK : EXIT_USAGE) : EXIT_OK;
}

const struct verb verb_stop = {
    .name = "stop",
    .summary = "end a session",
    .help = "usage: cordon stop SESSION\n\n"
            "Kills the session's processes and ends it. Its changes are kept for `cordon diff`.\n"
            "A `cordon run` then exits with 137.\n\n"
            "example: cordon stop 3f9c\n",
    .run = run,
    .access = VERB_CLIENT,
};
