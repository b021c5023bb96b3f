/* A session's life, and its end. */
#include "run/session.h"

#include "base/cleanup.h"
#include "protocol/ask.h"
#include "run/run.h"
#include "store/background.h"

#include <string.h>

static int explain_start(struct run *run, struct error *err)
{
    struct session_result *result = run->walls.result;
    const char *name = run->options->argv[0];
    const int rc = walls_explain_start(&run->walls, name, &result->outcome, &result->errors, err);

    if (rc < 0 || result->outcome.ending != ENDING_UNDECLARED)
        return rc;
    if (!run->walls.journal.denials)
        strings_addf(&result->errors, "%s: %s", name, strerror(result->outcome.value));
    else if (run->options->quiet)
        strings_addf(&result->errors, "%s is not declared; add it with --allow-exec", name);
    return 0;
}

static int explain(void *context, uint64_t refused_forks, struct error *err)
{
    struct run *run = context;
    int rc = run->walls.journal.record ? explain_start(run, err) : 0;

    if (rc == 0 && run->server)
        rc = exec_server_end_calls(run->server, err);
    if (!tracking_explain(&run->tracking))
        limits_explain(&run->limits, refused_forks);
    return rc;
}

static int keep_changes(void *context, struct error *err)
{
    return tracking_finish(&((struct run *)context)->tracking, err);
}

static struct record_end describe_end(void *context, const char *failure)
{
    const struct run *run = context;
    struct session_result *result = run->walls.result;

    if (failure)
        result->outcome.ending = ENDING_ERROR;
    return (struct record_end){run->options->status_of(&result->outcome),
                               outcome_reason(&result->outcome),
                               failure
                                   ?: result->errors.count ? result->errors.items[0]
                                                           : NULL};
}

static void finish(struct run *run, struct failures *failures)
{
    const struct teardown steps = {run, explain, NULL, keep_changes, describe_end};
    struct walls *walls = &run->walls;

    walls_take_down(walls, &steps, failures);

    const uint64_t missed = walls->journal.record ? record_copy_lost(walls->journal.record) : 0;
    if (missed > 0)
        strings_addf(&walls->result->errors,
                     "--events missed %llu lines; `cordon events %s` has the whole record",
                     (unsigned long long)missed, walls->claim.id);
}

static void after_turn(void *context)
{
    struct run *run = context;

    limits_wake(&run->limits);
    foreground_tell(&run->foreground);
}

static int open_server(struct run *run, struct error *err)
{
    const struct session_options *options = run->options;
    const struct exec_setup setup = {.walls = &run->walls,
                                     .init = run->foreground.init.fd,
                                     .group = run->limits.group,
                                     .limits_memory = run->limits.limits.memory > 0,
                                     .tether = options->tether,
                                     .idle = run->limits.limits.idle,
                                     .status_of = options->status_of,
                                     .check_limits = command_limits_check_finished,
                                     .context = &run->command_limits};
    int rc = exec_server_open(&setup, &run->server, err);

    rc = rc
             ?: command_limits_open(&run->command_limits, &run->limits, &run->tracking,
                                    exec_server_jobs(run->server), err);
    if (rc == 0)
        background_report(options->background, 0, run->walls.claim.id, &run->walls.result->notes,
                          err);
    return rc;
}

static int serve(struct run *run, struct error *err)
{
    int rc = foreground_watch(&run->foreground, err) ?: limits_watch(&run->limits, err);

    tracking_begin(&run->tracking);
    if (rc == 0 && run->options->background)
        rc = open_server(run, err);
    return rc ?: walls_serve(&run->walls, after_turn, run, err);
}

static void run_init(struct run *run, const struct session_options *options,
                     struct session_result *result)
{
    *run = (struct run){.options = options, .place = {.home = -1, .scratch = -1}};
    walls_init(&run->walls);
    run->walls.request = options->request;
    run->walls.policy = options->policy;
    run->walls.result = result;
    run->walls.workspace = options->workspace;
    control_init(&run->control, &run->walls);
    run->control.grants.ask = options->ask;
    run->walls.journal.holds.patience = options->patience;
    agent_hooks_init(&run->hooks, &run->walls);
    limits_init(&run->limits, &run->walls);
    tracking_init(&run->tracking, &run->limits);
    foreground_init(&run->foreground, &run->limits, options->background);
    /* A long session needs descriptors for each command. Commands get the caller's limit back. */
    getrlimit(RLIMIT_NOFILE, &run->descriptors);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){run->descriptors.rlim_max, run->descriptors.rlim_max});
}

static void run_free(struct run *run)
{
    tracking_free(&run->tracking);
    control_free(&run->control);
    agent_hooks_free(&run->hooks);
    foreground_free(&run->foreground);
    limits_free(&run->limits);
    walls_free(&run->walls);
    strings_free(&run->place.environment);
    closep(&run->place.home);
    closep(&run->place.scratch);
    /* Root needs no line afterwards, and through one it would see only this session. */
    if (geteuid() == 0)
        monitor_hang_up();
}

int session_run(const struct session_options *options, struct session_result *result,
                struct error *err)
{
    cleanup(run_free) struct run run;
    struct journal *journal = &run.walls.journal;
    struct failures failures = {.first = err};

    run_init(&run, options, result);
    if (failures_note(&failures, run_start(&run, &failures.latest)))
        failures_note(&failures, serve(&run, &failures.latest));
    if (run.walls.claim.kept >= 0)
        finish(&run, &failures);
    failures_note(&failures, foreground_finish(&run.foreground, &failures.latest));
    if (failures.rc < 0) {
        result->outcome.ending = ENDING_ERROR;
        journal_mask_error(journal, err);
    }
    journal_mask_messages(journal, &result->errors);
    journal_mask_messages(journal, &result->notes);
    exec_server_close(run.server, failures.rc, err);
    foreground_pass_on_interrupt(&run.foreground);
    return failures.rc;
}
