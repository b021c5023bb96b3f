#include "cli/verbs.h"

#include "attach/target.h"
#include "audit/line.h"
#include "audit/lookup.h"
#include "audit/summary.h"
#include "base/cleanup.h"
#include "container/rewall.h"

#include <getopt.h>

/* Finds the attachment that began the session, be it the first session or a later one. */
static bool find_attachment(const struct places *places, const char *session,
                            char id[SESSION_ID_SIZE])
{
    cleanup(summary_free) struct summary summary = {0};
    struct error ignored;

    summary_read(places, session, &summary, &ignored);

    const char *first = line_text(summary.start, "restart_of");
    snprintf(id, SESSION_ID_SIZE, "%s", *first ? first : session);
    return attached_exists(places, id);
}

static int detach(const struct request *request, const char *text, struct error *err)
{
    const struct places *places = &request->places;
    char session[SESSION_ID_SIZE];
    char attachment[SESSION_ID_SIZE];
    struct error unattached;
    const int rc = lookup_session(places, text, session, err);

    if (rc == 0 && find_attachment(places, session, attachment))
        return rewall_end(request, attachment, err);
    if (rc == 0 && store_state(places, session).lingers)
        return target_detach(request, session, err);
    if (rc < 0 && rc != -ENOENT)
        return rc;

    /* An attachment lasts longer than the records of its sessions may. */
    const int found = rewall_find(places, text, attachment, &unattached);
    if (found == -ENOENT)
        return rc ?: target_detach(request, session, err);
    *err = unattached;
    return found ?: rewall_end(request, attachment, err);
}

static int run(const struct request *request, int argc, char **argv)
{
    const int code = cli_plain_options(&verb_detach, argc, argv, NULL);
    struct error err;

    if (code >= 0)
        return code;
    if (argc - optind != 1)
        return cli_usage(&verb_detach, "give one session");

    const int rc =
        cli_need_root(request, &verb_detach, &err) ?: detach(request, argv[optind], &err);
    return rc < 0 ? cli_fail(&err, EXIT_USAGE) : EXIT_OK;
}

const struct verb verb_detach = {
    .name = "detach",
    .summary = "take the walls off a container or service",
    .help = "usage: cordon detach SESSION\n\n"
            "Takes the walls and the credentials away from what `cordon attach` or\n"
            "`cordon runtime` walled, and ends the session. The target runs on, and is\n"
            "not walled again when it restarts. SESSION may be a container's name.\n\n"
            "example: sudo cordon detach 3f9c\n",
    .run = run,
};
