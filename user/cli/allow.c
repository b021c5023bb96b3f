#include "cli/verbs.h"

#include "cli/amend.h"

static int run(const struct request *request, int argc, char **argv)
{
    return amend_run(&verb_allow, false, request, argc, argv);
}

const struct verb verb_allow = {
    .name = "allow",
    .summary = "give a running session a destination, a program or a port",
    .help =
        "usage: cordon allow SESSION [--net DESTINATION]... [--exec PROGRAM]...\n"
        "                    [--listen [HOST_PORT:]PORT]... [--for DURATION]\n\n"
        "Adds rules to a running session. A deny rule still wins. The record says who did it.\n\n"
        "      --net DESTINATION  as in network.allow\n"
        "      --exec PROGRAM     one file that the session sees; needs the bpf-lsm engine\n"
        "      --listen PORT      open the session's port to the host, and print its address;\n"
        "                         HOST_PORT:PORT chooses the host's port, and 0:PORT a free one\n"
        "      --for DURATION     then remove the rules, and end the connections they allowed\n\n"
        "example: cordon allow 3f9c --net pypi.org --for 10m\n",
    .run = run,
    .access = VERB_CLIENT,
};
