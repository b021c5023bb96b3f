/* The options of a session that cordon starts. */
#pragma once

#include "policy/policy.h"
#include "policy/port_map.h"
#include "protocol/session.h"
#include "walls/outcome.h"

struct session_options {
    const struct request *request;
    struct policy *policy; /* `cordon deny` adds to it */
    char *const *argv;
    const char *workspace;        /* a real path, or NULL */
    const char *given;            /* the workspace as the caller wrote it, or NULL */
    char parent[SESSION_ID_SIZE]; /* the session whose changes it starts from, or "" */
    bool links_workspace;         /* as alias_add_usual() */
    const char *name;             /* or NULL */
    const struct strings *labels;
    struct port_map *ports; /* of --listen */
    size_t port_count;
    int events; /* gets a copy of the record, and is taken; or -1 */
    enum engine_choice engine;
    bool quiet;
    /* Only for a long session: the connection to its starter, and a pipe whose hang-up ends the
     * session, or -1. */
    struct background *background;
    int tether;
    bool ask;                                        /* `cordon approve` may offer its denials */
    uint64_t patience;                               /* how long those wait for it, in ns */
    int (*status_of)(const struct outcome *outcome); /* the exit code, for the record */
};

/* Where the command starts: in the workspace, at the caller's directory if that lies in it. NULL
 * without a workspace. */
const char *session_directory(const struct request *request, const char *workspace);
