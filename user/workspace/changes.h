/* What a session changed in one root, and how that is stored. The directory `changes` in the
 * session's lasting directory has, under each root's name:
 *
 *   NAME.index    JSON lines: a header, then one change a line, in beneath_compare()'s order
 *   NAME.pack     the contents (content.h)
 *   NAME.applied  '1' or '0' for each change, once `apply` has run
 *
 * No name that a session chose becomes a name in that directory. */
#pragma once

#include "workspace/content.h"
#include "workspace/root.h"

#define CHANGES_DIRECTORY "changes"
/* Where `apply` gathers files, at the top of a root. No change has this name. */
#define CHANGES_STAGE ".cordon-apply"

enum version_kind {
    VERSION_ABSENT,
    VERSION_FILE,
    VERSION_LINK,
    VERSION_DIRECTORY,
    VERSION_SPECIAL, /* a FIFO, socket or device; only ever before a change */
};

struct version {
    enum version_kind kind;
    uint16_t mode; /* 0777 at most */
    bool packed;   /* else the content is the host's, for as long as its ctime stays */
    uint64_t at;   /* in the pack; shared by hard links */
    uint64_t size;
    uint64_t time; /* the ctime on the host; for a file that the session wrote, its mtime */
};

struct change {
    char *path;
    char *source; /* where the host has a file that moved with its directory, or NULL */
    struct version before;
    struct version after;
    uint16_t held; /* the length of the start of `path` that must be named, or 0 */
    bool stale;    /* the host changed it while the session ran */
    bool applied;
};

struct changes {
    enum root_kind kind;
    char *root; /* NULL if nothing is stored for this kind */
    struct change *items;
    size_t count;
    uint64_t special; /* FIFOs and sockets, which are not kept */
    uint64_t lost;    /* paths that were past a limit, or unreadable */
    int pack;
};

/* All that a session changed. */
struct change_set {
    int directory;
    struct changes roots[ROOT_COUNT];
};

#define CHANGE_SET_NONE                                                                            \
    {                                                                                              \
        .directory = -1, .roots = {                                                                \
            {.kind = ROOT_WORKSPACE, .pack = -1},                                                  \
            {.kind = ROOT_REPOSITORY, .pack = -1}                                                  \
        }                                                                                          \
    }

/* -ENOENT if the session left no changes. Writers wait for each other; a reader needs no lock,
 * since a pack only grows and the other files are replaced whole. */
int changes_open(int kept, bool writing, struct change_set *set, struct error *err);
void changes_close(struct change_set *set);
/* Opens the pack for reading and appending, and makes it if need be. */
int changes_open_pack(int directory, struct changes *changes);
/* Each replaces its file at once and durably. */
int changes_write_index(int directory, const struct changes *changes);
int changes_write_applied(int directory, const struct changes *changes);

struct version version_of(const struct stat *status);
bool version_has_content(const struct version *version);
/* Opens one of a change's two versions, in the pack or else beneath `root`. */
int changes_open_content(const struct changes *changes, const struct change *change,
                         const struct version *version, int root, struct content *out);
/* The index of the first change that does not come before `path`. */
size_t changes_seek(const struct changes *changes, const char *path);
/* The change at the first `size` bytes of `path`, or NULL. */
struct change *changes_find(const struct changes *changes, const char *path, size_t size);
struct change *changes_parent(const struct changes *changes, const struct change *change);
/* The length of `path` up to the end of its first ".git", or 0. */
size_t changes_git_prefix(const char *path);
