#include "cli/verbs.h"

#include "audit/lookup.h"
#include "base/cleanup.h"
#include "exec/command.h"
#include "store/store.h"

#include <getopt.h>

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

    const int rc = cli_need_root(request, &verb_stop, &err) ?: lookup_session(&request->places, argv[optind], id, &err) ?: command_session_stop(request, id, &notes, &err);
    cli_say_each(&notes);
    /* A session that has already ended is reported, but counts as success. */
    return rc < 0 ? cli_fail(&err, rc == -ESRCH ? EXIT_OK : EXIT_USAGE) : EXIT_OK;
}

const struct verb verb_stop = {
    .name = "stop",
    .summary = "end a session that `start` made",
    .help = "usage: cordon stop SESSION\n\n"
            "Kills the session's processes and ends it. Its changes are kept for `cordon diff`.\n\n"
            "example: cordon stop 3f9c\n",
    .run = run,
    .access = VERB_CLIENT,
};
