#include "workspace/workspace.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/view.h"
#include "base/word.h"
#include "protocol/ask.h"
#include "workspace/beneath.h"
#include "workspace/direct.h"
#include "workspace/export.h"
#include "workspace/gitconfig.h"
#include "workspace/hide.h"
#include "workspace/overlay.h"
#include "workspace/repository_live.h"

#include <fcntl.h>
#include <string.h>

/* A worktree is of no use without its repository's common directory. */
static int find_repository(const struct workspace_request *request, struct notes *notes,
                           struct error *err)
{
    struct git_directories git;
    const bool owned = git_locate(request->path, &git) && git_owns_worktree(&git, request->path);

    if (!owned || path_is_within(git.common, request->path) ||
        path_is_within(request->path, git.common))
        return 0;
    notes->roots[ROOT_REPOSITORY].path = strdup(git.common);
    *request->repository = strdup(git.common);
    return notes->roots[ROOT_REPOSITORY].path && *request->repository ? 0 : error_memory(err);
}

static int find_hidden(const struct workspace_request *request, struct notes *notes, int root,
                       struct error *err)
{
    if (request->policy->hide.count == 0)
        return 0;
    return hide_find(root, request->path, &request->policy->hide,
                     &notes->roots[ROOT_WORKSPACE].hidden, err);
}

struct preparation {
    const struct workspace_request *request;
    struct notes notes;
    struct change_set earlier; /* what --resume starts from */
    struct tracker *tracker;
    int directory; /* of the notes and the layers */
};

static void preparation_free(struct preparation *preparation)
{
    changes_close(&preparation->earlier);
    notes_free_roots(&preparation->notes);
    strings_free(&preparation->notes.git_files);
    closep(&preparation->directory);
}

static int check_not_hidden(const struct changes *changes, const struct strings *hidden,
                            struct error *err)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];

        if ((change->before.kind != VERSION_ABSENT && beneath_covered(hidden, change->path, 0)) ||
            (change->source && beneath_covered(hidden, change->source, 0)))
            return error_set(err, EPERM,
                             "that session changed or moved %.512s, which is now hidden",
                             change->source ? change->source : change->path);
    }
    return 0;
}

static int resume(const struct preparation *preparation, enum root_kind kind, int layer,
                  struct error *err)
{
    const struct changes *changes = &preparation->earlier.roots[kind];
    const struct export_target target = {layer, &preparation->tracker->user};
    int rc = check_not_hidden(changes, &preparation->notes.roots[kind].hidden, err);

    if (rc == 0 && changes->count > 0)
        rc = export_changes(changes, &target, err);
    return rc < 0 ? error_wrap(err, rc, "cannot resume") : 0;
}

/* A pattern without wildcards is masked before anything has its name, so that no moment passes
 * between the host's making it and its being hidden. */
static int list_masked(const struct preparation *preparation, int root, struct strings *out)
{
    const struct strings *hidden = &preparation->notes.roots[ROOT_WORKSPACE].hidden;
    int rc = hide_list_literal(root, &preparation->request->policy->hide, out);

    for (size_t i = 0; rc == 0 && i < hidden->count; i++)
        rc = strings_add(out, hidden->items[i]);
    beneath_sort(out);
    return rc;
}

static int mount_overlay(struct preparation *preparation, enum root_kind kind, int root,
                         struct error *err)
{
    const struct mount_request request = {
        .kind = kind,
        .writable = preparation->notes.mode == WORKSPACE_DISPOSABLE,
        .masked = kind == ROOT_WORKSPACE && preparation->request->policy->hide.count > 0,
    };
    cleanup(strings_free) struct strings masked = {0};
    cleanup_close int layer = overlay_make_layer(preparation->directory, kind);

    if (layer < 0 || mkdirat(layer, OVERLAY_WORK, 0700) < 0)
        return error_code(err, layer < 0 ? layer : -errno, "cannot make the overlay's layers");

    int rc = request.masked ? list_masked(preparation, root, &masked) : 0;
    if (rc < 0)
        return error_code(err, rc, "cannot list the files to hide");
    rc = resume(preparation, kind, layer, err);
    rc = rc
             ?: monitor_ask_fd(OP_MOUNT_ROOT, &(struct ask){ASK_DATA(request), ASK_LIST(masked)},
                               err);
    if (rc < 0)
        return rc;
    preparation->tracker->views[kind] = rc;
    return 0;
}

static int add_root(struct preparation *preparation, enum root_kind kind, struct strings *messages,
                    struct error *err)
{
    struct notes *notes = &preparation->notes;
    const char *path = notes->roots[kind].path;
    cleanup_close int root = root_open(&notes->caller, path, err);
    int rc = root >= 0 && kind == ROOT_WORKSPACE
                 ? find_hidden(preparation->request, notes, root, err)
                 : 0;

    if (root < 0 || rc < 0)
        return root < 0 ? root : rc;
    if (notes->mode == WORKSPACE_DIRECT)
        return direct_guard(notes, kind, root, messages, err);
    rc = mount_overlay(preparation, kind, root, err);
    return rc < 0 ? error_wrap(err, rc, "the workspace %s", path) : 0;
}

/* The monitor checks the path, and opens it for itself. */
static int open_root(const struct notes *notes, enum root_kind kind, struct error *err)
{
    const struct root_request request = {kind, notes->mode == WORKSPACE_DIRECT};
    const struct ask ask = {ASK_DATA(request), ASK_TEXTS(notes->roots[kind].path)};
    const int rc = notes->roots[kind].path ? monitor_ask(OP_OPEN_ROOT, &ask, err) : 0;

    if (rc < 0 && kind == ROOT_REPOSITORY)
        return error_wrap(err, rc, "the repository of the worktree %s",
                          notes->roots[ROOT_WORKSPACE].path);
    return rc;
}

static int open_earlier(struct preparation *preparation, struct error *err)
{
    const struct notes *notes = &preparation->notes;

    if (!preparation->request->resume || !*preparation->request->resume)
        return 0;
    if (notes->mode == WORKSPACE_DIRECT)
        return error_set(err, EINVAL,
                         "--resume cannot be used with a direct workspace; run `cordon apply` "
                         "first, or use --workspace-mode disposable");

    const int rc =
        changes_open(preparation->request->resume, &notes->caller, &preparation->earlier, err);
    if (rc < 0)
        return rc == -ENOENT ? 0 : error_wrap(err, rc, "--resume");
    for (enum root_kind kind = 0; kind < ROOT_COUNT; kind++) {
        const struct changes *was = &preparation->earlier.roots[kind];

        if ((kind == ROOT_WORKSPACE || was->count > 0) &&
            (!notes->roots[kind].path || strcmp(was->root, notes->roots[kind].path) != 0))
            return error_set(err, EINVAL, "--resume needs the %s of that session, %s",
                             root_name(kind), was->root);
    }
    return 0;
}

/* Changes go straight to the session's lasting directory. Where that is no place for a layer, as
 * in a container, they lie in memory until the end. */
static int make_directory(struct preparation *preparation, struct error *err)
{
    const enum workspace_mode mode = preparation->notes.mode;
    const uint32_t use = mode == WORKSPACE_DISPOSABLE ? CHANGES_FOR_WRITES : CHANGES_FOR_NOTES;
    const struct ask ask = {ASK_DATA(use), .answer_fds = &preparation->directory,
                            .answer_fd_count = 1};
    const int on_disk = monitor_ask(OP_MAKE_CHANGES, &ask, err);

    if (on_disk < 0)
        return on_disk;

    int rc = on_disk ? ending_begin(preparation->directory) : 0;
    if (rc == 0 && mode != WORKSPACE_DIRECT)
        rc = tracker_open(preparation->tracker, preparation->directory, on_disk);
    return rc < 0 ? error_code(err, rc, "cannot make a directory for the session's changes") : 0;
}

/* What root has made must be the command's user's, as whom the session is tracked and finished. */
static void give_to_user(int directory, const struct caller *user)
{
    static const char *const paths[] = {NOTES_FILE, "workspace", "workspace/bases", "repository",
                                        "repository/bases"};

    for (size_t i = 0; geteuid() == 0 && i < ARRAY_SIZE(paths); i++)
        if (fchownat(directory, paths[i], user->uid, user->gid, AT_SYMLINK_NOFOLLOW) < 0)
            continue; /* not every session has them all */
}

/* Outside, git finds its repository by going up from the workspace. Inside it finds none. */
static int tell_of_outer_checkout(const struct notes *notes, struct strings *messages,
                                  struct error *err)
{
    const char *workspace = notes->roots[ROOT_WORKSPACE].path;
    cleanup(buffer_free) struct buffer line = {0};
    struct git_directories git;
    char top[PATH_MAX];

    if (notes->roots[ROOT_REPOSITORY].path ||
        (git_locate(workspace, &git) && path_is_within(git.common, workspace)))
        return 0;
    path_format(top, "%s", workspace);
    for (char *slash; (slash = strrchr(top, '/')) && slash > top;) {
        *slash = '\0';
        /* A home that is a checkout holds settings, and cannot be a workspace. */
        if (path_is_within(notes->caller.home ?: "/", top) || !git_locate(top, &git))
            continue;
        buffer_puts(&line, "git will not work in this session, since the repository lies above "
                           "the workspace; give it the whole checkout with -w ");
        word_add(&line, top);
        return line.failed || strings_add(messages, line.data) < 0 ? error_memory(err) : 0;
    }
    return 0;
}

int workspace_prepare(const struct workspace_request *request, struct tracker *tracker,
                      struct strings *messages, struct error *err)
{
    __attribute__((unused)) cleanup(caller_unpin) const bool pinned = caller_pin();
    cleanup(preparation_free) struct preparation preparation = {
        .request = request,
        .notes = {.mode = request->policy->workspace,
                  .started = clock_wall(),
                  .disk = request->policy->limits.disk,
                  .caller = request->request->caller,
                  .policy_files = request->policy->files,
                  .roots[ROOT_WORKSPACE].path = strdup(request->path)},
        .earlier = CHANGE_SET_NONE,
        .tracker = tracker,
        .directory = -1,
    };
    struct notes *notes = &preparation.notes;

    if (!notes->roots[ROOT_WORKSPACE].path ||
        gitconfig_list_files(request->request, &notes->git_files) < 0)
        return error_memory(err);
    tracker->user = notes->caller;
    tracker->user.uid = request->uid;
    tracker->user.gid = request->gid;
    tracker->hide = &request->policy->hide;

    int rc = open_root(notes, ROOT_WORKSPACE, err);
    rc = rc ?: view_check(request->request, request->path, notes->mode == WORKSPACE_DIRECT, err);
    rc = rc ?: find_repository(request, notes, err);
    rc = rc ?: tell_of_outer_checkout(notes, messages, err);
    rc = rc ?: open_root(notes, ROOT_REPOSITORY, err);
    rc = rc ?: open_earlier(&preparation, err);
    rc = rc ?: make_directory(&preparation, err);
    for (enum root_kind kind = 0; rc == 0 && kind < ROOT_COUNT && notes->roots[kind].path; kind++)
        rc = add_root(&preparation, kind, messages, err);
    rc = rc ?: repository_skip_hidden(notes, tracker, messages, err);
    rc = rc ?: notes_write(preparation.directory, notes, err);
    give_to_user(preparation.directory, &tracker->user);
    return rc;
}
