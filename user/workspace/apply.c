#include "workspace/apply.h"

#include "base/cleanup.h"
#include "workspace/commit.h"
#include "workspace/keep.h"

#include <sys/file.h>

struct job {
    struct plan plan;     /* without steps if nothing is chosen in this root */
    struct caller writer; /* borrows from the caller */
};

struct application {
    const struct caller *caller;
    const struct choice *choice;
    struct apply_report *report;
    struct job jobs[ROOT_COUNT];
};

static void application_free(struct application *application)
{
    for (size_t i = 0; i < ROOT_COUNT; i++)
        plan_free(&application->jobs[i].plan);
}

static int choose(struct application *application, struct plan *plan)
{
    const struct changes *changes = plan->changes;

    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];

        if (!choice_covers(application->choice, changes->kind, change->path, 0))
            continue;
        if (change->applied && !plan->force)
            application->report->already++;
        else if (choice_covers(application->choice, changes->kind, change->path, change->held))
            plan_choose(plan, i);
        else if (summary_note_held(&application->report->held, changes, change) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int open_job(struct application *application, int directory, struct changes *changes,
                    bool force, struct error *err)
{
    const struct caller *caller = application->caller;
    struct job *job = &application->jobs[changes->kind];
    const int root = root_open(caller, changes->root, err);
    const struct keep_request keep = {.caller = caller, .directory = directory, .host = root};
    struct stat status;

    if (root < 0)
        return root;
    if (plan_open(&job->plan, changes, root, force) < 0 || choose(application, &job->plan) < 0)
        return error_memory(err);
    if (flock(root, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_set(err, EBUSY, "%s is locked, as by another `cordon apply`; try again later",
                         changes->root);
    if (fstat(root, &status) < 0)
        return error_errno(err, "%s", changes->root);
    job->writer = caller->uid != 0 ? *caller
                                   : (struct caller){.uid = status.st_uid,
                                                     .gid = status.st_gid,
                                                     .name = (char *)"the workspace's owner"};

    const int rc = keep_moved(&keep, changes);
    return rc < 0 ? error_code(err, rc, "cannot copy the files that the session moved") : 0;
}

static int check(struct plan *plan, struct strings *conflicts, struct error *err)
{
    return plan_check(plan, conflicts) < 0 ? error_memory(err) : 0;
}

static int stage(struct plan *plan, struct strings *conflicts, struct error *err)
{
    (void)conflicts;
    return commit_stage(plan, COMMIT_TIMES_RENEWED, err);
}

static int recheck(struct plan *plan, struct strings *conflicts, struct error *err)
{
    return plan_recheck(plan, conflicts) < 0 ? error_memory(err) : 0;
}

static int place(struct plan *plan, struct strings *conflicts, struct error *err)
{
    const int rc = commit_place(plan, err);

    (void)conflicts;
    return rc < 0 ? error_wrap(err, rc, "stopped partway, and can be run again") : 0;
}

static int clear(struct plan *plan, struct strings *conflicts, struct error *err)
{
    (void)conflicts;
    (void)err;
    commit_clear(plan);
    return 0;
}

/* Runs a phase in each root, with the rights of whoever writes there. */
static int run_phase(struct application *application,
                     int (*phase)(struct plan *, struct strings *, struct error *),
                     struct error *err)
{
    for (struct job *job = application->jobs; job < application->jobs + ROOT_COUNT; job++) {
        if (!job->plan.steps)
            continue;

        int rc = caller_enter(&job->writer, err);
        if (rc < 0)
            return rc;
        rc = phase(&job->plan, &application->report->conflicts, err);
        caller_leave(&job->writer);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int record(const struct plan *plan, int directory, struct apply_report *report)
{
    for (size_t i = 0; i < plan->changes->count; i++) {
        plan->changes->items[i].applied |= plan->steps[i].chosen;
        if (plan->steps[i].pending)
            summary_count(&report->made, plan->changes, i);
        else
            report->already += plan->steps[i].chosen;
    }
    return changes_write_applied(directory, plan->changes);
}

int apply_changes(const struct caller *caller, struct change_set *set, const struct choice *choice,
                  bool force, struct apply_report *report, struct error *err)
{
    static int (*const phases[])(struct plan *, struct strings *,
                                 struct error *) = {check, stage, recheck, place};
    cleanup(application_free) struct application application = {
        .caller = caller,
        .choice = choice,
        .report = report,
        .jobs = {{.plan = PLAN_NONE}, {.plan = PLAN_NONE}},
    };
    struct error ignored;
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < ROOT_COUNT; i++)
        if (set->roots[i].count > 0 && choice->names[i].count > 0)
            rc = open_job(&application, set->directory, &set->roots[i], force, err);
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < ARRAY_SIZE(phases); i++) {
        rc = run_phase(&application, phases[i], err);
        if (rc < 0 || report->conflicts.count > 0) {
            run_phase(&application, clear, &ignored);
            return rc;
        }
    }
    for (size_t i = 0; rc == 0 && i < ROOT_COUNT; i++)
        if (application.jobs[i].plan.steps)
            rc = record(&application.jobs[i].plan, set->directory, report);
    return rc < 0 ? error_code(err, rc, "the changes were made, but that cannot be noted") : 0;
}

void apply_report_free(struct apply_report *report)
{
    strings_free(&report->held);
    strings_free(&report->conflicts);
}
