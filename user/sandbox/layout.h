/* What a session sees of the host: a list of mounts that belong to no namespace yet. The
 * monitor makes it, since it sees the host and can take on the caller's rights. */
#pragma once

#include "plan/resolve.h"
#include "protocol/place.h"

enum layout_flag {
    LAYOUT_WRITABLE = 1 << 0,
    LAYOUT_THROUGH = 1 << 1,   /* writes reach the host */
    LAYOUT_LIBRARIES = 1 << 2, /* programs may map code from it */
    LAYOUT_NOEXEC = 1 << 3,    /* on the host already, which no rule overrides */
    LAYOUT_KEPT = 1 << 4,      /* a kept home, or a path of one */
};

struct layout_entry {
    enum layout_kind kind;
    unsigned flags;
    char *path;
    char *text;
    int fd;
};

struct layout {
    struct layout_entry *entries;
    size_t count;
};

/* Takes `fd`, even when it fails. */
int layout_add(struct layout *layout, enum layout_kind kind, const char *path, const char *text,
               int fd, unsigned flags, struct error *err);
/* The system's programs and libraries, the harmless parts of /etc, and empty places to write.
 * `split` gives the library directories mounts of their own. */
int layout_add_system(struct layout *layout, const char *home, bool split, struct error *err);
/* Adds the resolution's exposures, each opened with the caller's rights. `uid` and `gid` are the
 * command's. After a failure, `*failed` is the index of the exposure that failed. */
int layout_add_exposures(struct layout *layout, const struct resolution *resolution,
                         const struct caller *caller, uid_t uid, gid_t gid, bool split,
                         size_t *failed, struct error *err);
/* Puts parents first. Of two entries for one path, the later stays later and so on top. */
void layout_sort(struct layout *layout);
/* The writable mount that `path` lies on, by its path; NULL if the session cannot write there. The
 * layout must be sorted. */
const char *layout_find_writable(const struct layout *layout, const char *path);
/* Whether any entry has one of `flags`. */
bool layout_has(const struct layout *layout, unsigned flags);
void layout_free(struct layout *layout);
