#include "proxy/url.h"

#include "base/cleanup.h"
#include "proxy/connect.h"

static bool serves(const struct proxy *proxy, const char *url)
{
    cleanup(destination_free) struct destination to = {0};
    char number[INET6_ADDRSTRLEN];
    struct error ignored;

    if (!proxy->host || destination_parse(url, DESTINATION_TO_ASK, &to, &ignored) < 0 ||
        to.kind == DESTINATION_LOCALHOST)
        return false;
    return proxy_serves(proxy, to.name ?: address_format(&to.network, number));
}

static void add_encoded(struct buffer *out, const char *text, const char *after)
{
    for (; *text; text++)
        buffer_printf(out, "%%%02X", (unsigned char)*text);
    buffer_puts(out, after);
}

void proxy_url_for(const struct proxy *proxy, const char *url, struct buffer *out)
{
    if (!serves(proxy, url))
        return;
    buffer_puts(out, "http://");
    if (proxy->user) {
        add_encoded(out, proxy->user, ":");
        add_encoded(out, proxy->password, "@");
    }
    proxy_add_endpoint(out, proxy->host, proxy->port);
}

int proxy_url_blame(const struct proxy *proxy, const char *url, long status, long cause,
                    struct error *err)
{
    if (!serves(proxy, url) || status / 100 == 2 || (!status && !cause))
        return 0;
    return proxy_explain(proxy,
                         status ? (struct proxy_failure){PROXY_REFUSED, (uint32_t)status}
                                : (struct proxy_failure){PROXY_UNREACHABLE, (uint32_t)cause},
                         err);
}
