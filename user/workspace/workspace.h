/* The workspace: the mounts that show it to a session, and what the session changed in it. */
#pragma once

#include "policy/policy.h"
#include "workspace/ending.h"
#include "workspace/tracker.h"

struct workspace_request {
    const struct request *request;
    const struct policy *policy; /* the mode, `hide`, and the files that it was read from */
    const char *path;            /* a real path */
    uid_t uid;                   /* of the command; where it is not the caller's, the */
    gid_t gid;                   /* workspace's owner is mapped to it */
    const char *resume;          /* the id of the session to start from; NULL or "" for none */
    char **repository; /* gets the path of a linked worktree's repository, to be freed; or stays */
};

/* For the supervisor, between OP_OPEN_PLACE and OP_BUILD: has the monitor add the workspace's
 * mounts, and changes nothing in the workspace. It leaves `tracker` ready to be started, unless the
 * mode is `direct`, and adds to `messages` what the user is to read at the start. */
int workspace_prepare(const struct workspace_request *request, struct tracker *tracker,
                      struct strings *messages, struct error *err);

struct workspace_end {
    int kept; /* the session's lasting directory */
    const char *session;
    enum workspace_cut cut;
    struct tracker *tracker; /* workspace_finish() closes it; NULL after a crash */
};

/* Once the last process is gone, or after a crash: completes the changes, and adds to `messages`
 * the lines that tell the user of them. It does nothing for a session without a workspace, or
 * if workspace_prepare() did not finish, and may be repeated after an interruption. */
int workspace_finish(const struct workspace_end *end, struct strings *messages, struct error *err);

/* The workspace of the session whose lasting directory is `kept`; the caller frees it. -ENOENT if
 * that session has ended and left no changes. */
int workspace_path_of(int kept, char **path, struct error *err);
/* Asks the monitor whether the session has changes that wait for `apply`. It does not scan them, so
 * it is also true for a live session whose writes amount to nothing. */
bool workspace_has_unapplied(int kept);
