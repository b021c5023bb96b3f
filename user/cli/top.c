#include "cli/verbs.h"

#include "base/cleanup.h"
#include "cli/who_options.h"
#include "top/top.h"

#include <getopt.h>

static int run(const struct request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"name", required_argument, NULL, WHO_NAME},
        {"user", required_argument, NULL, WHO_USER},
        {"policy", required_argument, NULL, WHO_POLICY},
        {"label", required_argument, NULL, WHO_LABEL},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    cleanup(who_free) struct who who = {0};
    struct error err;

    for (int option, row = 0; (option = getopt_long(argc, argv, ":h", options, &row)) != -1;) {
        const int rc = who_take_option(&who, option, optarg, &err);

        if (rc > 0)
            return cli_other_option(&verb_top, option, argv);
        if (rc < 0)
            return cli_usage(&verb_top, "--%s: %s", options[row].name, err.text);
    }
    if (optind < argc)
        return cli_usage(&verb_top, "unexpected argument \"%s\"", argv[optind]);
    if (cli_need_root(request, &verb_top, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return cli_usage(&verb_top, "it needs a terminal; in a script, use `cordon events -f`");
    return top_run(request, &who, &err) < 0 ? cli_fail(&err, EXIT_USAGE) : EXIT_OK;
}

const struct verb verb_top = {
    .name = "top",
    .summary = "watch live sessions and their decisions, and answer them",
    .help = "usage: cordon top [OPTION...]\n\n"
            "Shows the live sessions and containers, the denials that wait for approval, and the\n"
            "latest decisions. Tab and the arrows select a row, on which these keys act:\n\n"
            "  a  allow a destination or a program     c  show the session's changes\n"
            "  d  deny a destination, or decline       s  stop the session\n\n"
            "/ filters by any text, v shows only denials, and q leaves.\n\n" WHO_OPTIONS_HELP
            "\nexample: cordon top --label tenant=acme\n",
    .run = run,
    .access = VERB_CLIENT,
};
