#include "broker/program/upstream.h"

#include "base/clock.h"
#include "broker/program/dial.h"

#include <string.h>

enum {
    KEEP_SECONDS = 100 /* after that, a router on the way may have forgotten the connection */
};

/* A host that has sent anything unasked, or has closed, gets a new connection. */
static bool can_serve(struct upstream *upstream, const struct route *route)
{
    return upstream->tls && upstream->route->port == route->port &&
           strcmp(upstream->route->host, route->host) == 0 &&
           clock_boot() - upstream->idle_since < KEEP_SECONDS * NS_PER_SECOND &&
           !tls_fill(upstream->tls) && !upstream->tls->ended && !upstream->tls->broken;
}

struct message_ruling upstream_open(struct upstream *upstream, const struct tls_setup *setup,
                                    struct link *link, struct message_report *report)
{
    const struct route *route = &link->plan->routes[report->route];
    struct message_ruling ruling;
    struct error err;

    if (!can_serve(upstream, route)) {
        upstream_close(upstream);

        const int fd = dial(link, report, &ruling);
        if (fd < 0)
            return ruling;
        if (tls_open(setup, fd, route->host, &upstream->tls, &err) < 0)
            return link_refusal(REFUSAL_UPSTREAM, err.text);
        upstream->route = route;
        upstream->address = report->address;
    }
    /* On a kept connection too, so that a rule added since it was made holds. */
    report->address = upstream->address;
    return link_ask(link, MESSAGE_SENDING, report);
}

void upstream_keep(struct upstream *upstream)
{
    upstream->idle_since = clock_boot();
}

void upstream_close(struct upstream *upstream)
{
    tls_freep(&upstream->tls);
    *upstream = (struct upstream){0};
}
