/* A policy as it applies on this host: programs found, links followed, paths made absolute. All
 * of it is looked up with the caller's rights. It is a plan, not a wall: the sandbox opens each
 * path again, with those rights, when it builds the session. */
#pragma once

#include "policy/policy.h"

struct program {
    char *path;  /* absolute and free of links; the same in the session */
    char *alias; /* where it was found, before links were followed */
    bool directory;
    bool deny;
    const struct entry *rule; /* also for the interpreter that a declared script brings */
};

enum exposure_kind {
    EXPOSURE_READ,
    EXPOSURE_WRITE,
    EXPOSURE_TOOL,   /* a declared program, or its installation, outside the system's directories */
    EXPOSURE_SOCKET, /* a unix: rule */
    EXPOSURE_LINK,   /* a symbolic link to make, on the way to a tool */
};

/* Something of the host that the session sees. */
struct exposure {
    enum exposure_kind kind;
    char *path;   /* in the session: absolute, no "." or ".." */
    char *source; /* on the host, free of links; for a link, what it holds */
    struct origin origin;
};

struct resolution {
    struct program *programs;
    size_t program_count;
    struct exposure *exposures;
    size_t exposure_count;
    char *search_path; /* the session's PATH */
};

/* `workspace` is a real path, or NULL; without one, $WORKSPACE rules declare nothing. */
int resolve_policy(const struct policy *policy, const struct request *request,
                   const char *workspace, struct resolution *out, struct error *err);
void resolution_free(struct resolution *resolution);

/* Finds a program as an exec rule would. `*found` is absolute, its links not followed, and the
 * caller frees it. -ENOENT when there is none. */
int resolve_command(const struct request *request, const char *name, char **found,
                    struct error *err);
