#include "cli/verbs.h"

#include "base/cleanup.h"
#include "credential/key.h"

#include <getopt.h>
#include <string.h>

static int print_jwks(const struct request *request)
{
    cleanup(json_decrefp) json_t *set = NULL;
    struct error err;

    if (cli_need_root(request, &verb_credential, &err) < 0 ||
        key_public_set(&request->places, &set, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    json_dumpf(set, stdout, JSON_INDENT(2));
    putchar('\n');
    return EXIT_OK;
}

static int run_credential(const struct request *request, int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    const int option = getopt_long(argc, argv, ":h", options, NULL);

    if (option != -1)
        return cli_other_option(&verb_credential, option, argv);
    if (optind == argc)
        return cli_usage(&verb_credential, "say what to do: jwks");
    if (strcmp(argv[optind], "jwks") != 0)
        return cli_usage(&verb_credential, "unknown action \"%s\"", argv[optind]);
    if (optind + 1 < argc)
        return cli_usage(&verb_credential, "unexpected argument \"%s\"", argv[optind + 1]);
    return print_jwks(request);
}

const struct verb verb_credential = {
    .name = "credential",
    .summary = "print the public keys that verify this host's tokens",
    .help = "usage: cordon credential jwks\n\n"
            "Prints the public keys of the jwt issuer as a JWK Set, for the services that verify\n"
            "sessions' tokens. The key is made if this host has none yet.\n\n"
            "example: sudo cordon credential jwks > jwks.json\n",
    .run = run_credential,
};
