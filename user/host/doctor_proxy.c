/* What `doctor` says of the host's proxy. */
#include "host/doctor.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "config/config.h"
#include "proxy/connect.h"
#include "proxy/tunnels.h"

#include <fcntl.h>
#include <string.h>

/* No such host can exist (RFC 2606), so the trial reaches the proxy and nothing behind it. */
#define TRIAL_HOST "cordon-doctor.invalid"
/* sudo drops the caller's proxy variables, and this is where a host keeps them. */
#define HOST_VARIABLES "/etc/environment"

enum {
    HOST_VARIABLES_BYTES_MAX = 1 << 20
};

static bool is_set(const char *assignment)
{
    const char *value = assignment + strcspn(assignment, "=");

    return proxy_is_variable(assignment) && value[strspn(value, "=\"' \r")];
}

/* The value may hold a password, so only the name is shown. */
static void report_variable(const char *assignment, const char *place, trial_report report,
                            void *context)
{
    struct error text;

    error_set(&text, 0,
              "%.*s is set%s, but sessions use no proxy; add `proxy: {url: \"http://HOST:PORT\"}` "
              "to config.yaml",
              (int)strcspn(assignment, "="), assignment, place);
    report(context, "proxy", TRIAL_LIMITED, text.text);
}

static void look_for_variable(const struct request *request, trial_report report, void *context)
{
    cleanup(proxy_wipe) struct buffer file = {0};

    for (char *const *next = request->environment; next && *next; next++)
        if (is_set(*next))
            return report_variable(*next, "", report, context);
    file_read(AT_FDCWD, HOST_VARIABLES, HOST_VARIABLES_BYTES_MAX, &file);
    for (char *rest = file.data, *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " \t");
        line += strncmp(line, "export ", strlen("export ")) == 0 ? strlen("export ") : 0;
        if (is_set(line))
            return report_variable(line, " in " HOST_VARIABLES, report, context);
    }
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
