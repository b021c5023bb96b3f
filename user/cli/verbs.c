#include "cli/verbs.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#define VERBS(...) ((const struct verb *const[]){__VA_ARGS__, NULL})

const struct verb_group verb_groups[] = {
    {"Run commands in a session", VERBS(&verb_run, &verb_start, &verb_exec, &verb_cp, &verb_stop)},
    {"Serve an application's tool calls", VERBS(&verb_api, &verb_tool, &verb_mcp)},
    {"Review and keep what a session changed", VERBS(&verb_diff, &verb_apply, &verb_snapshot)},
    {"Change what a running session may do", VERBS(&verb_allow, &verb_deny, &verb_approve)},
    {"Wall containers and services", VERBS(&verb_attach, &verb_detach, &verb_runtime)},
    {"Watch sessions",
     VERBS(&verb_ps, &verb_top, &verb_show, &verb_events, &verb_forward, &verb_metrics)},
    {"Write policies, and check the evidence",
     VERBS(&verb_learn, &verb_policy, &verb_review, &verb_verify, &verb_credential)},
    {"Clean up", VERBS(&verb_rm, &verb_prune, &verb_home)},
    {"Set up the host", VERBS(&verb_doctor, &verb_serve, &verb_unload)},
    {0},
};

const struct verb *verbs_find(const char *name)
{
    for (const struct verb_group *group = verb_groups; group->job; group++)
        for (const struct verb *const *verb = group->verbs; *verb; verb++)
            if (strcmp((*verb)->name, name) == 0)
                return *verb;
    return NULL;
}

bool verbs_needs_worker(const struct verb *verb, int argc, char **argv)
{
    return verb->access == VERB_WORKER || (verb->needs_worker && verb->needs_worker(argc, argv));
}

int verbs_failure(const struct verb *verb)
{
    return verb->runs_command ? EXIT_CORDON_FAILED : EXIT_USAGE;
}

int verbs_run(const struct verb *verb, const struct request *request, int argc, char **argv)
{
    const int code = verb->run(request, argc, argv);
    struct error err;

    if ((fflush(stdout) != 0 || ferror(stdout)) && code == EXIT_OK) {
        error_errno(&err, "cannot write the output");
        return cli_fail(&err, EXIT_USAGE);
    }
    return code;
}

int verbs_perform(struct request *request, int argc, char **argv)
{
    const struct verb *verb = verbs_find(argv[0]);

    if (!verb || !(verb->calls_worker || verbs_needs_worker(verb, argc, argv))) {
        cli_say("the service does not run `cordon %s`", argv[0]);
        return EXIT_USAGE;
    }
    return verbs_run(verb, request, argc, argv);
}
