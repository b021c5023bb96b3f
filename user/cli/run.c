#include "cli/verbs.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "cli/run.h"
#include "exec/command.h"
#include "ledger/admit.h"
#include "plan/resolve.h"
#include "policy/flags.h"
#include "policy/quantity.h"
#include "protocol/ask.h"
#include "run/session.h"
#include "store/store.h"
#include "walls/holds.h"
#include "workspace/workspace.h"

#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

enum long_option {
    OPTION_MODE = 256,
    OPTION_RESUME,
    OPTION_ALLOW_NET,
    OPTION_DENY_NET,
    OPTION_ALLOW_EXEC,
    OPTION_LISTEN,
    OPTION_ENV,
    OPTION_NAME,
    OPTION_LABEL,
    OPTION_EVENTS,
    OPTION_ENGINE,
    OPTION_AUDIT,
    OPTION_ASK,
    OPTION_LINK,
};

static const struct option long_options[] = {
    {"policy", required_argument, NULL, 'p'},
    {"workspace", required_argument, NULL, 'w'},
    {"workspace-mode", required_argument, NULL, OPTION_MODE},
    {"resume", required_argument, NULL, OPTION_RESUME},
    {"allow-net", required_argument, NULL, OPTION_ALLOW_NET},
    {"deny-net", required_argument, NULL, OPTION_DENY_NET},
    {"link-workspace", no_argument, NULL, OPTION_LINK},
    {"allow-exec", required_argument, NULL, OPTION_ALLOW_EXEC},
    {"listen", required_argument, NULL, OPTION_LISTEN},
    {"env", required_argument, NULL, OPTION_ENV},
    {"name", required_argument, NULL, OPTION_NAME},
    {"label", required_argument, NULL, OPTION_LABEL},
    {"events", required_argument, NULL, OPTION_EVENTS},
    {"engine", required_argument, NULL, OPTION_ENGINE},
    {"audit", no_argument, NULL, OPTION_AUDIT},
    {"ask", optional_argument, NULL, OPTION_ASK},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct invocation {
    const struct verb *verb;
    struct session_options session;
    struct strings policies;
    const char *workspace;
    const char *mode;
    const char *resume;
    const char *events;
    const char *ask; /* how long to hold; NULL without --ask */
    const char *engine;
    bool audit;
    struct strings destinations;
    struct strings denials;
    struct strings programs;
    struct strings ports;
    struct strings variables;
    struct strings labels;
    char *workspace_path;
    char *command_path;
};

static void invocation_free(struct invocation *invocation)
{
    policy_freep(&invocation->session.policy);
    strings_free(&invocation->policies);
    strings_free(&invocation->destinations);
    strings_free(&invocation->denials);
    strings_free(&invocation->programs);
    strings_free(&invocation->ports);
    free(invocation->session.ports);
    strings_free(&invocation->variables);
    strings_free(&invocation->labels);
    free(invocation->workspace_path);
    free(invocation->command_path);
}

static int status_of(const struct outcome *outcome)
{
    switch (outcome->ending) {
    case ENDING_EXIT:
        return outcome->value;
    case ENDING_ERROR:
        return EXIT_CORDON_FAILED;
    case ENDING_UNDECLARED:
        return EXIT_UNDECLARED;
    case ENDING_MISSING:
        return EXIT_MISSING;
    case ENDING_STOPPED:
        return EXIT_OK;
    case ENDING_TIME_LIMIT:
    case ENDING_IDLE_LIMIT:
        return EXIT_TIME_LIMIT;
    default:
        return EXIT_SIGNAL_BASE + outcome->value;
    }
}

static const char **single_value(struct invocation *invocation, int option)
{
    switch (option) {
    case 'w':
        return &invocation->workspace;
    case OPTION_MODE:
        return &invocation->mode;
    case OPTION_RESUME:
        return &invocation->resume;
    case OPTION_NAME:
        return &invocation->session.name;
    case OPTION_EVENTS:
        return &invocation->events;
    case OPTION_ENGINE:
        return &invocation->engine;
    default:
        return NULL;
    }
}

static struct strings *list_value(struct invocation *invocation, int option)
{
    switch (option) {
    case 'p':
        return &invocation->policies;
    case OPTION_ALLOW_NET:
        return &invocation->destinations;
    case OPTION_DENY_NET:
        return &invocation->denials;
    case OPTION_ALLOW_EXEC:
        return &invocation->programs;
    case OPTION_LISTEN:
        return &invocation->ports;
    case OPTION_ENV:
        return &invocation->variables;
    case OPTION_LABEL:
        return &invocation->labels;
    default:
        return NULL;
    }
}

/* Returns an exit code, or -1 to go on. */
static int parse(struct invocation *invocation, int argc, char **argv)
{
    for (int option; (option = getopt_long(argc, argv, "+:p:w:qh", long_options, NULL)) != -1;) {
        const char **single = single_value(invocation, option);
        struct strings *list = list_value(invocation, option);

        /* A denial's remedy is added to the command, and may name another mode. */
        if (single && *single && option != OPTION_ENGINE && option != OPTION_MODE)
            return cli_usage(invocation->verb, "\"%s\" and \"%s\" are given for one option",
                             *single, optarg);
        if (single)
            *single = optarg;
        else if (option == 'q')
            invocation->session.quiet = true;
        else if (option == OPTION_AUDIT)
            invocation->audit = true;
        else if (option == OPTION_ASK)
            invocation->ask = optarg ?: HOLD_USUAL;
        else if (option == OPTION_LINK)
            invocation->session.links_workspace = true;
        else if (!list)
            return cli_other_option(invocation->verb, option, argv);
        else if (strings_add(list, optarg) < 0)
            return cli_usage(invocation->verb, "out of memory");
    }
    invocation->session.argv = argv + optind;
    if (invocation->verb != &verb_run)
        return optind == argc ? -1
                              : cli_usage(invocation->verb,
                                          "\"%s\" is not an option; `cordon exec` runs commands",
                                          argv[optind]);
    return optind < argc ? -1 : cli_usage(&verb_run, "no command is given");
}

static int read_ask(const char *text, struct session_options *session, struct error *err)
{
    int rc = quantity_parse_duration(text, &session->patience, err);

    session->ask = true;
    if (rc == 0 && session->patience > HOLD_SECONDS_MAX * NS_PER_SECOND)
        rc = error_set(err, ERANGE, "clients do not wait longer than %ds", HOLD_SECONDS_MAX);
    return rc < 0 ? error_wrap(err, rc, "--ask") : 0;
}

static int check_values(struct invocation *invocation, struct error *err)
{
    const char *engine = invocation->engine;

    if (engine && cli_read_engine(engine, &invocation->session.engine, err) < 0)
        return -EINVAL;
    if (invocation->ask && read_ask(invocation->ask, &invocation->session, err) < 0)
        return -EINVAL;
    for (size_t i = 0; i < invocation->labels.count; i++) {
        const char *label = invocation->labels.items[i];
        if (label[0] == '=' || !strchr(label, '='))
            return error_set(err, EINVAL, "--label: \"%s\" is not KEY=VALUE", label);
    }
    if (invocation->mode && !invocation->workspace && !invocation->resume)
        return error_set(err, EINVAL, "--workspace-mode needs a workspace; give one with -w");
    return 0;
}

static int find_resumed(struct invocation *invocation, struct error *err)
{
    const struct places *places = &invocation->session.request->places;
    char *const id = invocation->session.parent;
    int rc = store_find(places, invocation->resume, id, err);

    if (rc == 0)
        session_await_recovery(places, id);

    cleanup_close int kept = rc ?: store_open_kept(places, id, err);
    rc = kept < 0 || invocation->workspace
             ? kept
             : workspace_path_of(kept, &invocation->workspace_path, err);
    return rc < 0 ? error_wrap(err, rc, "--resume") : 0;
}

static int find_workspace(struct invocation *invocation, struct error *err)
{
    cleanup_close int fd = request_open(invocation->session.request, invocation->workspace,
                                        O_PATH | O_DIRECTORY, 0, err);
    char path[PATH_MAX];

    if (fd < 0)
        return error_wrap(err, fd, "cannot open the workspace");

    const int rc = file_path_of(fd, path);
    if (rc < 0)
        return error_code(err, rc, "%s", invocation->workspace);
    invocation->workspace_path = strdup(path);
    return invocation->workspace_path ? 0 : error_memory(err);
}

/* A relative command is relative to where the session starts. -ENOENT if there is none. */
static int find_command(struct invocation *invocation, char **found, struct error *err)
{
    struct session_options *session = &invocation->session;
    struct request there = *session->request;
    const char *directory = session_directory(&there, session->workspace);
    char **argv = (char **)session->argv;

    there.directory = directory ? (char *)directory : there.directory;

    const int rc = resolve_command_for(session->policy, &there, argv[0], found, err);
    /* Without a workspace the session starts in its home, where that path means nothing. */
    if (rc == 0 && !directory && strchr(argv[0], '/')) {
        invocation->command_path = strdup(*found);
        if (!invocation->command_path)
            return error_memory(err);
        argv[0] = invocation->command_path;
    }
    return rc;
}

/* Without a policy, this declares the command. With a policy in audit mode, the command only has to
 * exist, and the session reports a missing one. */
static int admit_command(struct invocation *invocation, struct error *err)
{
    struct policy *policy = invocation->session.policy;
    const char *name = invocation->session.argv[0];
    cleanup_free char *found = NULL;

    if (invocation->policies.count) {
        if (policy->audit && !policy->exec_any)
            find_command(invocation, &policy->command, err);
        return 0;
    }
    return find_command(invocation, &found, err)
               ?: policy_add_exec(policy, strchr(name, '/') ? found : name, "the command", err);
}

static int add_port(struct session_options *session, const char *text, struct error *err)
{
    struct port_map *map = array_push(&session->ports, &session->port_count, sizeof(*map));

    return map ? policy_add_listen(session->policy, text, map, err) : error_memory(err);
}

static int read_policy(struct invocation *invocation, struct error *err)
{
    struct session_options *session = &invocation->session;
    int rc = invocation->policies.count
                 ? admit_load_all(session->request, &invocation->policies, &session->policy, err)
                 : policy_new(&session->policy, err);

    for (size_t i = 0; rc == 0 && i < invocation->destinations.count; i++)
        rc = policy_add_net(session->policy, invocation->destinations.items[i], false,
                            "--allow-net", err);
    for (size_t i = 0; rc == 0 && i < invocation->denials.count; i++)
        rc = policy_add_net(session->policy, invocation->denials.items[i], true, "--deny-net", err);
    for (size_t i = 0; rc == 0 && i < invocation->programs.count; i++)
        rc = policy_add_exec(session->policy, invocation->programs.items[i], "--allow-exec", err);
    for (size_t i = 0; rc == 0 && i < invocation->ports.count; i++)
        rc = add_port(session, invocation->ports.items[i], err);
    for (size_t i = 0; rc == 0 && i < invocation->variables.count; i++)
        rc = policy_add_env(session->policy, invocation->variables.items[i], err);
    if (rc == 0 && invocation->mode)
        rc = policy_set_workspace_mode(session->policy, invocation->mode, err);
    if (rc == 0 && invocation->audit)
        session->policy->audit = true;
    return rc;
}

static int prepare(struct invocation *invocation, struct error *err)
{
    int rc = check_values(invocation, err);

    rc = rc ?: read_policy(invocation, err);
    rc = rc ?: cli_need_root(invocation->session.request, invocation->verb, err);
    if (rc == 0 && invocation->resume)
        rc = find_resumed(invocation, err);
    if (rc == 0 && invocation->workspace)
        rc = find_workspace(invocation, err);
    invocation->session.workspace = invocation->workspace_path;
    invocation->session.given = invocation->workspace ?: invocation->resume ? "." : NULL;
    invocation->session.labels = &invocation->labels;
    return rc;
}

static int open_events(struct invocation *invocation, struct error *err)
{
    const int fd = request_open(invocation->session.request, invocation->events,
                                O_WRONLY | O_CREAT | O_APPEND, 0600, err);

    invocation->session.events = fd;
    return fd < 0 ? error_wrap(err, fd, "--events") : 0;
}

static void warn_of_audit(const struct session_options *session)
{
    if (session->policy->audit && !session->quiet)
        cli_say("AUDIT MODE: network and program rules are NOT ENFORCED; what they would deny is "
                "only recorded");
}

int run_start_session(const struct verb *verb, const struct request *request, int argc, char **argv,
                      int tether, char id[SESSION_ID_SIZE])
{
    cleanup(invocation_free) struct invocation invocation = {
        .verb = verb, .session = {.request = request, .events = -1, .status_of = status_of}};
    cleanup(strings_free) struct strings notes = {0};
    char *const command[] = {(char *)"cordon", (char *)verb->name, NULL};
    const int code = parse(&invocation, argc, argv);
    struct error err;

    if (code >= 0)
        return code;
    invocation.session.argv = command;
    if (invocation.policies.count == 0 && strings_add(&invocation.policies, "shell") < 0)
        return cli_usage(verb, "out of memory");
    if (prepare(&invocation, &err) < 0 || (invocation.events && open_events(&invocation, &err) < 0))
        return cli_fail(&err, EXIT_CORDON_FAILED);
    warn_of_audit(&invocation.session);

    const int rc = command_session_start(&invocation.session, tether, id, &notes, &err);
    if (!invocation.session.quiet)
        cli_say_each(&notes);
    return rc < 0 ? cli_fail(&err, EXIT_CORDON_FAILED) : -1;
}

static int run(const struct request *request, int argc, char **argv)
{
    cleanup(invocation_free) struct invocation invocation = {
        .verb = &verb_run, .session = {.request = request, .events = -1, .status_of = status_of}};
    cleanup(session_result_free) struct session_result result = {0};
    const int code = parse(&invocation, argc, argv);
    struct error err;

    /* Not EXIT_USAGE, since 2 could be the command's own status. */
    if (code >= 0)
        return code == EXIT_OK ? EXIT_OK : EXIT_CORDON_FAILED;
    /* The monitor loads while the policy is read. After a failure, the start tries again. */
    if (geteuid() == 0 && !request->remote)
        monitor_prepare(request, &err);
    if (prepare(&invocation, &err) < 0)
        return cli_fail(&err, EXIT_CORDON_FAILED);

    int rc = admit_command(&invocation, &err);
    if (rc < 0)
        return cli_fail(&err, rc == -ENOENT ? EXIT_MISSING : EXIT_UNDECLARED);
    if (invocation.events && open_events(&invocation, &err) < 0)
        return cli_fail(&err, EXIT_CORDON_FAILED);
    warn_of_audit(&invocation.session);
    rc = session_run(&invocation.session, &result, &err);
    cli_say_each(&result.errors);
    if (!invocation.session.quiet)
        cli_say_each(&result.notes);
    /* A shell ends a loop at Ctrl-C only if its child died of the signal. $? is 130 either way. */
    if (result.interrupted)
        process_raise_blocked(SIGINT);
    return rc < 0 ? cli_fail(&err, EXIT_CORDON_FAILED) : status_of(&result.outcome);
}

const struct verb verb_run = {
    .name = "run",
    .summary = "run a command in a session",
    .help =
        "usage: cordon run [OPTION...] -- COMMAND [ARGUMENT...]\n\n"
        "  -p, --policy POLICY        a file, or the name of an installed policy or a preset;\n"
        "                             several add up; without one, only COMMAND is declared\n"
        "  -w, --workspace DIRECTORY  the directory to work in; there is none unless given\n"
        "      --workspace-mode MODE  disposable (the default), direct or read-only\n"
        "      --link-workspace       show the workspace as /workspace and /home/user too\n"
        "      --resume SESSION       start from that session's unapplied changes; forks a "
        "live one\n"
        "      --allow-net DEST       add a destination to the policy\n"
        "      --deny-net DEST        take one from it\n"
        "      --allow-exec PROGRAM   add a program, a directory/, or `any`\n"
        "      --listen [HOST:]PORT   open a server's port on the host's localhost, as port HOST\n"
        "                             if that is given; 0 picks a free one\n"
        "      --audit                record network and program denials; do not enforce them\n"
        "      --ask[=TIME]           hold what is not declared for `cordon approve` (" HOLD_USUAL
        ")\n"
        "      --env NAME=VALUE       set a variable\n"
        "      --name NAME            name the session\n"
        "      --label KEY=VALUE      add a label to its record\n"
        "      --events FILE          append a live copy of the record to FILE\n"
        "      --engine ENGINE        bpf-lsm or landlock; the default is the best that works\n"
        "  -q, --quiet                no messages but errors\n\n"
        "Exits with the command's status, 128+N for signal N, 124 at the time limit, 125 when\n"
        "cordon fails, 126 for an undeclared command and 127 for a missing one.\n\n"
        "example: cordon run --allow-net example.com -- curl https://example.com/\n",
    .run = run,
    .runs_command = true,
    .access = VERB_WORKER,
};
