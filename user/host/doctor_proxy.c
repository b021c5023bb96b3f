/* What `doctor` says of the host's proxy. */
#include "host/doctor.h"

#include "base/cleanup.h"
#include "config/config.h"
#include "proxy/connect.h"
#include "proxy/tunnels.h"

#include <string.h>

/* No such host can exist (RFC 2606), so the trial reaches the proxy and nothing behind it. */
#define TRIAL_HOST "cordon-doctor.invalid"

static void look_for_variable(const struct request *request, trial_report report, void *context)
{
    cleanup(strings_free) struct strings variables = {0};
    struct error text;

    if (proxy_find_variables(request->environment, &variables) < 0 || variables.count == 0)
        return;
    error_set(&text, 0,
              "%.*s is set, but sessions use no proxy; add `proxy: {url: \"http://HOST:PORT\"}` "
              "to config.yaml",
              (int)strcspn(variables.items[0], "="), variables.items[0]);
    report(context, "proxy", TRIAL_LIMITED, text.text);
}

static int try_proxy(const struct proxy *proxy, struct error *text)
{
    struct proxy_failure failure = {0};
    const int rc = tunnels_try(proxy, TRIAL_HOST, PORT_HTTPS, &failure, text);

    if (rc < 0)
        return rc;
    /* It is right to refuse that host, for any reason but the login. */
    if (rc > 0 &&
        (proxy_explain(proxy, failure, text) == -EACCES || failure.stage != PROXY_REFUSED))
        return -EIO;
    error_set(text, 0, "%s port %u answers%s", proxy->host, proxy->port,
              proxy->user ? ", and does not refuse the login" : "");
    return 0;
}

bool doctor_try_proxy(const struct request *request, trial_report report, void *context)
{
    cleanup(config_free) struct config config = {0};
    struct error text;

    /* The line on sinks tells of a file that cannot be read. */
    if (config_load(&request->places, &config, &text) < 0)
        return false;
    if (!config.proxy.host) {
        look_for_variable(request, report, context);
        return false;
    }

    const bool failed = try_proxy(&config.proxy, &text) < 0;
    report(context, "proxy", failed ? TRIAL_FAILS : TRIAL_WORKS, text.text);
    return failed;
}
