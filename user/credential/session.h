/* What a session's credentials are issued for, and whom they report to. */
#pragma once

#include "policy/policy.h"

enum {
    CREDENTIAL_VALUE_MAX = 65536
};

struct credential_report {
    const char *name;
    const char *action;  /* issue, renew, read, expire, revoke, skip or fail */
    uint64_t expires;    /* on clock_wall(), or 0 */
    const char *message; /* why it was skipped, or what failed */
    bool tell;           /* the caller should see the message */
    /* of a read */
    bool refused;
    bool expired;
    uint32_t pid;
    const char *program;
};

/* A hook that fails ends the session. */
struct credential_hooks {
    void *context;
    int (*report)(void *context, const struct credential_report *report, struct error *err);
    /* For a credential with `broker`, whose real value never reaches the session's files. It is
     * called at each issue and renewal, the first time before credentials_issue() returns. `fd` is
     * a file in memory, open at its start, that holds the bare value (at most
     * CREDENTIAL_VALUE_MAX bytes, no control character). It is lent for the call: pass it on, do
     * not read it. It is emptied when the value expires. At expiry with no successor, and for an
     * optional credential that is missing, `fd` is -1. It is not called at the session's end. */
    int (*deliver)(void *context, uint32_t index, int fd, struct error *err);
    /* What the session's file of a brokered credential holds instead, in the credential's format.
     * The text must stay the same, and valid, for the session's life. */
    const char *(*stand_in)(void *context, uint32_t index);
};

struct config;

struct credential_session {
    const struct request *request;
    /* The settings for the first issue, or NULL. A renewal reads config.yaml as it is by then. */
    const struct config *config;
    const struct policy *policy;
    const char *id;
    const struct strings *labels; /* KEY=VALUE; or NULL */
    int live;                     /* the supervisor's own live directory */
    uid_t uid;                    /* who owns a container's files */
    gid_t gid;
    uint64_t deadline; /* limits.time on clock_boot(), or 0 */
};
