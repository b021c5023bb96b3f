#include "workspace/apply.h"

#include "base/cleanup.h"
#include "workspace/commit.h"
#include "workspace/keep.h"

#include <sys/file.h>

struct job {
    struct agenda agenda; /* without steps if nothing is chosen in this root */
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
        agenda_free(&application->jobs[i].agenda);
}

static int choose(struct application *application, struct agenda *agenda)
{
    const struct changes *changes = agenda->changes;

    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];

        if (!choice_covers(application->choice, changes->kind, change->path, 0))
            continue;
        if (change->applied && !agenda->force)
            application->report->already++;
        else if (choice_covers(application->choice, changes->kind, change->path, change->held))
            agenda_choose(agenda, i);
        else if (recap_note_held(&application->report->held, changes, change) < 0)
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
    if (agenda_open(&job->agenda, changes, root, force) < 0 ||
        choose(application, &job->agenda) < 0)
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

static int check(struct agenda *agenda, struct strings *conflicts, struct error *err)
{
    return agenda_check(agenda, conflicts) < 0 ? error_memory(err) : 0;
}

static int stage(struct agenda *agenda, struct strings *conflicts, struct error *err)
{
    (void)conflicts;
    return commit_stage(agenda, COMMIT_TIMES_RENEWED, err);
}

static int recheck(struct agenda *agenda, struct strings *conflicts, struct error *err)
{
    return agenda_recheck(agenda, conflicts) < 0 ? error_memory(err) : 0;
}

static int place(struct agenda *agenda, struct strings *conflicts, struct error *err)
{
    const int rc = commit_place(agenda, err);

    (void)conflicts;
    return rc < 0 ? error_wrap(err, rc, "stopped partway, and can be run again") : 0;
}

static int clear(struct agenda *agenda, struct strings *conflicts, struct error *err)
{
    (void)conflicts;
    (void)err;
    commit_clear(agenda);
    return 0;
}

/* Runs a phase in each root, with the rights of whoever writes there. */
static int run_phase(struct application *application,
                     int (*phase)(struct agenda *, struct strings *, struct error *),
                     struct error *err)
{
    for (struct job *job = application->jobs; job < application->jobs + ROOT_COUNT; job++) {
        if (!job->agenda.steps)
            continue;

        int rc = caller_enter(&job->writer, err);
        if (rc < 0)
            return rc;
        rc = phase(&job->agenda, &application->report->conflicts, err);
        caller_leave(&job->writer);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int record(const struct agenda *agenda, int directory, struct apply_report *report)
{
    for (size_t i = 0; i < agenda->changes->count; i++) {
        agenda->changes->items[i].applied |= agenda->steps[i].chosen;
        if (agenda->steps[i].pending)
            recap_count(&report->made, agenda->changes, i);
        else
            report->already += agenda->steps[i].chosen;
    }
    return changes_write_applied(directory, agenda->changes);
}

int apply_changes(const struct caller *caller, struct change_set *set, const struct choice *choice,
                  bool force, struct apply_report *report, struct error *err)
{
    static int (*const phases[])(struct agenda *, struct strings *,
                                 struct error *) = {check, stage, recheck, place};
    cleanup(application_free) struct application application = {
        .caller = caller,
        .choice = choice,
        .report = report,
        .jobs = {{.agenda = AGENDA_NONE}, {.agenda = AGENDA_NONE}},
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
        if (application.jobs[i].agenda.steps)
            rc = record(&application.jobs[i].agenda, set->directory, report);
    return rc < 0 ? error_code(err, rc, "the changes were made, but that cannot be noted") : 0;
}

void apply_report_free(struct apply_report *report)
{
    strings_free(&report->held);
    strings_free(&report->conflicts);
}
