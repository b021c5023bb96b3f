/* Safety depends on the order: each wall is whole before the command exists, and whatever was made
 * can be found again from the session's id alone, should this process be killed. */
#include "run/run.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/confinement.h"
#include "ledger/admit.h"
#include "protocol/ask.h"
#include "walls/brokering.h"
#include "walls/ceiling.h"
#include "walls/network_wall.h"
#include "walls/proxying.h"
#include "walls/sources.h"

#include <string.h>

/* Everything that is judged before the host is touched. */
static int judge(struct run *run, struct error *err)
{
    struct walls *walls = &run->walls;
    const struct limits usual = limits_of(walls->policy);
    int rc = admit_load_config(&walls->request->places, &walls->config, err);

    rc = rc ?: admit_under(&walls->config, walls->request, walls->policy, err);
    rc = rc ?: ceiling_resolve(walls, &usual, err);
    rc = rc ?: sources_check_session(walls, err);
    return rc ?: policy_digest(walls->policy, walls->digest, err);
}

/* A member's worker is a supervisor already. Under sudo this process becomes one here. */
static int claim(struct run *run, struct error *err)
{
    struct walls *walls = &run->walls;
    const struct caller *caller = &walls->request->caller;
    struct claim_reply reply;
    int rc = session_claim(run->options->name, walls->digest, NULL, &walls->claim, &reply, err);

    if (rc == 0 && geteuid() == 0 && caller->uid != 0)
        rc = caller_supervise(caller, reply.supervisor, err) ?: caller_settle_supervisor(err);
    rc = rc ?: limits_apply(&run->limits, &reply.users, run->options->engine, err);
    run->control.grants.ports = (struct ports){.walls = walls, .group = run->limits.group};
    return rc ?: control_open(&run->control, err);
}

/* Only the first call does anything. */
static int open_record(struct run *run, int *events, struct error *err)
{
    const struct session_options *options = run->options;
    const struct record_start start = {.name = options->name,
                                       .engine = engine_name(run->walls.group.engine),
                                       .command = options->argv,
                                       .labels = options->labels,
                                       .parent = options->parent[0] ? options->parent : NULL};

    if (run->record_tried)
        return 0;
    run->record_tried = true;
    if (!options->quiet && !(run->walls.journal.notices = notices_new()))
        return error_memory(err);
    return walls_open_record(&run->walls, start, take_fd(events), err);
}

/* Whether the caller may know a credential's value, and so may have put it in the command. Only a
 * token that cordon signs is sure to be new. */
static bool has_known_secrets(const struct policy *policy)
{
    for (size_t i = 0; i < policy->credential_count; i++)
        if (policy->credentials[i].issuer != ISSUER_JWT)
            return true;
    return false;
}

/* The record's first line has the command, so it is written only once the secrets to mask are
 * known. A start that failed may not know them all, so it is recorded without the arguments. */
static void record_failed_start(struct run *run, int *events)
{
    struct error ignored;

    run->walls.config.record.omit_arguments |= has_known_secrets(run->walls.policy);
    open_record(run, events, &ignored);
}

static int open_credentials(struct walls *walls, const struct strings *labels, uint64_t deadline,
                            struct error *err)
{
    const struct session_credentials_setup setup = {.request = walls->request,
                                                    .config = &walls->config,
                                                    .policy = walls->policy,
                                                    .claim = &walls->claim,
                                                    .labels = labels,
                                                    .deadline = deadline,
                                                    .loop = &walls->loop,
                                                    .journal = &walls->journal};

    return session_credentials_open(&setup, &walls->credentials, err);
}

/* Sets up what the command needs and init does not: the network wall, broker and credentials. */
static int provide(struct run *run, struct error *err)
{
    struct walls *walls = &run->walls;
    int rc = network_wall_open_ring(walls, err);

    rc = rc ?: network_wall_open_resolver(walls, err);
    rc = rc ?: network_wall_raise(walls, false, err);
    rc = rc ?: proxying_open(walls, err);
    rc = rc ?: brokering_connect(walls->broker, walls->policy, err);
    return rc ?: session_credentials_issue(walls->credentials, walls->broker, err);
}

static int open_broker(struct run *run, struct error *err)
{
    struct walls *walls = &run->walls;
    const struct broker_session broker = {
        .policy = walls->policy, .id = walls->claim.id, .time_limit = run->limits.limits.time};

    return brokering_open(broker, &walls->request->places, &walls->config, &walls->journal,
                          &walls->loop, &walls->broker, err);
}

static bool has_agent_hooks(const struct policy *policy)
{
    return memchr(policy->agent_hooks, true, sizeof(policy->agent_hooks)) != NULL;
}

static int open_hooks(struct run *run, struct error *err)
{
    cleanup(strings_free) struct strings notes = {0};
    const int rc = agent_hooks_open(&run->hooks, &notes, err);

    run->foreground.relay.terminal.notifies = true;
    return rc < 0 || run->options->quiet
               ? rc
               : place_tell_at_start(&run->walls, run->options->background, &notes, err);
}

/* A hook brings files, and a credential that is missing takes its variable away. */
static bool provisions_shape_the_place(const struct policy *policy)
{
    for (size_t i = 0; i < policy->credential_count; i++)
        if (policy->credentials[i].optional)
            return true;
    return has_agent_hooks(policy);
}

/* Where it can, the supervisor does its part while init builds the root. */
static int build(struct run *run, uint64_t deadline, int *events, struct error *err)
{
    struct walls *walls = &run->walls;
    struct relay *relay = &run->foreground.relay;
    const bool in_turn = provisions_shape_the_place(walls->policy);
    int master[1];
    int rc = open_broker(run, err);

    if (rc == 0 && in_turn)
        rc = provide(run, err);
    if (rc == 0 && has_agent_hooks(walls->policy))
        rc = open_hooks(run, err);
    rc = rc ?: place_add_provisions(&run->place, walls, err);
    rc = rc
             ?: place_start_init(&run->place, walls, run->options->argv,
                                 run->options->background ? NULL : relay, deadline,
                                 run->descriptors, err);
    if (rc == 0 && !has_known_secrets(walls->policy))
        rc = open_record(run, events, err);
    if (rc == 0 && !in_turn)
        rc = provide(run, err);
    /* The command is about to run, and from then on this process reads untrusted input. */
    rc = rc ?: confine_process(CONFINE_SUPERVISOR, err);
    rc = rc ?: monitor_ask(OP_AWAIT_INIT, &(struct ask){ASK_ANSWER_FDS(master)}, err);
    return rc ?: relay_start(relay, &walls->loop, master[0], walls->policy->clipboard, err);
}

static int open_port(struct run *run, struct port_map map, struct error *err)
{
    struct ports *ports = &run->control.grants.ports;
    cleanup(strings_free) struct strings told = {0};

    if (ports_find(ports, map))
        return 0;

    int rc = ports_reserve(ports, &map, true, err);
    rc = rc ?: ports_open(ports, map.host, run->walls.request->caller.name, 0, err);
    if (rc < 0 || run->options->quiet)
        return rc;
    if (strings_addf(&told, "the session's port %u is open at localhost:%u", map.port, map.host) <
        0)
        return error_memory(err);
    return place_tell_at_start(&run->walls, run->options->background, &told, err);
}

static int on_exec(void *journal, const struct exec_attempt *attempt, struct error *err)
{
    return journal_exec(journal, attempt, err);
}

static int go(struct run *run, struct error *err)
{
    struct walls *walls = &run->walls;
    int fds[2] = {-1, -1};
    const int rc = journal_flush(&walls->journal, err)
                       ?: monitor_ask(OP_GO, &(struct ask){ASK_ANSWER_FDS(fds)}, err);

    if (rc < 0)
        return rc;
    run->foreground.init.fd = fds[0];
    return exec_reports_open(fds[1], &walls->resolution, &walls->loop, on_exec, &walls->journal,
                             &walls->execs, err);
}

int run_start(struct run *run, struct error *err)
{
    struct walls *walls = &run->walls;
    const struct request *request = walls->request;
    const struct limits *limits = &run->limits.limits;
    cleanup_close int events = run->options->events;

    credentials_keep_out_of_cores(walls->policy, request);
    /* Root judges with its own rights, while the monitor loads. */
    int rc = request->remote ? 0 : monitor_prepare(request, err);
    rc = rc ?: judge(run, err);
    rc = rc ?: loop_open(&walls->loop, err);
    rc = rc ?: foreground_open(&run->foreground, err);
    if (!request->remote)
        monitor_take_prepared();
    rc = rc ?: claim(run, err);

    const bool claimed = rc == 0;
    rc = rc
             ?: place_plan(&run->place, walls, run->options,
                           run->options->background ? command_limits_scratch(limits) : limits->disk,
                           &run->tracking.tracker, err);
    run->limits.home = run->place.home;
    run->limits.scratch = run->place.scratch;

    const uint64_t deadline = limits->time ? clock_boot() + limits->time : 0;
    rc = rc ?: open_credentials(walls, run->options->labels, deadline, err);
    rc = rc ?: build(run, deadline, &events, err);
    rc = rc ?: open_record(run, &events, err);
    if (rc < 0 && claimed)
        record_failed_start(run, &events);
    for (size_t i = 0; i < run->options->port_count; i++)
        rc = rc ?: open_port(run, run->options->ports[i], err);
    rc = rc ?: go(run, err);
    return rc ?: walls_give_up_root(walls, err);
}
