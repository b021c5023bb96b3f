#include "cli/verbs.h"

#include "audit/lookup.h"
#include "base/cleanup.h"
#include "cli/changes.h"
#include "protocol/leave_root.h"
#include "top/overview.h"
#include "workspace/recap.h"

#include <getopt.h>
#include <sys/ioctl.h>
#include <sys/param.h>

enum {
    WIDTH_MIN = 60,
    WIDTH_DEFAULT = 100,
    PATHS_MAX = 100, /* more than fit */
};

static size_t find_width(void)
{
    struct winsize window;

    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) < 0 || window.ws_col == 0
               ? WIDTH_DEFAULT
               : MAX(window.ws_col, WIDTH_MIN);
}

struct subject {
    const struct places *places;
    const char *id;
};

static int sum_up(const void *context, struct buffer *out, struct error *err)
{
    const struct subject *subject = context;

    return overview_add(subject->places, subject->id, find_width(), out, err);
}

static int print_record(const struct places *places, const char *id)
{
    cleanup(buffer_free) struct buffer text = {0};
    struct error err;
    const int rc = leave_root_for(places, sum_up, &(struct subject){places, id}, &text, &err);

    if (rc < 0)
        return cli_fail(&err, EXIT_USAGE);
    fputs(buffer_text(&text), stdout);
    return rc > 0 ? EXIT_FINDING : EXIT_OK;
}

static size_t count_of(const struct recap *recap)
{
    return recap->added + recap->modified + recap->deleted;
}

static void add_changes(struct buffer *out, const struct change_set *set)
{
    cleanup(strings_free) struct strings paths = {0};
    cleanup(buffer_free) struct buffer counts = {0};
    struct recap recap = {0};

    for (const struct changes *changes = set->roots; changes < set->roots + ROOT_COUNT; changes++)
        for (size_t i = 0; i < changes->count; i++) {
            const size_t before = count_of(&recap);

            recap_count(&recap, changes, i);
            if (count_of(&recap) > before && paths.count < PATHS_MAX)
                out->failed |= strings_add(&paths, changes->items[i].path) < 0;
        }
    recap_add_counts(&counts, &recap);
    if (counts.size > 0)
        overview_add_section(out, find_width(), "unapplied", &(struct strings){&counts.data, 1}, 1);
    overview_add_section(out, find_width(), "", &paths, count_of(&recap));
}

static int print_changes(const struct request *request, char *id)
{
    cleanup(cli_changes_close) struct cli_changes changes = {.set = CHANGE_SET_NONE};
    cleanup(buffer_free) struct buffer text = {0};
    int code = cli_changes_lock(request, &verb_show, 1, &id, &changes);

    if (code != EXIT_OK || changes.set.directory < 0)
        return code;
    code = cli_changes_read(1, &id, &changes);
    if (code == EXIT_OK)
        add_changes(&text, &changes.set);
    /* A live session is paused until then, and must not wait for the reader. */
    changes_close(&changes.set);
    fputs(buffer_text(&text), stdout);
    return code;
}

static bool has_changes(const char *id)
{
    struct error ignored;
    cleanup_close int directory = changes_open_directory(id, &ignored);

    return directory != -ENOENT;
}

static int run(const struct request *request, int argc, char **argv)
{
    char id[SESSION_ID_SIZE];
    struct error err;
    int code = cli_plain_options(&verb_show, argc, argv, NULL);

    if (code >= 0)
        return code;
    if (optind + 1 != argc)
        return cli_usage(&verb_show, "give one session");
    if (cli_need_root(request, &verb_show, &err) < 0 ||
        lookup_session(&request->places, argv[optind], id, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    code = print_record(&request->places, id);
    return code == EXIT_USAGE || !has_changes(id) ? code : print_changes(request, id) ?: code;
}

const struct verb verb_show = {
    .name = "show",
    .summary = "sum up what a session did",
    .help =
        "usage: cordon show SESSION\n\n"
        "Prints on one screen the session's latest calls, the programs that it started, the\n"
        "destinations that it reached, its denials, its credentials, and the changed files that\n"
        "are not applied yet. The most frequent come first. `cordon events` has every line.\n\n"
        "example: cordon show 3f9c\n",
    .run = run,
    .access = VERB_CLIENT,
};
