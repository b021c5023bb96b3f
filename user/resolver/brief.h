/* What cordon-resolver is told as it starts, in the first message on its channel. */
#pragma once

#include "policy/policy.h"
#include "resolver/transport.h"
#include "resolver/view.h"

struct brief {
    /* Of a received one: only `audit`, the network rules, and the brokered hosts and ports. */
    const struct policy *policy;
    /* Of a received one: `site` tells only whether there is a target. */
    const struct view *view;
    struct address broker;
    int listeners[LISTENER_COUNT]; /* all -1 if it is only to look up the policy's exact names */
    int echoes;                    /* as from echoes_open() */
    int backlog;                   /* as from backlog_create(), or -1 */
    bool proxied;                  /* the host has a proxy */
};

int brief_send(int channel, const struct brief *brief, struct error *err);
/* Once in a process. What `out` points to lasts until the process ends. */
int brief_receive(int channel, struct brief *out, struct error *err);
