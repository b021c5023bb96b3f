#include "cli/verbs.h"

#include "audit/lookup.h"
#include "base/cleanup.h"
#include "cli/retention.h"
#include "policy/quantity.h"
#include "protocol/leave_root.h"
#include "store/store.h"

#include <getopt.h>

static int check_retention(const struct places *places, const char *id, uint64_t retention,
                           struct error *err)
{
    char text[QUANTITY_TEXT_SIZE];

    if (!retention || retention_has_passed(places, id, retention))
        return 0;
    return error_set(
        err, EPERM, "session %s is kept until %s after its end, by record.retention in config.yaml",
        id, quantity_format_duration(retention, text));
}

static int run_rm(const struct request *request, int argc, char **argv)
{
    const int parsed = cli_plain_options(&verb_rm, argc, argv, NULL);
    int code = EXIT_OK;
    cleanup(config_free) struct config config = {0};
    struct error err;

    if (parsed >= 0)
        return parsed;
    if (optind == argc)
        return cli_usage(&verb_rm, "name a session to remove");
    if (cli_need_root(request, &verb_rm, &err) < 0 ||
        config_load(&request->places, &config, &err) < 0 ||
        leave_root(request, POWER_REMOVE, NULL, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    for (int i = optind; i < argc; i++) {
        char id[SESSION_ID_SIZE];
        if (lookup_session(&request->places, argv[i], id, &err) < 0 ||
            check_retention(&request->places, id, config.record.retention, &err) < 0 ||
            retention_remove(&request->places, &config, id, &err) < 0)
            code = cli_fail(&err, EXIT_USAGE);
    }
    return code;
}

const struct verb verb_rm = {
    .name = "rm",
    .summary = "remove ended sessions",
    .help =
        "usage: cordon rm SESSION...\n\n"
        "Removes each session's record and its unapplied changes, and prints its id. A running\n"
        "session is refused, and so is one that record.retention in config.yaml still keeps.\n"
        "SESSION is an id, a unique prefix of one, or a name.\n\n"
        "example: cordon rm 3f9c\n",
    .run = run_rm,
    .access = VERB_WORKER,
};
