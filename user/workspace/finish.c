#include "workspace/workspace.h"

#include "base/cleanup.h"
#include "base/tree.h"
#include "workspace/beneath.h"
#include "workspace/direct.h"
#include "workspace/keep.h"
#include "workspace/overlay.h"
#include "workspace/recap.h"
#include "workspace/scan.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#define CHANGES_DRAFT CHANGES_DIRECTORY ".new"

/* The list of changes is held in memory. Between these, it may be as large as the disk limit. */
enum {
    LIST_ROOM_MIN = 64 << 20,
    LIST_ROOM_MAX = 256 << 20,
};

struct finish {
    const struct notes *notes;
    uint64_t disk_limit;
    int upper[ROOT_COUNT];
    int host[ROOT_COUNT];
    struct change_set set;
};

static void finish_free(struct finish *finish)
{
    for (size_t i = 0; i < ROOT_COUNT; i++) {
        closep(&finish->upper[i]);
        closep(&finish->host[i]);
    }
    changes_close(&finish->set);
}

static int scan_root(struct finish *finish, int scratch, enum root_kind kind)
{
    struct changes *changes = &finish->set.roots[kind];
    struct error ignored;

    changes->root = strdup(finish->notes->roots[kind].path);
    if (!changes->root)
        return -ENOMEM;
    finish->upper[kind] = overlay_open_upper(scratch, kind);
    if (finish->upper[kind] < 0)
        return finish->upper[kind];
    /* If the directory is gone, what the session wrote is kept all the same. */
    finish->host[kind] = root_open(&finish->notes->caller, changes->root, &ignored);

    const struct scan_request request = {
        .notes = finish->notes,
        .upper = finish->upper[kind],
        .host = finish->host[kind],
        .room = MAX(LIST_ROOM_MIN, MIN(LIST_ROOM_MAX, finish->disk_limit)),
    };
    return scan_layer(&request, changes);
}

static int store_root(struct finish *finish, enum root_kind kind)
{
    struct changes *changes = &finish->set.roots[kind];
    const struct keep_request request = {
        .caller = &finish->notes->caller,
        .directory = finish->set.directory,
        .upper = finish->upper[kind],
        .host = finish->host[kind],
    };
    struct stat pack;
    const int rc = keep_contents(&request, changes, finish->disk_limit);

    if (rc < 0 || fstat(changes->pack, &pack) < 0)
        return rc < 0 ? rc : -errno;
    finish->disk_limit -= MIN(finish->disk_limit, (uint64_t)pack.st_size);
    return changes_write_index(finish->set.directory, changes);
}

static int store(struct finish *finish, int kept)
{
    int rc = tree_remove(kept, CHANGES_DRAFT);

    if (rc < 0)
        return rc;
    if (mkdirat(kept, CHANGES_DRAFT, 0700) < 0)
        return -errno;
    rc = finish->set.directory = beneath_open(kept, CHANGES_DRAFT, O_RDONLY | O_DIRECTORY);
    for (enum root_kind kind = 0; rc >= 0 && kind < ROOT_COUNT; kind++)
        if (kind == ROOT_WORKSPACE || finish->set.roots[kind].count > 0)
            rc = store_root(finish, kind);
    if (rc == 0 && renameat(kept, CHANGES_DRAFT, kept, CHANGES_DIRECTORY) < 0)
        rc = -errno;
    if (rc < 0) {
        tree_remove(kept, CHANGES_DRAFT);
        return rc;
    }

    cleanup_close int parent = beneath_open(kept, "", O_RDONLY | O_DIRECTORY);
    return parent < 0 ? parent : fsync(parent) < 0 ? -errno : 0;
}

static int finish_disposable(const struct notes *notes, int scratch, int kept, const char *session,
                             struct strings *messages, struct error *err)
{
    cleanup(finish_free) struct finish finish = {
        .notes = notes, .upper = {-1, -1}, .host = {-1, -1}, .set = CHANGE_SET_NONE};
    struct statvfs disk;
    int rc = changes_open(kept, false, &finish.set, err);

    if (rc != -ENOENT) /* an earlier attempt got that far */
        return rc == 0 && recap_tell(&finish.set, session, messages) < 0 ? error_memory(err) : rc;
    if (fstatvfs(scratch, &disk) < 0)
        return error_errno(err, "cannot find the session's disk limit");
    finish.disk_limit = (uint64_t)disk.f_blocks * disk.f_frsize;
    rc = 0;
    for (enum root_kind kind = 0; rc == 0 && kind < ROOT_COUNT && notes->roots[kind].path; kind++)
        rc = scan_root(&finish, scratch, kind);
    if (rc == 0 && finish.set.roots[ROOT_WORKSPACE].count + finish.set.roots[ROOT_REPOSITORY].count)
        rc = store(&finish, kept);
    if (rc == 0)
        rc = recap_tell(&finish.set, session, messages);
    return rc < 0 ? error_code(err, rc, "cannot keep the changes to %s",
                               notes->roots[ROOT_WORKSPACE].path)
                  : 0;
}

static int inspect(const struct notes *notes, enum root_kind kind, struct strings *paths,
                   struct error *err)
{
    cleanup_close int root = root_open(&notes->caller, notes->roots[kind].path, err);
    int rc = root < 0 ? root : caller_enter(&notes->caller, err);

    if (rc < 0)
        return rc;
    rc = direct_find_changed(notes, kind, root, paths);
    caller_leave(&notes->caller);
    return rc < 0 ? error_code(err, rc, "%s", notes->roots[kind].path) : 0;
}

/* Nothing is left to keep here, so a failure is only told: trying again would not mend it. */
static int finish_direct(const struct notes *notes, struct strings *messages)
{
    cleanup(strings_free) struct strings paths = {0};
    struct error err;

    for (enum root_kind kind = 0; kind < ROOT_COUNT && notes->roots[kind].path; kind++)
        if (inspect(notes, kind, &paths, &err) < 0 &&
            strings_addf(messages, "cannot look for files that the host may run: %s", err.text) < 0)
            return -ENOMEM;
    beneath_sort(&paths);
    for (size_t i = 0; i < paths.count; i++)
        if (strings_addf(messages,
                         "%s is new or changed, and the host may run it unasked: check it",
                         paths.items[i]) < 0)
            return -ENOMEM;
    return 0;
}

int workspace_finish(int scratch, int kept, const char *session, struct strings *messages,
                     struct error *err)
{
    cleanup(notes_free) struct notes notes = {0};
    const int rc = notes_read(scratch, &notes, err);

    if (rc < 0 || notes.mode == WORKSPACE_READ_ONLY)
        return rc == -ENOENT ? 0 : rc;
    if (notes.mode == WORKSPACE_DIRECT)
        return finish_direct(&notes, messages) < 0 ? error_memory(err) : 0;
    return finish_disposable(&notes, scratch, kept, session, messages, err);
}
