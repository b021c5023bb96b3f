/* The proxy, for the helpers whose HTTP library talks to it for them. */
#pragma once

#include "config/proxy.h"

/* Appends the URL, with its login, of the proxy for a request to `url`; nothing if the request goes
 * directly. `proxy` is from proxy_unpack(). Release `out` with proxy_wipe(). */
void proxy_url_for(const struct proxy *proxy, const char *url, struct buffer *out);
/* For a request through the proxy that failed. `status` is the proxy's reply to CONNECT, and
 * `cause` the errno of a failure to connect; either may be 0. Returns 0 unless the proxy is to
 * blame. */
int proxy_url_blame(const struct proxy *proxy, const char *url, long status, long cause,
                    struct error *err);
