/* A keeper's life. It takes the walls down only when the target is gone, or when told to detach.
 * Whatever else ends it leaves them up, for the next keeper. It never signals a process of the
 * target, nor removes its cgroup. */
#include "attach/keeper_life.h"

#include "attach/keeper.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/confinement.h"
#include "base/failures.h"
#include "protocol/ask.h"
#include "walls/leftovers.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

/*
 * The kernel delays a cgroup event that follows another within 10 ms, and drops it if the cgroup is
 * removed meanwhile. So look again after each event.
 */
enum {
    SECOND_LOOK_MS = 50
};

static int look(void *context, struct error *err)
{
    struct keeper *keeper = context;

    (void)err;
    keeper->walls.over |= !cgroup_is_populated(keeper->population.fd);
    return 0;
}

static int on_population(void *context, uint32_t events, struct error *err)
{
    struct keeper *keeper = context;

    (void)events;
    loop_schedule(&keeper->walls.loop, &keeper->second_look,
                  clock_boot() + SECOND_LOOK_MS * NS_PER_MS);
    return look(keeper, err);
}

static int on_signal(void *context, uint32_t events, struct error *err)
{
    const struct keeper *keeper = context;
    struct signalfd_siginfo info;

    (void)events;
    if (read(keeper->signals.fd, &info, sizeof(info)) < 0)
        return errno == EAGAIN ? 0 : error_errno(err, "cannot read a signal");
    if (info.ssi_signo != SIGTERM && info.ssi_signo != SIGINT)
        return 0;
    return error_set(err, EINTR, "the keeper was told to stop");
}

/* A keeper has no stderr to print denials on. */
static void forget_lines(void *context)
{
    struct buffer *lines = &((struct keeper *)context)->walls.journal.lines;

    buffer_consume(lines, lines->size);
}

static int serve(struct keeper *keeper, struct error *err)
{
    struct loop *loop = &keeper->walls.loop;
    const int rc = loop_watch(loop, &keeper->signals, EPOLLIN)
                       ?: loop_watch(loop, &keeper->population, EPOLLPRI);

    if (rc < 0)
        return error_code(err, rc, "cannot watch the cgroup %s", keeper->group.path);
    return on_population(keeper, 0, err) ?: walls_serve(&keeper->walls, forget_lines, keeper, err);
}

static int clear_secrets(void *context, struct error *err)
{
    const struct keeper *keeper = context;

    return target_secrets_clear(keeper->walls.claim.live, err);
}

static int end_secrets(void *context, struct error *err)
{
    struct keeper *keeper = context;
    struct walls *walls = &keeper->walls;
    const int rc = target_secrets_end(keeper->secrets, err);

    target_secrets_freep(&keeper->secrets);
    if (rc < 0 || !keeper->secrets_left)
        return rc;
    return session_credentials_settle(&walls->request->places, &walls->claim, &walls->journal, NULL,
                                      err)
               ?: clear_secrets(keeper, err);
}

static struct record_end describe_end(void *context, const char *failure)
{
    const struct keeper *keeper = context;
    const char *reason = !keeper->walls.over             ? "error"
                         : keeper->control.detacher >= 0 ? "detach"
                                                         : "exit";

    return (struct record_end){-1, reason, failure};
}

static void finish(struct keeper *keeper, struct failures *failures)
{
    exec_gate_end(&keeper->gate);
    walls_take_down(&keeper->walls,
                    &(struct teardown){keeper, NULL, end_secrets, NULL, describe_end}, failures);
}

static void keep(struct keeper *keeper)
{
    struct error err = {""};
    struct failures failures = {.first = &err};

    serve(keeper, &failures.latest);
    look(keeper, &failures.latest);
    if (!keeper->walls.over) {
        journal_flush(&keeper->walls.journal, &err);
        return;
    }
    finish(keeper, &failures);
    control_answer(keeper->control.detacher, failures.rc, &err);
}

static int remember_rules(void *context, struct error *err)
{
    const struct keeper *keeper = context;

    return attach_state_write_rules(keeper->walls.claim.live, keeper->walls.policy, err);
}

static void keeper_init(struct keeper *keeper)
{
    *keeper = (struct keeper){
        .stored = CLAIM_NONE,
        .group = CGROUP_GROUP_NONE,
        .site = SITE_NONE,
        .signals = {on_signal, keeper, -1, 0},
        .population = {on_population, keeper, -1, 0},
        .second_look = {.due = look, .context = keeper},
    };
    walls_init(&keeper->walls);
    keeper->walls.result = &keeper->result;
    keeper->walls.site = &keeper->site;
    control_init(&keeper->control, &keeper->walls);
    keeper->control.grants.remember_rules = remember_rules;
    keeper->control.grants.context = keeper;
}

static void keeper_free(struct keeper *keeper)
{
    name_files_freep(&keeper->name_files);
    exec_gate_freep(&keeper->gate);
    target_secrets_freep(&keeper->secrets);
    control_free(&keeper->control);
    walls_free(&keeper->walls);
    monitor_leave();
    store_release(&keeper->stored);
    cgroup_group_close(&keeper->group);
    closep(&keeper->signals.fd);
    closep(&keeper->population.fd);
    site_close(&keeper->site);
    attach_order_free(&keeper->order);
    attach_state_free(&keeper->state);
    session_result_free(&keeper->result);
}

/* From here on the keeper reads only what comes to it, and has no way into the container. */
static int give_up_root(struct keeper *keeper, struct error *err)
{
    closep(&keeper->site.root);
    closep(&keeper->site.mounts);
    closep(&keeper->site.network);
    store_release(&keeper->stored);
    return walls_give_up_root(&keeper->walls, err) ?: confine_process(CONFINE_SUPERVISOR, err);
}

static void run_new(void *options, struct background *background)
{
    cleanup(keeper_free) struct keeper keeper;
    struct error err;
    struct failures failures = {.first = &err};

    prctl(PR_SET_NAME, "cordon-keeper");
    keeper_init(&keeper);
    if (!failures_note(&failures, keeper_start(&keeper, options, &failures.latest)
                                      ?: give_up_root(&keeper, &failures.latest)) &&
        keeper.walls.claim.kept >= 0)
        finish(&keeper, &failures);
    background_report(background, failures.rc, keeper.walls.claim.id, &keeper.result.notes, &err);
    if (failures.rc == 0)
        keep(&keeper);
}

int keeper_launch(const struct target_options *options, char id[SESSION_ID_SIZE],
                  struct strings *notes, struct error *err)
{
    return background_start(run_new, (void *)options, id, notes, err);
}

struct resumption {
    const struct places *places;
    const char *id;
};

static void run_resumed(void *context, struct background *background)
{
    const struct resumption *resumption = context;
    cleanup(keeper_free) struct keeper keeper;
    struct error err;

    prctl(PR_SET_NAME, "cordon-keeper");
    keeper_init(&keeper);

    const int rc = keeper_resume(&keeper, resumption->places, resumption->id, &err)
                       ?: give_up_root(&keeper, &err);
    if (rc < 0)
        monitor_leave();
    background_report(background, rc, keeper.walls.claim.id, &keeper.result.notes, &err);
    if (rc == 0)
        keep(&keeper);
}

int keeper_relaunch(const struct places *places, const char *id, struct strings *notes,
                    struct error *err)
{
    char same[SESSION_ID_SIZE];

    return background_start(run_resumed, &(struct resumption){places, id}, same, notes, err);
}

int keeper_clear(const struct places *places, const char *id, const char *reason,
                 struct strings *notes, struct error *err)
{
    cleanup(keeper_free) struct keeper keeper;

    keeper_init(&keeper);

    int rc = keeper_adopt_leftovers(&keeper, places, id, err);
    if (rc == 0) {
        exec_gate_clear(keeper.stored.live);
        rc = leftovers_take_down(&keeper.walls,
                                 &(struct teardown){&keeper, .revoke = clear_secrets}, reason, err);
    } else if (keeper.walls.claim.kept >= 0) {
        leftovers_revoke(&keeper.walls);
    }
    for (size_t i = 0; i < keeper.result.notes.count; i++)
        strings_add(notes, keeper.result.notes.items[i]);
    return rc;
}
