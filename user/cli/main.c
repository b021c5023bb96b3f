#include "cli/verbs.h"

#include "base/cleanup.h"

#include <string.h>

static const struct verb *const verbs[] = {
    &verb_run,    &verb_start,  &verb_exec,       &verb_stop,    &verb_cp,
    &verb_tool,   &verb_mcp,    &verb_ps,         &verb_events,  &verb_forward,
    &verb_allow,  &verb_deny,   &verb_approve,    &verb_attach,  &verb_detach,
    &verb_diff,   &verb_apply,  &verb_rm,         &verb_prune,   &verb_home,
    &verb_learn,  &verb_policy, &verb_credential, &verb_runtime, &verb_metrics,
    &verb_verify, &verb_review, &verb_doctor,     NULL,
};

static void print_help(FILE *out)
{
    fputs("usage: cordon VERB [ARGUMENT...]\n\n"
          "Runs a command where only declared programs start, only declared destinations exist,\n"
          "and credentials end with the session.\n\n",
          out);
    for (const struct verb *const *verb = verbs; *verb; verb++)
        fprintf(out, "  %-12s%s\n", (*verb)->name, (*verb)->summary);
    fputs("\n`cordon VERB --help` has the options and an example.\n", out);
}

static int dispatch(int argc, char **argv)
{
    cleanup(cli_request_free) struct request request = {0};
    const struct verb *const *verb = verbs;
    struct error err;

    while (*verb && strcmp((*verb)->name, argv[0]) != 0)
        verb++;
    if (!*verb) {
        cli_say("unknown verb \"%s\"; see `cordon --help`", argv[0]);
        return EXIT_USAGE;
    }
    if (!(*verb)->reads_request && cli_request_read(&request, &err) < 0)
        return cli_fail(&err, *verb == &verb_run || *verb == &verb_exec ? EXIT_CORDON_FAILED
                                                                        : EXIT_USAGE);

    const int code = (*verb)->run(&request, argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && code == EXIT_OK) {
        error_errno(&err, "cannot write the output");
        return cli_fail(&err, EXIT_USAGE);
    }
    return code;
}

int main(int argc, char **argv)
{
    if (argc > 0 && strcmp(basename(argv[0]), "cordon-runtime") == 0)
        return verb_runtime.run(NULL, argc, argv);
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_help(stdout);
        return EXIT_OK;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("cordon " CORDON_VERSION);
        return EXIT_OK;
    }
    return dispatch(argc - 1, argv + 1);
}
