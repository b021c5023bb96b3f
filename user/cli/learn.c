/* The task is run by `cordon run` itself, so its options and exit codes are learn's too. */
#include "cli/verbs.h"

#include "audit/line.h"
#include "audit/lookup.h"
#include "audit/summary.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "config/config.h"
#include "learn/draft.h"
#include "learn/output.h"
#include "policy/rules.h"
#include "walls/ceiling.h"

#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>

struct learning {
    const struct request *request;
    struct output output;
    const char *from;
    struct strings policies;
    const char *name;
    bool quiet;
    bool bounded;          /* by a ceiling */
    struct strings passed; /* run's options that learn does not look at, and the command */
    struct policy *base;
    struct strings includes; /* how the result names each of `policies` */
};

static void learning_free(struct learning *learning)
{
    output_close(&learning->output);
    strings_free(&learning->passed);
    strings_free(&learning->policies);
    strings_free(&learning->includes);
    policy_freep(&learning->base);
}

static const char **value_of(struct learning *learning, int option)
{
    switch (option) {
    case 'o':
        return &learning->output.path;
    case 'F':
        return &learning->from;
    case 'N':
        return &learning->name;
    default:
        return NULL;
    }
}

/* A long option that is not learn's is run's, and so is a word after it that may be its value. */
static int pass_option(struct learning *learning, int argc, char **argv)
{
    const char *word = argv[optind - 1];
    const int rc = strings_add(&learning->passed, word);

    if (rc < 0 || strchr(word, '=') || optind == argc || argv[optind][0] == '-')
        return rc;
    return strings_add(&learning->passed, argv[optind++]);
}

/* Returns an exit code, or -1 to go on. */
static int parse(struct learning *learning, int argc, char **argv)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'}, {"force", no_argument, NULL, 'f'},
        {"from", required_argument, NULL, 'F'},   {"policy", required_argument, NULL, 'p'},
        {"name", required_argument, NULL, 'N'},   {"audit", no_argument, NULL, 'a'},
        {"ask", no_argument, NULL, 'A'},          {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    int rc = 0;

    for (int option;
         !rc && (option = getopt_long(argc, argv, "+:o:p:w:qh", options, NULL)) != -1;) {
        const char **value = value_of(learning, option);

        if (value && *value)
            return cli_usage(&verb_learn, "\"%s\" and \"%s\" are given for one option", *value,
                             optarg);
        if (value)
            *value = optarg;
        else if (option == 'p')
            rc = strings_add(&learning->policies, optarg);
        else if (option == 'f')
            learning->output.force = true;
        else if (option == 'q')
            learning->quiet = true;
        else if (option == 'A')
            return cli_usage(&verb_learn, "nothing is denied while cordon learns; drop --ask");
        else if (option == 'w')
            rc = strings_addf(&learning->passed, "--workspace=%s", optarg);
        else if (option == '?' && !optopt)
            rc = pass_option(learning, argc, argv);
        else if (option != 'a')
            return cli_other_option(&verb_learn, option, argv);
    }
    if (learning->from && (optind < argc || learning->passed.count || learning->name))
        return cli_usage(&verb_learn, "--from goes only with -o, --force and -p");
    if (!learning->from && optind == argc)
        return cli_usage(&verb_learn, "give a command after --, or --from SESSION");
    if (!learning->from && !learning->output.path)
        return cli_usage(&verb_learn, "say where the policy goes, with -o FILE");
    rc = rc ?: strings_add(&learning->passed, "--");
    while (rc == 0 && optind < argc)
        rc = strings_add(&learning->passed, argv[optind++]);
    return rc < 0 ? cli_usage(&verb_learn, "out of memory") : -1;
}

static int check_config(struct learning *learning, struct error *err)
{
    const struct request *request = learning->request;
    cleanup(config_free) struct config config = {0};
    const int rc = config_load(&request->places, &config, err);

    learning->bounded = rc == 0 && config.users.ceiling && ceiling_binds(request);
    if (rc < 0 || !config.require_signed)
        return rc;
    return error_set(err, EPERM,
                     "config.yaml has require_signed, which refuses to run a task unwalled; learn "
                     "on another host, or use --from SESSION");
}

static int add_include(struct learning *learning, const char *name, struct error *err)
{
    cleanup(policy_freep) struct policy *policy = NULL;
    char spelled[PATH_MAX];
    const int rc = policy_load(learning->request, name, &policy, err);

    if (rc < 0)
        return rc;
    if (output_spell_include(&learning->output, policy, name, spelled) < 0)
        return error_set(err, ENAMETOOLONG, "-p: the path is too long");
    return strings_add(&learning->includes, spelled) < 0 ? error_memory(err) : 0;
}

static int prepare(struct learning *learning, struct error *err)
{
    int rc = cli_need_root(learning->request, &verb_learn, err);

    if (rc == 0 && !learning->from)
        rc = check_config(learning, err);
    if (rc == 0 && learning->policies.count)
        rc = policy_load_all(learning->request, &learning->policies, &learning->base, err);
    if (rc == 0 && learning->base && learning->base->streamed)
        rc = error_set(err, EINVAL, "-p: a pipe cannot be included; save the policy in a file");
    if (rc == 0 && learning->output.path)
        rc = output_open(&learning->output, learning->base, err);
    for (size_t i = 0; rc == 0 && i < learning->policies.count; i++)
        rc = add_include(learning, learning->policies.items[i], err);
    return rc;
}

static size_t count_needs(const struct observed *observed, enum need_kind kind)
{
    size_t count = 0;

    for (size_t i = 0; i < observed->count; i++)
        count += need_is(observed->needs[i], kind);
    return count;
}

static void sum_up(const struct learning *learning, const struct observed *observed)
{
    if (observed->lost)
        cli_say("%" PRIu64 " events were lost, so the policy may be INCOMPLETE", observed->lost);
    if (learning->quiet)
        return;
    if (!observed->ended)
        cli_say("the session has not ended, so it may need more");
    if (learning->output.path)
        cli_say("wrote %s (presets: %zu, destinations: %zu, inbound ports: %zu, programs: %zu, "
                "left out: %zu); read it before you use it",
                learning->output.path, count_needs(observed, NEED_PRESET),
                count_needs(observed, NEED_DESTINATION), count_needs(observed, NEED_LISTEN),
                count_needs(observed, NEED_PROGRAM), count_needs(observed, NEED_REMARK));
}

/* A policy that cannot be written to its file is printed, so that the task need not run again. */
static int write_policy(const struct learning *learning, const char *id, struct error *err)
{
    cleanup_close int kept = store_open_kept(&learning->request->places, id, err);
    cleanup(observed_free) struct observed observed = {.request = learning->request,
                                                       .base = learning->base,
                                                       .denials_only = learning->from != NULL,
                                                       .kept = kept};
    cleanup(buffer_free) struct buffer text = {0};
    int rc = kept < 0 ? kept : observed_learn(&observed, err);

    rc = rc ?: draft_write(&observed, &learning->includes, &text, err);
    if (rc < 0)
        return rc;
    if (learning->output.path)
        rc = output_commit(&learning->output, &observed, &text, err);
    if (rc < 0 || !learning->output.path)
        fputs(text.data, stdout);
    if (rc == 0)
        sum_up(learning, &observed);
    return rc;
}

static void outlive(int number)
{
    (void)number;
}

/* When Ctrl-C ends the command, `run` raises SIGINT too. But that is the usual way to end a server,
 * so `learn` must survive it and write the policy. */
static void outlive_interrupt(void)
{
    struct sigaction before;

    if (sigaction(SIGINT, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = outlive}, NULL);
}

static int run_task(const struct learning *learning, const char *name)
{
    cleanup(strings_free) struct strings words = {0};
    int rc = strings_add(&words, "run") ?: strings_add(&words, "--audit");

    rc = rc ?: strings_addf(&words, "--name=%s", name);
    for (size_t i = 0; rc == 0 && i < learning->policies.count; i++)
        rc = strings_addf(&words, "--policy=%s", learning->policies.items[i]);
    /* Audit mode shows only the programs on the PATH, which is too little for rustup or a JDK. */
    if (rc == 0 && !learning->bounded)
        rc = strings_add(&words, "--allow-exec=" RULES_TOOLCHAINS);
    if (rc == 0 && learning->quiet)
        rc = strings_add(&words, "--quiet");
    for (size_t i = 0; rc == 0 && i < learning->passed.count; i++)
        rc = strings_add(&words, learning->passed.items[i]);

    /* `run` may replace pointers in argv, so it gets a shallow copy of the list. */
    cleanup_free char **argv = rc < 0 ? NULL : calloc(words.count + 1, sizeof(*argv));
    if (!argv) {
        cli_say("out of memory");
        return EXIT_CORDON_FAILED;
    }
    memcpy(argv, words.items, words.count * sizeof(*argv));
    if (learning->quiet)
        cli_say("AUDIT MODE: network and program rules are NOT ENFORCED while cordon learns");
    outlive_interrupt();
    optind = 0;

    struct request request = *learning->request;
    request.stays_root = true;
    return verb_run.run(&request, (int)words.count, argv);
}

/* Whether the status is the task's own, since a task can exit with cordon's codes too. */
static bool task_exited(const struct places *places, const char *id)
{
    cleanup(summary_free) struct summary summary = {0};
    struct error unreadable;
    json_int_t allowed = 0;
    json_int_t unenforced = 0;

    if (summary_read(places, id, &summary, &unreadable) < 0)
        return false;
    json_unpack(summary.last, "{s{s{sI s?I}}}", "totals", "exec", "allow", &allowed, "unenforced",
                &unenforced);
    return strcmp(line_text(summary.last, "reason"), "exit") == 0 && allowed + unenforced > 0;
}

static int learn_task(const struct learning *learning)
{
    const struct places *places = &learning->request->places;
    char made_up[32], earlier[SESSION_ID_SIZE], id[SESSION_ID_SIZE];
    const char *name = learning->name ?: made_up;
    struct error err;

    snprintf(made_up, sizeof(made_up), "learn-%" PRIx64, clock_wall() / 1000);

    const bool taken = store_find(places, name, earlier, &err) == 0;
    const int code = run_task(learning, name);
    if (store_find(places, name, id, &err) < 0 || (taken && strcmp(id, earlier) == 0))
        return code ?: cli_fail(&err, EXIT_CORDON_FAILED);
    if ((code == EXIT_CORDON_FAILED || code == EXIT_MISSING) && !task_exited(places, id)) {
        cli_say("nothing is written after status %d; `cordon learn --from %s` has what was seen",
                code, id);
        return code;
    }
    if (write_policy(learning, id, &err) < 0)
        return cli_fail(&err, EXIT_CORDON_FAILED);
    if (code != EXIT_OK)
        cli_say("the task FAILED with status %d, so the policy covers only what it did until then",
                code);
    return code;
}

static int run_learn(const struct request *request, int argc, char **argv)
{
    cleanup(learning_free) struct learning learning = {
        .request = request, .output = {.request = request, .directory = -1}};
    const int code = parse(&learning, argc, argv);
    /* Where a task runs, not EXIT_USAGE, since 2 could be the task's own status. */
    const int failure = learning.from ? EXIT_USAGE : EXIT_CORDON_FAILED;
    char id[SESSION_ID_SIZE];
    struct error err;

    if (code >= 0)
        return code == EXIT_OK ? EXIT_OK : failure;
    if (prepare(&learning, &err) < 0)
        return cli_fail(&err, failure);
    if (!learning.from)
        return learn_task(&learning);
    if (lookup_session(&request->places, learning.from, id, &err) < 0 ||
        write_policy(&learning, id, &err) < 0)
        return cli_fail(&err, failure);
    return EXIT_OK;
}

const struct verb verb_learn = {
    .name = "learn",
    .summary = "write a policy from what a task used, or a session was denied",
    .help = "usage: cordon learn -o FILE [OPTION...] -- COMMAND [ARGUMENT...]\n"
            "       cordon learn --from SESSION [-o FILE] [-p POLICY]\n\n"
            "Runs a task that you TRUST with no network or program rule enforced, and writes the\n"
            "policy that covers it. Files stay contained. It takes the options of `cordon run`.\n\n"
            "  -o, --output FILE    where the policy goes\n"
            "      --force          replace FILE\n"
            "  -p, --policy POLICY  include each such policy, and write only what they lack\n"
            "      --from SESSION   run nothing; print rules for what that session or container\n"
            "                       was, or would have been, denied\n\n"
            "Exits as `cordon run` does; with --from, 0 or 2.\n\n"
            "example: cordon learn -o build.yaml -w . -- make test\n",
    .run = run_learn,
    .access = VERB_WORKER,
};
