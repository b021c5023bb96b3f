#include "cli/events.h"

#include "audit/describe.h"
#include "audit/line.h"
#include "audit/reader.h"
#include "base/cleanup.h"
#include "cli/summary.h"
#include "cli/verbs.h"
#include "session/store_name.h"

#include <getopt.h>
#include <string.h>

static void render_text(struct buffer *out, const struct reader_line *line)
{
    describe_line(out, line->object);
}

static void render_json(struct buffer *out, const struct reader_line *line)
{
    buffer_add(out, line->text, line->size);
}

static const struct view_format {
    const char *name;
    void (*render)(struct buffer *out, const struct reader_line *line);
} formats[] = {
    {"text", render_text},
    {"json", render_json},
};

struct printing {
    struct view *view;
    const char *id;
    bool ended;
};

static int print_line(void *context, const struct reader_line *line, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    struct printing *printing = context;

    if (!line->object) {
        cli_say("session %s: passing over a damaged line at byte %lld of the record", printing->id,
                (long long)line->offset);
        printing->view->damaged = true;
        return 0;
    }
    printing->ended |= line_is(line->object, "session.end");
    if (printing->view->denied_only && strcmp(line_text(line->object, "verdict"), "deny") != 0)
        return 0;
    printing->view->format->render(&text, line);
    if (text.failed)
        return error_memory(err);
    if (fwrite(text.data, 1, text.size, stdout) != text.size)
        return error_errno(err, "cannot write the output");
    return 0;
}

int events_print(struct view *view, const char *id, off_t *offset, struct error *err)
{
    cleanup_close int kept = store_open_kept(&view->request->places, id, err);
    struct printing printing = {.view = view, .id = id};
    const int rc = kept < 0 ? kept : reader_each(kept, offset, print_line, &printing, err);

    return rc < 0 ? error_wrap(err, rc, "session %s", id) : printing.ended;
}

static int print_all(struct view *view, struct error *err)
{
    cleanup(strings_free) struct strings ids = {0};
    int rc = summary_list(&view->request->places, true, &ids, err);

    for (size_t i = 0; rc >= 0 && i < ids.count; i++) {
        off_t offset = 0;
        rc = events_print(view, ids.items[i], &offset, err);
        if (rc == -ENOTSUP) {
            cli_say("%s", err->text);
            view->damaged = true;
        }
        if (rc == -ENOENT || rc == -ENOTSUP)
            rc = 0;
    }
    return rc;
}

static int show(struct view *view, const char *session, bool follow, struct error *err)
{
    char id[SESSION_ID_SIZE];
    off_t offset = 0;
    int rc = cli_need_root(view->request, &verb_events, err);

    if (rc == 0 && session)
        rc = store_find(&view->request->places, session, id, err);
    if (rc < 0)
        return rc;
    if (follow)
        return events_follow(view, session ? id : NULL, err);
    return session ? events_print(view, id, &offset, err) : print_all(view, err);
}

static int run_events(const struct request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"follow", no_argument, NULL, 'f'},       {"denied", no_argument, NULL, 'd'},
        {"cursor", required_argument, NULL, 'c'}, {"format", required_argument, NULL, 'F'},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    const char *format = isatty(STDOUT_FILENO) ? "text" : "json";
    struct view view = {.request = request};
    bool follow = false;
    struct error err;

    for (int option; (option = getopt_long(argc, argv, ":fh", options, NULL)) != -1;) {
        if (option == 'f')
            follow = true;
        else if (option == 'd')
            view.denied_only = true;
        else if (option == 'c')
            view.cursor = optarg;
        else if (option == 'F')
            format = optarg;
        else
            return cli_other_option(&verb_events, option, argv);
    }
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        if (strcmp(formats[i].name, format) == 0)
            view.format = &formats[i];
    if (!view.format)
        return cli_usage(&verb_events, "unknown format \"%s\": use text or json", format);
    if (optind + 1 < argc)
        return cli_usage(&verb_events, "name one session, or none for all");
    if (view.cursor && (!follow || argv[optind]))
        return cli_usage(&verb_events, "--cursor goes with -f, and with no SESSION");
    if (view.cursor && !store_name_is_valid(view.cursor))
        return cli_usage(&verb_events,
                         "\"%.100s\" cannot name a cursor: use a short word, such as \"logs\"",
                         view.cursor);
    if (show(&view, argv[optind], follow, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    return view.damaged ? EXIT_FINDING : EXIT_OK;
}

const struct verb verb_events = {
    .name = "events",
    .summary = "print or follow the record",
    .help =
        "usage: cordon events [SESSION] [-f [--cursor NAME]] [--denied] [--format text|json]\n\n"
        "Prints the record of one session, or of each in the order they began. SESSION is an\n"
        "id, a unique prefix of one, or a name.\n\n"
        "  -f, --follow         go on until SESSION ends; without one, follow every running\n"
        "                       and future session\n"
        "      --cursor NAME    print the ended sessions too, but no line that an earlier\n"
        "                       follower of that name printed\n"
        "      --denied         only denials\n"
        "      --format FORMAT  text, the default on a terminal, or json, one object a line\n\n"
        "example: sudo cordon events -f --denied\n",
    .run = run_events,
};
