/* Whether a request may go on, and with which key. It sees only what the HTTP library parsed, and
 * the request to the host is built from the same parts, so the two cannot disagree. */
#pragma once

#include "broker/message.h"
#include "broker/path.h"
#include "broker/plan.h"
#include "broker/wire.h"

struct finding {
    enum refusal refusal;
    const char *why;
    int32_t route;   /* or MESSAGE_NONE; for a refusal, the closest match */
    int32_t request; /* likewise */
    bool masked;     /* the host is sent keys, so its responses are searched for them */
    bool websocket;
    bool last; /* the connection to the host must carry no other request after it */
    char target[PATH_TARGET_SIZE]; /* to send */
};

void check_request(const struct plan *plan, const struct head *head, struct finding *out);

/* Starts zeroed. */
struct body_scan {
    bool begun;
    bool json;
    size_t matched;
};

/* Takes the next piece of a GET's body. Returns whether a server that ignores the body could read a
 * request in it. A front proxy may keep its own connection to such a server, whatever `last` says.
 */
bool check_finds_request(struct body_scan *scan, const char *data, size_t size);
