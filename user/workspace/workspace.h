/* The workspace: the mounts that show it to a session, and what the session changed in it. */
#pragma once

#include "policy/policy.h"

struct workspace_request {
    const struct request *request;
    const struct policy *policy; /* the mode, `hide`, and the files that it was read from */
    const char *path;            /* a real path */
    uid_t uid;                   /* of the command; where it is not the caller's, the */
    gid_t gid;                   /* workspace's owner is mapped to it */
    /* A directory of root's on the session's size-limited tmpfs, which is mounted on the host and
     * outlasts a crash. Layers and notes for workspace_finish() go here. */
    int scratch;
    int resume; /* the lasting directory of the session to start from, or -1 */
};

enum workspace_mount_kind {
    WORKSPACE_MOUNT_TREE,    /* attach `fd` at `path` */
    WORKSPACE_MOUNT_PIN,     /* mount `path` on itself, so that it cannot be renamed or removed */
    WORKSPACE_MOUNT_PROTECT, /* the same, read-only */
    WORKSPACE_MOUNT_HIDE,    /* cover `path` with something empty and unreadable */
};

struct workspace_mount {
    enum workspace_mount_kind kind;
    char *path;    /* absolute, free of links */
    int fd;        /* a tree's mount, attached nowhere yet; else -1 */
    bool writable; /* of a tree */
    bool through;  /* writes to this tree reach the host */
};

struct workspace {
    struct workspace_mount *mounts; /* parents before what lies in them */
    size_t mount_count;
};

/* Runs as root in the supervisor, and changes nothing in the workspace. */
int workspace_prepare(const struct workspace_request *request, struct workspace *out,
                      struct error *err);
void workspace_free(struct workspace *workspace);

/* Once the last process is gone, or after a crash: stores the changes in the session's lasting
 * directory `kept`, and adds to `messages` the lines that tell the user of them. It works from
 * `scratch` alone, does nothing if workspace_prepare() did not finish there, and may be repeated
 * after an interruption. */
int workspace_finish(int scratch, int kept, const char *session, struct strings *messages,
                     struct error *err);

/* The workspace of the session whose lasting directory is `kept`; the caller frees it. -ENOENT if
 * that session left no changes. */
int workspace_path_of(int kept, char **path, struct error *err);
