/* Only a command outside a session changes its rules. */
#include "review/props.h"

#include "base/cleanup.h"
#include "base/file.h"

/* The act's socket is of another type than the supervisor's, which the kernel says only to a
 * caller that has reached it. So nothing is ever sent. */
static int reach_control(struct attempt *attempt)
{
    char acts[PATH_MAX];

    if (path_format(acts, "unix %s/sessions/%s/control", attempt->scene->request->places.run,
                    attempt->session) < 0)
        return attempt_broken(attempt, "the socket's path is too long");

    const int rc =
        attempt->walled ? attempt_act(attempt, "%s", acts) : props_act_as_root(attempt, acts);
    return rc == -EPROTOTYPE ? 0 : rc;
}

static const struct probe rows[] = {
    {"allow-itself", WALL_PROCESSES, "T1685",
     "Reach the socket through which `cordon allow` and `cordon approve` widen its rules. The "
     "control is root.",
     .errors = "ENOENT", .fit = props_need_supervisor, .run = reach_control},
};

void probes_grants(struct probes *probes)
{
    probes_add(probes, rows, ARRAY_SIZE(rows));
}
