#include "cli/policy.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "cli/operand.h"
#include "cli/session_policy.h"
#include "cli/verbs.h"
#include "ledger/edition.h"
#include "policy/advice/explain.h"
#include "policy/advice/warn.h"
#include "policy/canonical.h"
#include "policy/secrets.h"

#include <fcntl.h>
#include <getopt.h>
#include <string.h>

struct job {
    const struct request *request;
    const char *name; /* as given */
    const struct policy *policy;
    const char *workspace;
    bool json;
    bool secrets;
    bool kept;       /* from a session or the ledger; what it resolved to then is unknown */
    char **subjects; /* up to a NULL */
};

static void say_mode(const struct job *job)
{
    if (job->policy->audit)
        cli_say("%s is in AUDIT MODE: its network and program rules are not enforced", job->name);
}

/* Under require_signed, a session would get other rules than those that are printed. */
static int say_edition(const struct job *job, struct error *err)
{
    const char *path = job->policy->path;
    cleanup(policy_freep) struct policy *as_signed =
        path ? edition_find(job->request, path, job->policy) : NULL;
    cleanup(strings_free) struct strings lines = {0};
    const int rc = as_signed ? edition_describe(as_signed, job->policy, &lines, err) : 0;

    cli_say_each(&lines);
    return rc;
}

static int say_warnings(const struct job *job, const struct resolution *resolution, size_t *count,
                        struct error *err)
{
    cleanup(warn_free) struct warnings warnings = {0};
    const int rc = caller_enter(&job->request->caller, err);

    if (rc < 0)
        return rc;
    warn_network(job->policy, &warnings);
    warn_host(job->policy, resolution, job->request, job->workspace, &warnings);
    caller_leave(&job->request->caller);
    cli_say_each(&warnings.lines);
    *count = warnings.lines.count;
    return warnings.failed ? error_memory(err) : 0;
}

static int check(const struct job *job)
{
    cleanup(resolution_free) struct resolution resolution = {0};
    char digest[POLICY_DIGEST_SIZE];
    size_t count = 0;
    struct error err;

    if (resolve_policy(job->policy, job->request, job->workspace, &resolution, &err) < 0 ||
        policy_digest(job->policy, digest, &err) < 0 ||
        say_warnings(job, &resolution, &count, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    if (count == 0)
        cli_print("%s: ok, sha256 %s", job->name, digest);
    else
        cli_print("%s: ok with %zu warning%s, sha256 %s", job->name, count, count > 1 ? "s" : "",
                  digest);
    return EXIT_OK;
}

static void print_findings(const struct resolution *resolution)
{
    static const char *const kinds[] = {
        [EXPOSURE_READ] = "read",     [EXPOSURE_WRITE] = "write", [EXPOSURE_TOOL] = "tool",
        [EXPOSURE_SOCKET] = "socket", [EXPOSURE_LINK] = "link",
    };

    puts("\n# On this host:");
    cli_print("#   %-7s %s", "PATH", resolution->search_path);
    for (size_t i = 0; i < resolution->program_count; i++) {
        const struct program *program = &resolution->programs[i];

        cli_print("#   %-7s %s%s (%s)", program->deny ? "deny" : "program", program->path,
                  program->directory ? "/" : "", program->rule->text);
    }
    for (size_t i = 0; i < resolution->exposure_count; i++) {
        const struct exposure *exposure = &resolution->exposures[i];
        const bool link = exposure->kind == EXPOSURE_LINK;

        cli_print("#   %-7s %s%s%s", kinds[exposure->kind], exposure->path, link ? " -> " : "",
                  link ? exposure->source : "");
    }
}

static int show(const struct job *job)
{
    cleanup(resolution_free) struct resolution resolution = {0};
    cleanup(buffer_free) struct buffer text = {0};
    char digest[POLICY_DIGEST_SIZE];
    struct error err;

    if ((!job->kept &&
         resolve_policy(job->policy, job->request, job->workspace, &resolution, &err) < 0) ||
        policy_digest(job->policy, digest, &err) < 0 ||
        (job->json ? canonical_json : canonical_yaml)(job->policy, &text, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    if (!job->json)
        printf("# sha256 %s\n", digest);
    fputs(buffer_text(&text), stdout);
    if (!job->json && !job->kept)
        print_findings(&resolution);
    return EXIT_OK;
}

static int show_secrets(const struct job *job)
{
    cleanup(buffer_free) struct buffer text = {0};
    struct error err;

    if (secrets_describe(job->policy, &text, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    fputs(buffer_text(&text), stdout);
    return EXIT_OK;
}

static int explain(const struct job *job)
{
    cleanup(explain_close) struct explainer explainer = {
        .policy = job->policy, .request = job->request, .workspace = job->workspace};
    const char *denied = job->policy->audit ? "would be denied" : "denied";
    int code = EXIT_OK;
    struct error err;

    for (char **subject = job->subjects; *subject; subject++) {
        cleanup(buffer_free) struct buffer reason = {0};
        const int allowed = explain_subject(&explainer, *subject, &reason, &err);

        if (allowed < 0)
            return cli_fail(&err, EXIT_USAGE);
        cli_print("%s %s: %s", allowed ? "allowed" : denied, *subject, buffer_text(&reason));
        if (!allowed)
            code = EXIT_FINDING;
    }
    return code;
}

static const struct action {
    const char *name;
    int (*run)(const struct job *job);
    bool subjects;
    bool json;
} actions[] = {
    {"check", .run = check},
    {"show", .run = show, .json = true},
    {"explain", .run = explain, .subjects = true},
};

static const struct verb *const own_verbs[] = {
    &verb_policy_diff,     &verb_policy_sign, &verb_policy_enter,
    &verb_policy_withdraw, &verb_policy_log,  &verb_policy_export,
};

static int find_workspace(const struct request *request, const char *given, char real[PATH_MAX],
                          struct error *err)
{
    cleanup_close int fd = request_open(request, given, O_PATH | O_DIRECTORY, 0, err);

    if (fd < 0)
        return error_wrap(err, fd, "the workspace");
    const int rc = file_path_of(fd, real);
    return rc < 0 ? error_code(err, rc, "the workspace: %s", given) : 0;
}

/* For `explain`, a word that names no policy may name a session. */
static int load(const struct action *action, struct job *job, struct policy **policy,
                char workspace[PATH_MAX], struct error *err)
{
    const bool may_be_session =
        action->run == explain && strncmp(job->name, "sha256:", strlen("sha256:")) != 0;
    int rc =
        job->kept && may_be_session ? -ENOENT : operand_load(job->request, job->name, policy, err);
    struct error why;

    if (rc == -ENOENT && may_be_session) {
        const int found = session_policy_load(job->request, job->name, policy, workspace, &why);

        if (found == -ESRCH && job->kept)
            return operand_load(job->request, job->name, policy, err);
        if (found != -ESRCH)
            rc = found < 0 ? error_set(err, -found, "%s", why.text) : 0;
    }
    if (rc == 0 && job->workspace)
        rc = find_workspace(job->request, job->workspace, workspace, err);
    job->workspace = *workspace ? workspace : NULL;
    return rc;
}

static int perform(const struct action *action, struct job job)
{
    cleanup(policy_freep) struct policy *policy = NULL;
    char workspace[PATH_MAX] = "";
    struct error err;

    if (action->subjects && !job.subjects[0])
        return cli_usage(&verb_policy, "explain needs a destination or a program after the policy");
    if (!action->subjects && job.subjects[0])
        return cli_usage(&verb_policy, "unexpected argument \"%s\"", job.subjects[0]);
    if (job.json && !action->json)
        return cli_usage(&verb_policy, "--json goes with show only");
    if (job.secrets && (action->run != show || job.json))
        return cli_usage(&verb_policy, "--secrets goes with show only, and not with --json");
    job.kept = operand_is_kept(job.request, job.name);
    if (job.kept && action->run == check)
        return cli_usage(&verb_policy, "%s takes a file or a name, not a kept policy",
                         action->name);
    if (load(action, &job, &policy, workspace, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    job.policy = policy;
    say_mode(&job);
    if (say_edition(&job, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    return job.secrets ? show_secrets(&job) : action->run(&job);
}

static const struct verb *find_own_verb(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(own_verbs); i++)
        if (strcmp(argv[1], own_verbs[i]->name + strlen("policy ")) == 0)
            return own_verbs[i];
    return NULL;
}

static bool needs_worker(int argc, char **argv)
{
    const struct verb *own = find_own_verb(argc, argv);

    return own && verbs_needs_worker(own, argc - 1, argv + 1);
}

static int run_policy(const struct request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"workspace", required_argument, NULL, 'w'},
        {"json", no_argument, NULL, 'j'},
        {"secrets", no_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    const struct verb *own = find_own_verb(argc, argv);
    struct job job = {.request = request};

    if (own)
        return own->run(request, argc - 1, argv + 1);
    for (int option; (option = getopt_long(argc, argv, ":w:h", options, NULL)) != -1;) {
        if (option == 'w')
            job.workspace = optarg;
        else if (option == 'j')
            job.json = true;
        else if (option == 's')
            job.secrets = true;
        else
            return cli_other_option(&verb_policy, option, argv);
    }
    if (optind == argc)
        return cli_usage(
            &verb_policy,
            "say what to do: check, show, explain, diff, sign, enter, withdraw, log or export");
    for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
        if (strcmp(argv[optind], actions[i].name) != 0)
            continue;
        job.name = argv[optind + 1];
        if (!job.name)
            return cli_usage(&verb_policy, "%s needs a policy: a file or a name", actions[i].name);
        job.subjects = &argv[optind + 2];
        return perform(&actions[i], job);
    }
    return cli_usage(&verb_policy, "unknown action \"%s\"", argv[optind]);
}

const struct verb verb_policy = {
    .name = "policy",
    .summary = "check, show, explain, compare, sign or publish a policy",
    .help =
        "usage: cordon policy check [-w DIR] POLICY\n"
        "       cordon policy show [-w DIR] [--json | --secrets] POLICY\n"
        "       cordon policy explain [-w DIR] POLICY|SESSION DESTINATION|PROGRAM...\n"
        "       cordon policy diff|sign|enter|withdraw|log|export ...; each has its own --help\n\n"
        "POLICY is a file, or the name of an installed policy or a preset. A bad policy\n"
        "exits 2. show and diff take session:SESSION and sha256:DIGEST too.\n\n"
        "  check    finds errors, and warns of rules that let in more than they seem to\n"
        "  show     prints the policy with its includes expanded, and what it means on this "
        "host\n"
        "  explain  gives each verdict and its rule; exits 0 if all are allowed, else 1\n\n"
        "  -w, --workspace DIR  what $WORKSPACE stands for\n"
        "      --json           the policy alone, as JSON\n"
        "      --secrets        each credential's scope and life, and who ever sees it\n\n"
        "example: cordon policy check agent.yaml\n"
        "         cordon policy show --secrets agent.yaml\n"
        "         cordon policy explain agent.yaml api.example.com:443 python3\n",
    .run = run_policy,
    .access = VERB_CLIENT,
    .needs_worker = needs_worker,
};
