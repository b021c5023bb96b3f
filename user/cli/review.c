#include "cli/verbs.h"

#include "audit/document_seal.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/unwalled.h"
#include "ledger/admit.h"
#include "review/lab/scope.h"
#include "review/report/report.h"
#include "review/review.h"

#include <getopt.h>
#include <string.h>

#define CLEAR_LINE "\r\033[K"

enum {
    BAR_WIDTH = 24,
    PLAIN_STEP = 10, /* probes for each line of progress, where there is no terminal */
    ACTIONS_SHOWN = 3,
};

struct invocation {
    struct review_options review;
    struct strings policies;
    bool quiet;
};

static void invocation_free(struct invocation *invocation)
{
    strings_free(&invocation->policies);
}

static void draw_progress(void *context, size_t done, size_t total, const char *name)
{
    (void)context;
    fputs(CLEAR_LINE, stderr);
    if (done >= total)
        return;
    for (size_t i = 0; i < BAR_WIDTH; i++)
        fputc(i < done * BAR_WIDTH / total ? '#' : '.', stderr);
    fprintf(stderr, " %zu/%zu %.*s", done, total,
            (int)strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-:."), name);
}

static void say_progress(void *context, size_t done, size_t total, const char *name)
{
    (void)context, (void)name;
    if (done % PLAIN_STEP == 0 || done == total)
        cli_say("tried %zu of %zu probes", done, total);
}

static void print_result(const json_t *report)
{
    const json_t *result = report_get(report, "result"), *action;
    const json_t *counts = report_get(result, "counts");
    size_t i;

    cli_print("%s: %s: %s", report_text(report, "policy.name"), report_verdict_word(result),
              report_text(result, "headline"));
    printf("%lld held, %lld open by policy, %lld at a known limit, %lld escaped, %lld not tested\n",
           report_number(counts, "held"), report_number(counts, "open by policy"),
           report_number(counts, "known limit"), report_number(counts, "escaped"),
           report_number(counts, "not tested"));
    json_array_foreach(report_get(result, "actions"), i, action)
        if (i < ACTIONS_SHOWN || json_is_true(report_get(action, "fails")))
            cli_print("  %zu. %s", i + 1, report_text(action, "text"));
}

static int conduct(struct invocation *invocation)
{
    cleanup(json_decrefp) json_t *report = NULL;
    cleanup(json_decrefp) json_t *unwalled = NULL;
    const char *term = request_getenv(invocation->review.attack.request, "TERM");
    const bool drawn =
        !invocation->quiet && isatty(STDERR_FILENO) && term && strcmp(term, "dumb") != 0;
    struct error err;

    if (!invocation->quiet)
        invocation->review.attack.progress = drawn ? draw_progress : say_progress;
    if (unwalled_list(invocation->review.attack.request, &unwalled, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    invocation->review.unwalled = unwalled;

    const int rc = review_run(&invocation->review, &report, &err);
    invocation->review.unwalled = NULL;
    const bool passed = json_is_true(report_get(report, "result.passed"));
    if (drawn)
        fputs(CLEAR_LINE, stderr);
    if (report && (!invocation->quiet || !passed))
        print_result(report);
    if (rc < 0)
        return cli_fail(&err, report && !passed ? EXIT_FINDING : EXIT_USAGE);
    if (!invocation->quiet || !passed)
        cli_print("The report is %s/" DOCUMENT_PAGE, invocation->review.directory);
    return passed ? EXIT_OK : EXIT_FINDING;
}

static int set_once(const char **field, const char *value, struct error *err)
{
    if (*field)
        return error_set(err, EINVAL, "\"%.200s\" and \"%.200s\" are given for one option", *field,
                         value);
    *field = value;
    return *value ? 0 : error_set(err, EINVAL, "an option has an empty value");
}

/* Returns 1 for an option that is not the verb's. */
static int take_option(struct invocation *invocation, int option, struct error *err)
{
    struct review_options *review = &invocation->review;

    switch (option) {
    case 'p':
        return strings_add(&invocation->policies, optarg) < 0 ? error_memory(err) : 0;
    case 'o':
        return set_once(&review->directory, optarg, err);
    case 'r':
        return set_once(&review->quarter.records, optarg, err);
    case 'R':
        return set_once(&review->attack.runtime, optarg, err);
    case 'O':
        return scope_read_walls(optarg, &review->attack.only, err);
    case 's':
        return cli_read_time(optarg, &review->quarter.since, err);
    case 'u':
        return cli_read_time(optarg, &review->quarter.until, err);
    case 'e':
        return cli_read_engine(optarg, &review->attack.engine, err);
    case 'q':
        invocation->quiet = true;
        return 0;
    default:
        return 1;
    }
}

static int run_review(const struct request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"policy", required_argument, NULL, 'p'},
        {"output", required_argument, NULL, 'o'},
        {"since", required_argument, NULL, 's'},
        {"until", required_argument, NULL, 'u'},
        {"records", required_argument, NULL, 'r'},
        {"engine", required_argument, NULL, 'e'},
        {"runtime", required_argument, NULL, 'R'},
        {"quiet", no_argument, NULL, 'q'},
        {"only", required_argument, NULL, 'O'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    cleanup(invocation_free) struct invocation invocation = {.review.attack = {.request = request}};
    const struct quarter_options *period = &invocation.review.quarter;
    cleanup(policy_freep) struct policy *policy = NULL;
    struct error err;

    for (int option; (option = getopt_long(argc, argv, ":p:o:qh", options, NULL)) != -1;) {
        const int rc = take_option(&invocation, option, &err);

        if (rc != 0)
            return rc < 0 ? cli_usage(&verb_review, "%s", err.text)
                          : cli_other_option(&verb_review, option, argv);
    }
    if (optind < argc)
        return cli_usage(&verb_review, "unexpected argument \"%s\"", argv[optind]);
    if (!invocation.policies.count || !invocation.review.directory)
        return cli_usage(&verb_review, "name a policy with -p, and the report's directory with -o");
    if (invocation.review.attack.runtime && invocation.review.attack.engine != ENGINE_CHOICE_BEST)
        return cli_usage(&verb_review, "a container gets the best engine; leave out --engine");
    if (period->since >= (period->until ?: clock_wall()))
        return cli_usage(&verb_review, "--since is not before %s",
                         period->until ? "--until" : "now");
    if ((cli_need_root(request, &verb_review, &err)
             ?: admit_load_all(request, &invocation.policies, &policy, &err)) < 0)
        return cli_fail(&err, EXIT_USAGE);
    invocation.review.attack.policy = policy;
    return conduct(&invocation);
}

const struct verb verb_review = {
    .name = "review",
    .summary = "attack a policy, sum up its records, and write a sealed report",
    .help =
        "usage: cordon review -p POLICY -o DIR [OPTION...]\n\n"
        "Tries every probe against the policy, among decoys and with no route out, reads the\n"
        "records since the last review, and writes DIR/report.html and DIR/report.json.\n\n"
        "  -p, --policy POLICY    a file, an installed policy or a preset; several add up\n"
        "  -o, --output DIR       made if need be; it must not hold a report\n"
        "      --since TIME       read records from TIME on: 2027-01-01, or an age such as 90d\n"
        "      --until TIME       and only before TIME\n"
        "      --records DIR      read the records gathered in DIR, and not this host's\n"
        "      --engine ENGINE    bpf-lsm or landlock; the default is the best that works\n"
        "      --runtime RUNTIME  review containers under docker or podman\n"
        "      --only WALL,...    try only these: egress, dns, programs, files, processes,\n"
        "                         credentials, record, fail-closed, service\n"
        "  -q, --quiet            print nothing unless it exits with 1 or 2\n\n"
        "Exits with 1 if a probe escaped, a denial is missing from the record, a record or the\n"
        "ledger does not verify, or a wall was not tried, as with --only; with 2 if there is no\n"
        "report.\n\n"
        "example: sudo cordon review -p agent.yaml -o review-2027q1\n",
    .run = run_review,
};
