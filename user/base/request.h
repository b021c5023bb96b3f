/* Who asked, and from where. cli/ fills a request; nothing below it reads the identity,
 * environment, directory or stdio of the process. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

/* Ids that no distribution hands out (systemd leaves 65520 to 65533 unassigned). */
enum reserved_id {
    RESERVED_ID_COMMAND = 65520, /* the command, when root is the caller */
    RESERVED_ID_HELPER = 65521,  /* the resolver and the broker */
    RESERVED_ID_REVIEW = 65522,  /* a review's probes */
    RESERVED_ID_ISSUER = 65523,  /* cordon-issuer */
    RESERVED_ID_SINK = 65524,    /* cordon-sink */
    /* The callers of a review's own service, which serves none of the ids above. */
    RESERVED_ID_FIRST_CALLER = 65525,
    RESERVED_ID_SECOND_CALLER = 65526,
    RESERVED_ID_STARTING = 65527, /* a helper's effective gid, until its program has begun */
    RESERVED_ID_READER = 65528,   /* what reads records or tool calls for root */
};

/* The range of supervisors' ids. Each user has one of its own. No distribution hands these out. */
enum {
    SUPERVISOR_ID_FIRST = 0x7f000000,
    SUPERVISOR_ID_COUNT = 0xfe0000,
};

/* The user whom cordon acts for: under sudo, the one who ran sudo; through the service, the one
 * whom the kernel reports for the connection. */
struct caller {
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t group_count;
    char *name;
    char *home;
};

/* Where cordon keeps things; all absolute. */
struct places {
    char *run;       /* live state */
    char *lib;       /* records, changes, keys */
    char *etc;       /* installed policies, under policies/ */
    char *presets;   /* the policies that come with cordon */
    uid_t tenant;    /* the user whose sessions alone are to be seen, or 0 to see everyone's */
    const char *own; /* a session that is to be seen whoever the tenant is, or NULL */
    uid_t sudoer;    /* the user of sudo, whose sessions root may call by their bare names */
};

/* The process that asked through the service. Unlike a user of sudo, it is not trusted. */
struct remote {
    pid_t pid;
    int pidfd;
    int line; /* the connection to it; like the pidfd, -1 in a process that outlives the call */
    int root; /* its root directory */
};

struct request {
    struct caller caller;
    struct places places;
    char *const *environment;
    char *directory;
    mode_t umask;
    int stdio[3];
    bool stays_root; /* the verb needs root after its session, so the supervisor keeps it */
    const struct remote *remote; /* NULL unless the request came through the service */
};

/* The value, which points into the request's environment, or NULL. */
const char *request_getenv(const struct request *request, const char *name);

/* Fills in the name and the home of a caller whose uid and gid are known, and its groups if
 * `groups`. `home`, unless it is NULL or relative, is taken in place of the user database's. */
int caller_look_up(struct caller *caller, const char *home, bool groups, struct error *err);
/* Fills in all of `out` from the user database. Call caller_free() after a failure too. */
int caller_find(uid_t uid, struct caller *out, struct error *err);
void caller_free(struct caller *caller);

/* Between these two calls the process has the caller's rights to files, and no capability. They do
 * nothing unless it is a supervisor, or root acting for another user. They do not nest. */
int caller_enter(const struct caller *caller, struct error *err);
void caller_leave(const struct caller *caller);
/* Has a supervisor use files as its caller until the matching caller_unpin(), whatever calls of
 * caller_leave() come between. These nest, and do nothing in any other process. For one scope,
 * write `cleanup(caller_unpin) const bool pinned = caller_pin();`. */
bool caller_pin(void);
void caller_unpin(const bool *pinned);

/* Takes the caller's ids and groups for good. Returns 0 or a negative errno. */
int caller_become(const struct caller *caller);

/* Gives up root for good, and becomes a supervisor. Its real and saved ids are `id`, so the caller
 * can neither signal nor trace it. Its effective ids and its groups are the caller's. Outside
 * caller_enter() it uses files as `id`, which owns the session's record. */
int caller_supervise(const struct caller *caller, uid_t id, struct error *err);
/* Call it after caller_supervise(), and again after any exec. It restores the saved ids, and keeps
 * a later exec from gaining rights. Before Linux 6.17, an exec after this call would also reset the
 * effective ids. */
int caller_settle_supervisor(struct error *err);
/* Whether this process is a supervisor, or a child that still has its ids. */
bool caller_is_supervised(void);

/* file_open() with the caller's rights, or with the process's own if `caller` is NULL. */
int caller_open(const struct caller *caller, int dirfd, const char *path, int flags,
                uint64_t resolve);

/* open() with the caller's rights; a relative path starts at the request's directory. Returns
 * the descriptor. */
int request_open(const struct request *request, const char *path, int flags, mode_t mode,
                 struct error *err);
