#include "cli/amend.h"

#include "audit/lookup.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "policy/quantity.h"
#include "store/store.h"
#include "walls/control_client.h"
#include "walls/grant.h"

#include <getopt.h>
#include <string.h>

struct amendment {
    const struct request *request;
    char id[SESSION_ID_SIZE];
    uint64_t duration;
};

static int read_duration(const char *text, uint64_t *duration, struct error *err)
{
    const int rc = quantity_parse_duration(text, duration, err);

    if (rc < 0)
        return error_wrap(err, rc, "--for");
    if (*duration == 0 || *duration > NS_PER_SECOND * 86400 * GRANT_DAYS_MAX)
        return error_set(err, EINVAL, "--for: give more than 0, and at most %d days",
                         GRANT_DAYS_MAX);
    return 0;
}

static int order(const struct amendment *amendment, enum grant_kind kind, const char *text,
                 struct error *err)
{
    struct grant_order wanted = {.kind = kind, .duration = amendment->duration};

    if (strlen(text) >= sizeof(wanted.text))
        return error_set(err, EINVAL, "\"%.40s...\" is longer than %zu bytes", text,
                         sizeof(wanted.text) - 1);
    snprintf(wanted.text, sizeof(wanted.text), "%s", text);

    const int rc = control_grant(amendment->request, amendment->id, &wanted, err);
    if (rc == GRANT_LISTENING)
        puts(err->text);
    else if (rc > 0)
        cli_say("%s", err->text);
    return rc < 0 ? rc : 0;
}

int amend_run(const struct verb *verb, bool deny, const struct request *request, int argc,
              char **argv)
{
    static const struct option options[] = {
        {"exec", required_argument, NULL, 'x'}, {"listen", required_argument, NULL, 'l'},
        {"net", required_argument, NULL, 'n'},  {"for", required_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},       {0}};
    cleanup(strings_free) struct strings destinations = {0};
    cleanup(strings_free) struct strings programs = {0};
    cleanup(strings_free) struct strings ports = {0};
    struct amendment amendment = {.request = request};
    const char *duration = NULL;
    struct error err;

    for (int option;
         (option = getopt_long(argc, argv, ":h", deny ? options + 2 : options, NULL)) != -1;) {
        if (option == 'f' && duration)
            return cli_usage(verb, "give --for once; it holds for every rule");
        if (option == 'f')
            duration = optarg;
        else if (option != 'n' && option != 'x' && option != 'l')
            return cli_other_option(verb, option, argv);
        else if (strings_add(option == 'n'   ? &destinations
                             : option == 'x' ? &programs
                                             : &ports,
                             optarg) < 0)
            return cli_usage(verb, "out of memory");
    }
    if (argc - optind != 1 || destinations.count + programs.count + ports.count == 0)
        return cli_usage(verb, "give one session, and --net%s", deny ? "" : ", --exec or --listen");

    int rc = duration ? read_duration(duration, &amendment.duration, &err) : 0;
    rc = rc ?: cli_need_root(request, verb, &err);
    rc = rc ?: lookup_session(&request->places, argv[optind], amendment.id, &err);
    for (size_t i = 0; rc == 0 && i < destinations.count; i++)
        rc =
            order(&amendment, deny ? GRANT_DENY_NET : GRANT_ALLOW_NET, destinations.items[i], &err);
    for (size_t i = 0; rc == 0 && i < programs.count; i++)
        rc = order(&amendment, GRANT_ALLOW_EXEC, programs.items[i], &err);
    for (size_t i = 0; rc == 0 && i < ports.count; i++)
        rc = order(&amendment, GRANT_ALLOW_LISTEN, ports.items[i], &err);
    return rc < 0 ? cli_fail(&err, EXIT_USAGE) : EXIT_OK;
}
