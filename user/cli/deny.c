#include "cli/verbs.h"

#include "base/cleanup.h"
#include "session/control.h"
#include "session/store.h"

#include <getopt.h>

static int run(const struct request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"net", required_argument, NULL, 'n'}, {"help", no_argument, NULL, 'h'}, {0}};
    cleanup(strings_free) struct strings destinations = {0};
    char id[SESSION_ID_SIZE];
    struct error err;

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option != 'n')
            return cli_other_option(&verb_deny, option, argv);
        if (strings_add(&destinations, optarg) < 0)
            return cli_usage(&verb_deny, "out of memory");
    }
    if (argc - optind != 1 || destinations.count == 0)
        return cli_usage(&verb_deny, "give one session, and --net");

    int rc = cli_need_root(request, &verb_deny, &err);
    rc = rc ?: store_find(&request->places, argv[optind], id, &err);
    for (size_t i = 0; rc == 0 && i < destinations.count; i++)
        rc = control_deny(request, id, destinations.items[i], &err);
    return rc < 0 ? cli_fail(&err, EXIT_USAGE) : EXIT_OK;
}

const struct verb verb_deny = {
    .name = "deny",
    .summary = "take a destination from a running session",
    .help = "usage: cordon deny SESSION --net DESTINATION...\n\n"
            "Adds a network.deny rule to a running session, and ends the connections that it\n"
            "forbids. The record says who did it.\n\n"
            "example: sudo cordon deny 3f9c --net warehouse.internal\n",
    .run = run,
};
