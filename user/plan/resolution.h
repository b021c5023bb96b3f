/* What a policy's rules resolve to on this host, and what a session then sees. */
#pragma once

#include "policy/policy.h"

struct program {
    char *path;  /* absolute and free of links; the same in the session */
    char *alias; /* where it was found, before links were followed */
    bool directory;
    bool deny;
    const struct entry *rule; /* also for the interpreter that a declared script brings */
    bool writable;            /* a session may have chosen the file, or written it */
    bool scratch; /* the session's own /tmp, /var/tmp, /dev/shm or home, and not the host's */
    /* Set by the monitor for a directory that the session can remove and make again: the length of
     * the start of `path` that names the writable mount on which it lies. Else 0. */
    size_t top;
};

enum exposure_kind {
    EXPOSURE_READ,
    EXPOSURE_WRITE,
    EXPOSURE_TOOL,   /* a declared program, or its installation, outside the system's directories */
    EXPOSURE_SOCKET, /* a unix: rule */
    EXPOSURE_LINK,   /* a symbolic link to make, on the way to any of the others */
};

/* Something of the host that the session sees. */
struct exposure {
    enum exposure_kind kind;
    char *path;   /* in the session: absolute, no "." or ".." */
    char *source; /* on the host, free of links; for a link, what it holds */
    struct origin origin;
};

/* A file that the session has in place of the host's, or that the host does not have. */
struct substitute {
    char *path;
    char *text; /* NULL covers a directory */
};

struct resolution {
    struct program *programs;
    size_t program_count;
    struct exposure *exposures; /* parents first; no link lies below another exposure */
    size_t exposure_count;
    struct substitute *substitutes;
    size_t substitute_count;
    struct strings variables; /* NAME=VALUE, by which programs find the toolchains */
    char *search_path;        /* the session's PATH */
    char *home;               /* where the session's home is mounted, which $HOME leads to */
    struct strings kept; /* the paths of files.home below that; a directory's ends in a slash */
};

/* Both texts are copied. Fails only with -ENOMEM. */
int resolve_add_substitute(struct resolution *resolution, const char *path, const char *text);
/* Whether `path` lies in the directories that every session sees. */
bool resolve_is_system(const char *path);
/* Whether a session sees the host's `path`, which is free of links. */
bool resolve_is_visible(const struct resolution *resolution, const char *workspace,
                        const char *path);
/* Whether the rules let the system's programs at large start. */
bool resolve_runs_system(const struct policy *policy, const struct resolution *resolution);
#define RESOLVE_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
/* Whether they declare a single program with one of these names. `names` may be NULL. */
bool resolve_runs_one_of(const struct resolution *resolution, const char *const *names);
/* Reads a regular file of at most `limit` bytes with the current rights, to copy it into a session.
 * -EPERM if a link on the way lies where a session can write. */
int resolve_read_setting(const struct resolution *resolution, const char *workspace,
                         const char *path, size_t limit, struct buffer *out);
/* The first allow or deny rule for the socket at `path`, or NULL. Links are followed with the
 * current rights. A deny covers what lies below it too. */
const struct net_rule *resolve_find_socket_rule(const struct policy *policy, const char *path,
                                                bool deny);
