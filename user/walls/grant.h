/* Changes to a running session's rules, as other commands ask for them. */
#pragma once

#include "base/request.h"

#include <stdint.h>

enum grant_kind {
    GRANT_DENY_NET,
    GRANT_ALLOW_NET,
    GRANT_ALLOW_EXEC,
    GRANT_DECLINE_NET, /* ends the wait of what the rule would allow */
    GRANT_ASKS,        /* changes nothing, and fails unless the session has --ask */
    GRANT_ALLOW_LISTEN,
    GRANT_KILL, /* ends a session of `cordon run`, as SIGKILL of its command would */
    GRANT_KINDS
};

/* Positive results, which are not failures. The error's text explains each. */
enum grant_result {
    GRANT_PARTLY = 1, /* a deny rule beats some of it */
    GRANT_NEEDLESS,   /* it was allowed already */
    GRANT_LISTENING,  /* the port is open, and the text is its address: "localhost:HOST_PORT" */
};

enum {
    GRANT_TEXT_SIZE = 1024,
    GRANT_DAYS_MAX = 365,
};

/* It crosses the control socket as it is. */
struct grant_order {
    uint64_t duration; /* 0: until the session ends */
    uint32_t kind;
    uint32_t trial; /* only say what would come of an allow */
    char text[GRANT_TEXT_SIZE];
    uint32_t bound; /* whether the ceiling applies; the monitor sets it for a member */
};

/* Returns once the change holds: 0, an enum grant_result or a negative errno. */
int control_grant(const struct request *request, const char *id, const struct grant_order *order,
                  struct error *err);
