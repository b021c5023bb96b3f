/* The operations on a workspace. Its changes belong to the command's user, who reaches them only
 * through a mount that the monitor lends. A "lent" descriptor below is one on such a mount.
 *
 * For any session of the caller's:
 * OP_OPEN_CHANGES        text: the session -> its changes, lent
 * OP_HAS_UNAPPLIED       text: the session -> 1 if it has unapplied changes
 * OP_OPEN_ENTRY          a uint32_t, open()'s flags; a lent directory; text: a path below it
 *                        -> the entry, even if its owner has taken away the right to read it
 * OP_READ_MARKS          a lent directory; text: a path below it
 *                        -> 1 if the directory there is opaque; text: its redirect, or ""
 * OP_READ_ORIGIN         a lent directory, and the host's; text: a path below the first
 *                        -> the struct stat of the file from which it was copied up
 * OP_SET_MARK            a uint32_t, enum overlay_mark; a lent directory, open for reading
 * OP_LINK_IN             a file; text: the name that it gets in the changes that were opened last
 * OP_LINK_OUT            text: a path in those changes -> that file, in a form that linkat() takes
 *
 * For the session that the monitor holds. A "root" is a uint32_t, an enum root_kind:
 * OP_MAKE_CHANGES        a uint32_t, enum changes_use
 *                        -> the empty directory, lent; 1 if it is on the disk
 * OP_FIND_CHANGES        -> the same directory and result, later. -ENOENT if none was made.
 * OP_END_CHANGES         a uint32_t: 1 makes the CHANGES_FOR_COPY directory the session's changes,
 *                        and 0 removes all of its changes from the disk
 * OP_OPEN_ROOT           struct root_request; text: a real path. A `direct` root is added to the
 *                        layout.
 * OP_MIRROR              a root; a lent directory, open for reading; text: a path in the root.
 *                        Gives the directory the owner, mode and times of the host's at that path.
 * OP_MOUNT_ROOT          struct mount_request; texts: the paths to hide. Adds the overlay to the
 *                        layout.
 *                        -> another mount of the overlay
 * OP_OPEN_HOST           a root. Only for root's sessions.
 *                        -> the host's directory, with its owners as the command sees them
 * OP_HIDE                texts: more paths to hide
 * OP_REFRESH             a root. Its overlay forgets its cached lookups.
 * OP_PAUSE               a uint32_t, 1 to freeze the session and 0 to thaw it. It does not
 *                        wait.
 *                        -> the session's cgroup.events
 * OP_WATCH_WRITES        a uint32_t, whether to watch
 *                        -> if so, a descriptor that is readable once an overlay has been written
 *                        to
 * OP_LIST_WATCHED        a root
 *                        -> a uint64_t, the inode, for each inotify watch that the session has
 *                        there
 * OP_MEASURE             struct measure_request
 *                        -> a uint64_t, the bytes in the overlays' work directories and in the
 *                        removed files that the session holds open
 */
#pragma once

#include <stdint.h>

enum overlay_mark {
    MARK_OPAQUE,      /* the host's directory does not show through */
    MARK_MERGED,      /* an empty origin, so that the overlay expects whiteouts in it */
    MARK_NO_REDIRECT, /* takes the redirect away */
};

enum changes_use {
    CHANGES_FOR_WRITES, /* of a disposable workspace */
    CHANGES_FOR_NOTES,  /* of any other: they end with the session */
    CHANGES_FOR_COPY,   /* on the disk, and unseen until OP_END_CHANGES */
};

struct root_request {
    uint32_t kind;
    uint32_t direct;
};

struct mount_request {
    uint32_t kind;
    uint32_t writable;
    uint32_t masked; /* it may have paths to hide, now or later */
};

/* As struct tree_measure. */
struct measure_request {
    uint64_t limit;
    uint64_t since;
    uint64_t upper; /* whether the upper layers count too */
};
