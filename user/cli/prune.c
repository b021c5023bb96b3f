#include "cli/verbs.h"

#include "base/cleanup.h"
#include "cli/changes.h"
#include "cli/retention.h"
#include "policy/quantity.h"
#include "protocol/leave_root.h"
#include "run/waiting.h"
#include "store/store.h"

#include <getopt.h>

static int prune(const struct places *places, const struct config *config, uint64_t age, bool force)
{
    cleanup(strings_free) struct strings left = {0};
    cleanup(strings_free) struct strings ids = {0};
    int code = EXIT_OK;
    struct error err;

    if (store_list(places, true, &ids, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    for (size_t i = 0; i < ids.count; i++) {
        if (!retention_has_passed(places, ids.items[i], age))
            continue;
        if (!force && waiting_has_work(places, ids.items[i])) {
            strings_add(&left, ids.items[i]);
            continue;
        }
        const int rc = retention_remove(places, config, ids.items[i], &err);
        if (rc < 0 && rc != -ENOENT)
            code = cli_fail(&err, EXIT_USAGE);
    }
    cli_say_list("kept for their unapplied changes: ", &left,
                 "; see those with `cordon diff SESSION`, or discard them with --force");
    return code;
}

static int run_prune(const struct request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"older-than", required_argument, NULL, 'o'},
        {"force", no_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    cleanup(config_free) struct config config = {0};
    const char *older_than = NULL;
    bool force = false;
    struct error err;
    char text[QUANTITY_TEXT_SIZE];
    uint64_t age = 0;

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'o')
            older_than = optarg;
        else if (option == 'f')
            force = true;
        else
            return cli_other_option(&verb_prune, option, argv);
    }
    if (optind < argc)
        return cli_usage(&verb_prune, "unexpected argument \"%s\"", argv[optind]);
    if (older_than && quantity_parse_duration(older_than, &age, &err) < 0)
        return cli_usage(&verb_prune, "--older-than: %s", err.text);
    if (cli_need_root(request, &verb_prune, &err) < 0 ||
        config_load(&request->places, &config, &err) < 0 ||
        leave_root(request, POWER_REMOVE, NULL, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);

    const uint64_t retention = config.record.retention;
    if (!older_than && !retention)
        return cli_usage(
            &verb_prune,
            "give an age, as in --older-than 7d, or set record.retention in config.yaml");
    if (older_than && age < retention)
        cli_say("keeping the sessions of the last %s, which is record.retention in config.yaml",
                quantity_format_duration(retention, text));
    return prune(&request->places, &config, age > retention ? age : retention, force);
}

const struct verb verb_prune = {
    .name = "prune",
    .summary = "remove the sessions that ended long ago",
    .help = "usage: cordon prune [--older-than DURATION] [--force]\n\n"
            "Removes every session that ended at least that long ago, and prints each id. A\n"
            "DURATION of 0 takes every ended session. record.retention in config.yaml is the\n"
            "default, and the least. A session with unapplied changes stays.\n\n"
            "  --force  remove those too, with their changes\n\n"
            "example: cordon prune --older-than 7d\n",
    .run = run_prune,
    .access = VERB_WORKER,
};
