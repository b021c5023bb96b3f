#include "cli/verbs.h"

#include "audit/describe.h"
#include "audit/line.h"
#include "audit/reader.h"
#include "base/cleanup.h"
#include "session/follow.h"
#include "session/store.h"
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

struct view {
    const struct request *request;
    const struct view_format *format;
    const char *cursor; /* the follower's name, or NULL */
    bool denied_only;
    bool damaged; /* set once a line had to be passed over */
};

static int print_line(void *context, const char *id, const struct reader_line *line,
                      struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    struct view *view = context;

    if (!line->object) {
        cli_say("session %s: passing over a damaged line at byte %lld of the record", id,
                (long long)line->offset);
        view->damaged = true;
        return 0;
    }
    if (view->denied_only && strcmp(line_text(line->object, "verdict"), "deny") != 0)
        return 0;
    view->format->render(&text, line);
    if (text.failed)
        return error_memory(err);
    if (fwrite(text.data, 1, text.size, stdout) != text.size)
        return error_errno(err, "cannot write the output");
    return 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the type is the callback's
static int flush(void *context, const char *id, off_t *offset, struct error *err)
{
    (void)context;
    (void)id;
    (void)offset;
    return fflush(stdout) == 0 ? 0 : error_errno(err, "cannot write the output");
}

static void say(void *context, const char *text, bool missed)
{
    struct view *view = context;

    cli_say("%s", text);
    view->damaged |= missed;
}

static int show(struct view *view, const char *session, bool live, struct error *err)
{
    const struct follow follow = {
        .places = &view->request->places,
        .cursor = view->cursor,
        .output = STDOUT_FILENO,
        .context = view,
        .line = print_line,
        .deliver = flush,
        .say = say,
    };
    char id[SESSION_ID_SIZE];
    int rc = cli_need_root(view->request, &verb_events, err);

    if (rc == 0 && session)
        rc = store_find(follow.places, session, id, err);
    return rc < 0 ? rc : (live ? follow_live : follow_once)(&follow, session ? id : NULL, err);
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
