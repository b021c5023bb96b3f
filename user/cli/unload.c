#include "cli/verbs.h"

#include "base/cleanup.h"
#include "container/rewall.h"
#include "host/unload.h"

#include <getopt.h>

static int run(const struct request *request, int argc, char **argv)
{
    const int code = cli_plain_options(&verb_unload, argc, argv, NULL);
    cleanup(strings_free) struct strings notes = {0};
    struct error err;

    if (code >= 0)
        return code;
    if (optind < argc)
        return cli_usage(&verb_unload, "unexpected argument \"%s\"", argv[optind]);

    int rc = cli_need_root(request, &verb_unload, &err) ?: unload_host(request, &notes, &err);
    rc = rc ?: rewall_end_all(request, &notes, &err);
    for (size_t i = 0; i < notes.count; i++)
        cli_say("%s", notes.items[i]);
    return rc < 0 ? cli_fail(&err, EXIT_USAGE) : EXIT_OK;
}

const struct verb verb_unload = {
    .name = "unload",
    .summary = "end every session, and take cordon out of the kernel",
    .help = "usage: cordon unload\n\n"
            "Kills every user's sessions, and removes cordon's BPF programs and cgroups. Records,\n"
            "changes and keys are kept. While a container or a service is walled, it refuses.\n"
            "One that is attached and does not run is detached.\n"
            "Removing the package runs this.\n\n"
            "example: sudo cordon unload\n",
    .run = run,
};
