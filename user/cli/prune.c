#include "cli/verbs.h"

#include "audit/line.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/summary.h"
#include "policy/quantity.h"

#include <getopt.h>
#include <string.h>
#include <sys/stat.h>

/* A session's age counts from its last line or, where that cannot be read, from its directory. */
static bool ended_before(const struct places *places, const char *id, uint64_t cutoff)
{
    cleanup(summary_free) struct summary summary = {0};
    char text[LINE_TIME_SIZE];
    struct stat status;
    struct error err;

    summary_read(places, id, &summary, &err);
    if (summary.live)
        return false;
    const char *time = line_text(summary.last, "time");
    if (*time)
        return strcmp(time, line_format_time(cutoff, text)) <= 0;

    cleanup_close int kept = store_open_kept(places, id, &err);
    return kept >= 0 && fstat(kept, &status) == 0 &&
           status.st_mtime <= (time_t)(cutoff / NS_PER_SECOND);
}

static int prune(const struct places *places, uint64_t age)
{
    cleanup(strings_free) struct strings ids = {0};
    const uint64_t now = clock_wall();
    int code = EXIT_OK;
    struct error err;

    if (store_list(places, true, &ids, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    for (size_t i = 0; age < now && i < ids.count; i++) {
        if (!ended_before(places, ids.items[i], now - age))
            continue;
        const int rc = summary_remove(places, ids.items[i], &err);
        if (rc < 0 && rc != -ENOENT)
            code = cli_fail(&err, EXIT_USAGE);
    }
    return code;
}

static int run_prune(const struct request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"older-than", required_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    const char *older_than = NULL;
    struct error err;
    uint64_t age;

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option != 'o')
            return cli_other_option(&verb_prune, option, argv);
        older_than = optarg;
    }
    if (optind < argc)
        return cli_usage(&verb_prune, "unexpected argument \"%s\"", argv[optind]);
    if (!older_than)
        return cli_usage(&verb_prune, "give an age, as in --older-than 7d");
    if (quantity_parse_duration(older_than, &age, &err) < 0)
        return cli_usage(&verb_prune, "--older-than: %s", err.text);
    if (cli_need_root(request, &verb_prune, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    return prune(&request->places, age);
}

const struct verb verb_prune = {
    .name = "prune",
    .summary = "remove the sessions that ended long ago",
    .help = "usage: cordon prune --older-than DURATION\n\n"
            "Removes the record and the unapplied changes of every session that ended at least\n"
            "that long ago, and prints each id. A DURATION of 0 takes every ended session.\n\n"
            "example: sudo cordon prune --older-than 7d\n",
    .run = run_prune,
};
