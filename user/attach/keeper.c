/* How a keeper takes over: a target without walls, or the walls of a keeper that died. */
#include "attach/keeper.h"

#include "attach/exec_mounts.h"
#include "attach/keeper_connections.h"
#include "attach/side_doors.h"
#include "attach/target_programs.h"
#include "base/cleanup.h"
#include "protocol/ask.h"
#include "stdio/relay.h"
#include "walls/network_wall.h"
#include "walls/proxying.h"
#include "walls/recording.h"

#include <signal.h>
#include <string.h>

static int open_group(struct keeper *keeper, const char *path, struct error *err)
{
    struct cgroup_group *group = &keeper->group;
    const int rc = cgroup_group_open(path, group, err);

    if (rc == 0 && cgroup_group_has(group, getpid()))
        return error_set(err, EINVAL, "the cgroup %s holds cordon itself", path);
    return rc;
}

static int open_kernel(struct keeper *keeper, const struct target *target, struct kernel **kernel,
                       struct error *err)
{
    const int engine = kernel_open(kernel, err) ?: target_engine_choose(*kernel, err);

    if (engine < 0)
        return engine;
    keeper->state.engine = (enum target_engine)engine;
    if (engine == TARGET_ENGINE_FANOTIFY && !target->confined && !keeper->walls.policy->audit)
        return error_set(err, EAGAIN, "the target was judged for another engine; try again");
    return 0;
}

static int find_unhonoured(struct keeper *keeper, const struct target *target, struct strings *keys)
{
    const struct policy *policy = keeper->walls.policy;
    const struct limits *limits = &policy->limits;
    const struct {
        const char *key;
        bool given;
    } rows[] = {
        {"files", policy->read.count || policy->write.count || policy->hide.count ||
                      policy->etc.count || policy->workspace != WORKSPACE_DISPOSABLE ||
                      policy->keep_home},
        {"env.set", policy->env_set.count && !target->starting},
        {"env.pass", policy->env_pass.count},
        {"limits.time", limits->time},
        {"limits.idle", limits->idle},
        {"limits.memory", limits->memory},
        {"limits.disk", limits->disk},
        {"limits.processes", limits->processes},
        {"limits.cpu", limits->millicpus},
    };
    cleanup(buffer_free) struct buffer list = {0};

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (!rows[i].given)
            continue;
        buffer_printf(&list, "%s%s", list.size ? ", " : "", rows[i].key);
        if (list.failed || strings_add(keys, rows[i].key) < 0)
            return -ENOMEM;
    }
    if (keys->count == 0)
        return 0;
    return strings_addf(&keeper->result.notes,
                        "not applied, as only whatever starts the target can honour them: %s",
                        list.data);
}

static int open_record(struct keeper *keeper, const struct target_options *options,
                       struct error *err)
{
    static char *const no_command[] = {NULL};
    struct record_container container = options->target->container;
    cleanup(strings_free) struct strings unhonoured = {0};
    const struct record_start start = {.name = options->name,
                                       .engine = target_engine_name(keeper->state.engine),
                                       .command = no_command,
                                       .labels = options->labels,
                                       .container = &container,
                                       .unhonoured = &unhonoured};

    container.cgroup = keeper->group.path;
    if (find_unhonoured(keeper, options->target, &unhonoured) < 0)
        return error_memory(err);
    return walls_open_record(&keeper->walls, start, -1, err);
}

/* Gives the monitor the cgroup and the site that the keeper has opened. */
static int hand_target(struct keeper *keeper, enum target_stage stage, struct error *err)
{
    const struct site *site = &keeper->site;
    const struct target_request request = {keeper->state.cgroup_id, stage,
                                           keeper->state.engine == TARGET_ENGINE_LSM,
                                           site->own_mounts, site->own_network};
    const struct ask ask = {
        ASK_DATA(request),
        ASK_TEXTS(keeper->group.fd < 0 ? NULL : keeper->group.path, keeper->state.kernel),
        ASK_FDS(site->root, site->mounts, site->network), ASK_ANSWER(keeper->walls.group)};

    return monitor_ask(OP_OPEN_TARGET, &ask, err);
}

/* With `ask`, declared names are resolved now, so that the connections to them survive. */
static int open_names(struct keeper *keeper, bool ask, struct error *err)
{
    struct walls *walls = &keeper->walls;
    int rc = network_wall_open_resolver(walls, err);

    rc = rc ?: name_files_follow(walls, &keeper->name_files, err);
    return rc ?: resolver_prime(walls->journal.resolver, ask, err);
}

static int raise_gate(struct keeper *keeper, const struct target_programs *programs,
                      struct error *err)
{
    struct walls *walls = &keeper->walls;
    struct strings *notes = &keeper->result.notes;
    cleanup(exec_rules_free) struct exec_rules rules = {0};
    int rc = side_doors_close(walls->policy, programs->target, &keeper->site, &keeper->group, err);

    if (rc < 0)
        return rc;
    if (!exec_mounts_are_own(&keeper->site) && exec_gate_enforces(walls->policy))
        return error_set(err, EOPNOTSUPP, "its program rules need mounts of its own");
    if (!exec_mounts_are_own(&keeper->site))
        return strings_add(notes, "its programs are not recorded, as it shares the host's mounts; "
                                  "give a service PrivateMounts=yes") < 0
                   ? error_memory(err)
                   : 0;
    rc = target_programs_list(programs, &walls->resolution, &rules, notes, err);
    return rc
               ?: exec_gate_open(walls, keeper->stored.live, &keeper->group, &rules, &keeper->gate,
                                 err);
}

/*
 * The network wall comes last, since the connections that it cuts cannot be restored if a later
 * step fails.
 */
static int raise_walls(struct keeper *keeper, const struct target *target,
                       const struct kernel *kernel, struct error *err)
{
    struct walls *walls = &keeper->walls;
    struct strings *notes = &keeper->result.notes;
    const struct target_programs programs = {
        .request = walls->request,
        .policy = walls->policy,
        .target = target,
        .site = &keeper->site,
        .kernel = kernel,
        .group = &keeper->group,
    };
    const bool guarded = target_engine_has_guard(keeper->state.engine);
    int rc = open_names(keeper, !target->starting, err);

    if (rc == 0)
        rc = guarded ? target_programs_raise(&programs, &walls->resolution, notes, err)
                     : raise_gate(keeper, &programs, err);
    if (rc == 0 && (guarded || keeper->gate) && !target->starting)
        rc = target_programs_report(&programs, guarded ? NULL : exec_gate_rules(keeper->gate),
                                    &walls->journal, notes, err);
    return rc ?: network_wall_raise(walls, false, err) ?: proxying_open(walls, err);
}

static struct secrets_keeper for_secrets(struct keeper *keeper, const struct config *config)
{
    struct walls *walls = &keeper->walls;

    return (struct secrets_keeper){
        .request = walls->request,
        .config = config,
        .policy = walls->policy,
        .claim = &walls->claim,
        .stored = &keeper->stored,
        .loop = &walls->loop,
        .journal = &walls->journal,
        .site = &keeper->site,
    };
}

static int open_loop(struct keeper *keeper, struct error *err)
{
    credentials_keep_out_of_cores(keeper->walls.policy, keeper->walls.request);
    keeper->population.fd = cgroup_group_watch(&keeper->group);
    if (keeper->population.fd < 0)
        return error_code(err, keeper->population.fd, "cannot watch the cgroup %s",
                          keeper->group.path);
    keeper->signals.fd = relay_take_signals(true);
    if (keeper->signals.fd < 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR)
        return error_errno(err, "cannot take over signals");
    return loop_open(&keeper->walls.loop, err);
}

static int find_target(struct keeper *keeper, const struct target *target, struct error *err)
{
    cleanup(cgroup_group_close) struct cgroup_group top = CGROUP_GROUP_NONE;
    int rc = cgroup_group_open("/", &top, err) ?: open_group(keeper, target->cgroup, err);

    keeper->state = (struct attach_state){.cgroup = keeper->group.path,
                                          .cgroup_id = keeper->group.id,
                                          .top_id = top.id,
                                          .pid = target->pid,
                                          .kernel = kernel_version(),
                                          .digest = keeper->walls.digest};
    rc = rc ?: site_open(target->pid, target->root, &keeper->site, err);
    keeper->state.network_id = attach_state_network_id(&keeper->site);
    /* Check after the site is open, since the pid may have been reused before that. */
    if (rc == 0 && !cgroup_group_has(&keeper->group, target->pid))
        return error_set(err, ESRCH, "process %d is not in the cgroup %s", target->pid,
                         target->cgroup);
    return rc;
}

int keeper_start(struct keeper *keeper, const struct target_options *options, struct error *err)
{
    struct walls *walls = &keeper->walls;
    const struct target *target = options->target;
    cleanup(kernel_freep) struct kernel *kernel = NULL;

    walls->request = options->request;
    walls->policy = options->policy;
    walls->config = *options->config;
    *options->config = (struct config){0};

    const struct secrets_keeper secrets = for_secrets(keeper, &walls->config);
    int rc = monitor_start(walls->request, err);
    rc = rc ?: find_target(keeper, target, err);
    rc = rc ?: open_kernel(keeper, target, &kernel, err);
    rc = rc ?: policy_digest(walls->policy, walls->digest, err);
    rc = rc ?: open_loop(keeper, err);
    rc = rc ?: session_claim(options->name, walls->digest, options->id, &walls->claim, NULL, err);
    rc = rc ?: attach_state_open(&walls->request->places, walls->claim.id, &keeper->stored, err);
    rc = rc ?: hand_target(keeper, TARGET_NEW, err);
    rc = rc ?: control_open(&keeper->control, err);
    rc = rc ?: network_wall_open_ring(walls, err);
    rc = rc
             ?: attach_state_write(&keeper->stored, &keeper->state, walls->request, walls->policy,
                                   err);
    rc = rc ?: open_record(keeper, options, err);
    rc = rc ?: raise_walls(keeper, target, kernel, err);
    rc = rc ?: target_secrets_start(&secrets, target, &keeper->secrets, err);
    rc = rc ?: target->starting ? 0 : keeper_end_connections(walls, err);
    rc = rc ?: journal_flush(&walls->journal, err);
    if (rc < 0 && walls->journal.ring && keeper->state.engine == TARGET_ENGINE_FANOTIFY)
        side_doors_reopen(&keeper->site, &keeper->group, target->pid);
    if (rc < 0)
        return rc;
    rc = attach_state_mark_standing(keeper->stored.live);
    return rc < 0 ? error_code(err, rc, "cannot write to %s", walls->claim.live_path) : 0;
}

/* `*gap` gets what the record is to say, if the wall fell meanwhile. */
static int resume_gate(struct keeper *keeper, const char **gap, struct error *err)
{
    struct walls *walls = &keeper->walls;
    bool fell = false;

    if (keeper->state.engine != TARGET_ENGINE_FANOTIFY || !exec_mounts_are_own(&keeper->site))
        return 0;

    const int rc =
        exec_gate_resume(walls, keeper->stored.live, &keeper->group, &keeper->gate, &fell, err);
    if (rc < 0 || !fell)
        return rc;
    *gap =
        "its keeper and both holders were killed at once, and programs were not walled until now";
    return strings_addf(&keeper->result.notes, "session %s: %s", walls->claim.id, *gap) < 0
               ? error_memory(err)
               : 0;
}

static int resume_record(struct walls *walls, const struct config *config, const char *gap,
                         struct error *err)
{
    struct journal *journal = &walls->journal;
    const int rc = recording_resume(&walls->request->places, config, walls->claim.kept,
                                    walls->claim.id, &journal->record, err);

    if (rc < 0)
        return rc;
    journal->policy = walls->policy;
    journal->resolution = &walls->resolution;
    record_use_loop(journal->record, &walls->loop);
    if (config)
        walls_summon_forwarder(config, err);
    return record_note_resumed(journal->record, gap, err) ?: network_wall_open_ring(walls, err);
}

/* The walls hold without credentials, so names and the record go on without them. */
static int resume_secrets(struct keeper *keeper, const struct config *config, struct error *err)
{
    const struct secrets_keeper secrets = for_secrets(keeper, config);
    struct error why;

    if (target_secrets_resume(&secrets, &keeper->secrets, &why) == 0)
        return 0;
    error_wrap(&why, 0, "session %s goes on without its credentials", keeper->walls.claim.id);
    keeper->secrets_left = true;
    if (strings_add(&keeper->result.notes, why.text) < 0)
        return error_memory(err);
    return journal_add(
        &keeper->walls.journal,
        &(struct event){.type = EVENT_CREDENTIAL, .action = "fail", .message = why.text}, err);
}

/* The monitor is started for the first keeper's caller, since tokens name that user. */
static int adopt(struct keeper *keeper, const struct places *places, const char *id,
                 struct error *err)
{
    struct walls *walls = &keeper->walls;
    int rc = attach_state_open(places, id, &keeper->stored, err);

    walls->request = &keeper->order.request;
    rc = rc ?: attach_state_read(&keeper->stored, &keeper->state, err);
    rc = rc
             ?: attach_state_read_request(&keeper->stored, &keeper->state, places, &keeper->order,
                                          err);
    rc = rc ?: monitor_start(walls->request, err);
    rc = rc ?: session_adopt(id, keeper->state.digest, &walls->claim, NULL, err);
    if (rc < 0)
        return rc;
    /* Read the state again, now that no other keeper can change it. */
    attach_order_free(&keeper->order);
    attach_state_free(&keeper->state);
    return attach_state_read(&keeper->stored, &keeper->state, err)
               ?: attach_state_read_request(&keeper->stored, &keeper->state, places, &keeper->order,
                                            err);
}

int keeper_resume(struct keeper *keeper, const struct places *places, const char *id,
                  struct error *err)
{
    struct walls *walls = &keeper->walls;
    const char *gap = NULL;
    int rc = adopt(keeper, places, id, err);

    if (rc == -EBUSY || rc == -ENOENT ||
        (rc == 0 && !attach_state_is_standing(keeper->stored.live)))
        return error_set(err, EALREADY, "session %s needs no keeper", id);
    rc = rc ?: attach_state_read_policy(&keeper->stored, &keeper->state, &keeper->order, err);
    if (rc < 0)
        return rc;
    walls->policy = keeper->order.policy;

    /* A bad config.yaml must not leave a container without its keeper. */
    const struct config *config =
        config_load(places, &walls->config, err) == 0 ? &walls->config : NULL;
    rc = attach_state_open_group(&keeper->state, &keeper->group, err);
    rc = rc ?: attach_state_open_site(&keeper->state, &keeper->group, &keeper->site, err);
    rc = rc ?: hand_target(keeper, TARGET_RESUMED, err);
    rc = rc ?: open_loop(keeper, err);
    rc = rc ?: control_open(&keeper->control, err);
    rc = rc ?: resume_gate(keeper, &gap, err);
    rc = rc ?: resume_record(walls, config, gap, err);
    rc = rc ?: target_programs_recall(walls->policy, &walls->resolution, err);
    rc = rc ?: grants_recall(&keeper->control.grants, err);
    rc = rc ?: open_names(keeper, false, err);
    rc = rc ?: network_wall_raise(walls, true, err);
    rc = rc ?: proxying_open(walls, err);
    rc = rc ?: grants_resume(&keeper->control.grants, err);
    rc = rc ?: resume_secrets(keeper, config, err);
    return rc ?: journal_flush(&walls->journal, err);
}

int keeper_adopt_leftovers(struct keeper *keeper, const struct places *places, const char *id,
                           struct error *err)
{
    int rc = adopt(keeper, places, id, err);

    if (rc < 0)
        return rc;
    rc = attach_state_open_group(&keeper->state, &keeper->group, err);
    if (rc == 0)
        attach_state_open_site(&keeper->state, &keeper->group, &keeper->site, err);
    return rc < 0 && rc != -ENOENT ? rc : hand_target(keeper, TARGET_LEFT, err);
}
