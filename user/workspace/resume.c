#include "workspace/resume.h"

#include "base/cleanup.h"
#include "workspace/beneath.h"
#include "workspace/commit.h"
#include "workspace/keep.h"

#include <fcntl.h>
#include <string.h>

int resume_open(const struct workspace_request *request, const struct notes *notes,
                struct change_set *set, struct error *err)
{
    if (request->resume < 0)
        return 0;
    if (notes->mode == WORKSPACE_DIRECT)
        return error_set(err, EINVAL,
                         "--resume cannot be used with a direct workspace; run `cordon apply` "
                         "first, or use --workspace-mode disposable");

    const int rc = changes_open(request->resume, true, set, err);
    if (rc < 0)
        return rc == -ENOENT ? 0 : error_wrap(err, rc, "--resume");
    for (size_t i = 0; i < ROOT_COUNT; i++) {
        const char *was = set->roots[i].root;
        if (was && (!notes->roots[i].path || strcmp(was, notes->roots[i].path) != 0))
            return error_set(err, EINVAL, "--resume needs the %s of that session, %s",
                             root_name((enum root_kind)i), was);
    }
    return 0;
}

static int choose(struct agenda *agenda, const struct notes_root *notes, struct error *err)
{
    for (size_t i = 0; i < agenda->changes->count; i++) {
        const struct change *change = &agenda->changes->items[i];

        if (change->applied)
            continue;
        if ((change->before.kind != VERSION_ABSENT &&
             beneath_covered(&notes->hidden, change->path, 0)) ||
            (change->source && beneath_covered(&notes->hidden, change->source, 0)))
            return error_set(err, EPERM,
                             "that session changed or moved %.512s, which is now hidden",
                             change->source ? change->source : change->path);
        agenda_choose(agenda, i);
    }
    return 0;
}

static int replay(struct agenda *agenda, struct error *err)
{
    cleanup(strings_free) struct strings conflicts = {0};

    if (agenda_check(agenda, &conflicts) < 0)
        return error_memory(err);
    if (conflicts.count > 0)
        return error_set(err, EEXIST, "%s", conflicts.items[0]);

    const int rc = commit_stage(agenda, COMMIT_TIMES_KEPT, err);
    return rc < 0 ? rc : commit_place(agenda, err);
}

static int carry(const struct workspace_request *request, struct agenda *agenda,
                 struct notes_root *notes, struct error *err)
{
    struct caller command = request->request->caller;

    command.uid = request->uid;
    command.gid = request->gid;

    int rc = choose(agenda, notes, err);
    if (rc == 0)
        rc = caller_enter(&command, err);
    if (rc < 0)
        return rc;
    rc = replay(agenda, err);
    caller_leave(&command);
    for (size_t i = 0; rc == 0 && i < agenda->changes->count; i++)
        if (agenda->steps[i].forced &&
            strings_add(&notes->stale, agenda->changes->items[i].path) < 0)
            rc = error_memory(err);
    return rc;
}

int resume_carry(const struct workspace_request *request, struct change_set *set,
                 enum root_kind kind, int host, int overlay, struct notes_root *notes,
                 struct error *err)
{
    const struct keep_request keep = {
        .caller = &request->request->caller, .directory = set->directory, .host = host};
    cleanup(agenda_free) struct agenda agenda = AGENDA_NONE;
    struct changes *changes = &set->roots[kind];

    if (changes->count == 0)
        return 0;

    int rc = keep_moved(&keep, changes);
    if (rc == 0)
        rc = beneath_open(overlay, "", O_RDONLY | O_DIRECTORY);
    if (rc >= 0)
        rc = agenda_open(&agenda, changes, rc, true);
    if (rc < 0)
        return error_code(err, rc, "cannot resume");
    rc = carry(request, &agenda, notes, err);
    return rc < 0 ? error_wrap(err, rc, "cannot resume") : 0;
}
