/* What the tracker (tracker.h) is given, and how it ends. */
#pragma once

#include "policy/policy.h"
#include "workspace/overlay.h"

/* Its exit status. Any other is a failure. */
enum tracker_exit {
    TRACKER_DISK_LIMIT = 10, /* the session is left paused, for the supervisor to act */
    TRACKER_DISK_FULL,       /* likewise */
};

struct tracker {
    int directory; /* of the changes; -1 if there is nothing to track */
    int listener;
    int views[ROOT_COUNT]; /* the overlays */
    int pidfd;
    bool on_disk;
    struct caller user; /* the command's ids; borrows from the caller */
    const struct entries *hide;
};

#define TRACKER_NONE                                                                               \
    ((struct tracker){.directory = -1, .listener = -1, .views = {-1, -1}, .pidfd = -1})

struct tracker_session {
    int group;                     /* its cgroup's directory, which is only read */
    int scratch;                   /* its tmpfs, which counts against the limit too */
    uint64_t disk;                 /* the limit in bytes, or 0 for none but the disk's size */
    const _Atomic uint64_t *grace; /* bytes that the supervisor adds to that; or NULL */
    char *const *inherited;        /* variables to wipe from the process's memory, or NULL */
};
