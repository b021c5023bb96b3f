#include "run/home.h"

#include "base/digest.h"
#include "base/lock.h"
#include "protocol/ask.h"
#include "run/home_points.h"
#include "store/homes.h"

/* Linux lets a process remove or rename what is a mount point only in other namespaces. So sessions
 * can share a home only if they have the same mount points in it. */
static int join(const struct walls *walls, const struct layout *layout, const char *home,
                int fds[HOME_FDS], struct error *err)
{
    const char *policy = policy_home_name(walls->policy);
    cleanup_free char *note = home_compose_note(&walls->request->caller, policy, walls->workspace);
    cleanup(buffer_free) struct buffer points = {0};
    uint64_t sum;

    home_points_name(layout, home, &points);
    if (points.failed || !note)
        return error_memory(err);
    digest_bytes(buffer_text(&points), points.size, &sum, sizeof(sum));

    const struct ask ask = {ASK_DATA(sum), ASK_TEXTS(policy, walls->workspace, note),
                            .answer_fds = fds, .answer_fd_count = HOME_FDS};
    return monitor_ask(OP_KEEP_HOME, &ask, err);
}

int home_keep(const struct walls *walls, struct error *err)
{
    const struct caller *caller = &walls->request->caller;
    const struct sandbox_user user = {.uid = caller->uid ?: RESERVED_ID_COMMAND,
                                      .gid = caller->uid ? caller->gid : RESERVED_ID_COMMAND};
    const bool whole = policy_keeps_whole_home(walls->policy);
    cleanup(layout_free) struct layout layout = {0};
    int fds[HOME_FDS] = {-1, -1};
    const char *home = NULL;
    int rc = home_points_list(&layout, err);

    rc = rc ?: home_points_plan(&layout, whole ? NULL : &walls->resolution.kept, &home, err);
    rc = rc ?: join(walls, &layout, home, fds, err);

    cleanup_close int files = fds[HOME_FD_FILES];
    cleanup_close int turn = fds[HOME_FD_TURN];
    if (rc == 0 && lock_take(turn) < 0)
        return error_errno(err, "cannot wait for other starts with this kept home");
    rc = rc ?: caller_enter(caller, err);
    rc = rc ?: home_points_mount(&layout, home, files, &user, err);
    caller_leave(caller);
    return rc ?: take_fd(&files);
}
