#include "cli/verbs.h"

#include "audit/describe.h"
#include "audit/filter.h"
#include "audit/line.h"
#include "audit/lookup.h"
#include "audit/ocsf.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/who_options.h"
#include "protocol/leave_root.h"
#include "sink/follow.h"
#include "store/name.h"
#include "store/store.h"

#include <getopt.h>
#include <string.h>
#include <sys/utsname.h>

/* A line is written a little after its time, so a follower waits this long past --until. */
#define UNTIL_GRACE (2 * NS_PER_SECOND)

struct view {
    const struct request *request;
    void (*render)(struct buffer *out, const struct view *view, const struct reader_line *line);
    struct filter filter;
    struct who who;
    char id[SESSION_ID_SIZE]; /* of the session whose first line is `start` */
    json_t *start;
    struct buffer text;
    struct utsname machine;
    const char *cursor; /* the follower's name, or NULL */
    bool live;
    bool coloured;
    bool damaged; /* set once a line had to be passed over */
};

static void view_free(struct view *view)
{
    who_free(&view->who);
    json_decref(view->start);
    buffer_free(&view->text);
}

static json_t *read_start(const struct places *places, const char *id)
{
    struct error ignored;
    cleanup_close int kept = store_open_kept(places, id, &ignored);

    return kept < 0 ? NULL : reader_start(kept);
}

static void render_text(struct buffer *out, const struct view *view, const struct reader_line *line)
{
    /* Seals are shown only if the filter of types asks for them. */
    if (view->filter.types || !line_is(line->object, "seal"))
        (view->coloured ? describe_line_coloured : describe_line)(out, line->object);
}

static void render_json(struct buffer *out, const struct view *view, const struct reader_line *line)
{
    (void)view;
    buffer_add(out, line->text, line->size);
}

static void render_ocsf(struct buffer *out, const struct view *view, const struct reader_line *line)
{
    if (ocsf_add(out, line->object, view->start, view->machine.nodename) < 0)
        out->failed = true;
}

static void on_damage(void *context, const char *id, off_t offset)
{
    struct view *view = context;

    cli_say("session %s: passing over a damaged line at byte %lld of the record", id,
            (long long)offset);
    view->damaged = true;
}

static int print_line(void *context, const char *id, const struct reader_line *line,
                      struct error *err)
{
    struct view *view = context;
    struct buffer *text = &view->text;

    if (view->render == render_ocsf && strcmp(view->id, id) != 0) {
        json_decref(view->start);
        view->start = read_start(&view->request->places, id);
        memcpy(view->id, id, SESSION_ID_SIZE);
    }
    buffer_consume(text, text->size);
    view->render(text, view, line);
    if (text->failed)
        return error_memory(err);
    if (fwrite(buffer_text(text), 1, text->size, stdout) != text->size)
        return error_errno(err, "cannot write the output");
    return 0;
}

static int flush(void *context, struct error *err)
{
    (void)context;
    return fflush(stdout) == 0 ? 0 : error_errno(err, "cannot write the output");
}

static void say(void *context, const char *text, bool missed)
{
    struct view *view = context;

    cli_say("%s", text);
    view->damaged |= missed;
}

static int is_over(void *context, struct error *err)
{
    const struct view *view = context;

    (void)err;
    return clock_wall() > view->filter.until + UNTIL_GRACE;
}

/* A name means the newest session that had it. */
static int mention_older(const struct request *request, const char *name, const char *id,
                         struct error *err)
{
    const struct places *places = &request->places;
    cleanup(strings_free) struct strings ids = {0};
    size_t older = 0;
    int rc = leave_root(request, 0, NULL, err);
    cleanup(json_decrefp) json_t *newest = rc < 0 ? NULL : read_start(places, id);
    const struct who who = {.name = name, .user = line_text(newest, "user")};

    if (who_matches(&who, newest))
        rc = store_list(places, true, &ids, err);
    for (size_t i = 0; i < ids.count; i++) {
        cleanup(json_decrefp) json_t *start = read_start(places, ids.items[i]);
        older += strcmp(ids.items[i], id) != 0 && who_matches(&who, start);
    }
    if (older > 0)
        cli_say("%zu older session%s had this name; `cordon events --name %s` prints them all",
                older, older == 1 ? "" : "s", name);
    return rc;
}

static int show(struct view *view, const char *session, struct error *err)
{
    const struct follow follow = {
        .request = view->request,
        .who = &view->who,
        .filter = &view->filter,
        .as_text = view->render == render_json,
        .cursor = view->cursor,
        .ended_too = view->filter.since > 0,
        .output = STDOUT_FILENO,
        .context = view,
        .damaged = on_damage,
        .line = print_line,
        .deliver = flush,
        .idle = view->filter.until ? is_over : NULL,
        .say = say,
    };
    char id[SESSION_ID_SIZE];
    int rc = cli_need_root(view->request, &verb_events, err);

    if (rc == 0 && session)
        rc = lookup_session(&view->request->places, session, id, err)
                 ?: mention_older(view->request, session, id, err);
    return rc < 0 ? rc
                  : (view->live ? follow_live : follow_once)(&follow, session ? id : NULL, err);
}

static int choose_format(struct view *view, const char *name, struct error *err)
{
    if (strcmp(name, "text") == 0)
        view->render = render_text;
    else if (strcmp(name, "json") == 0)
        view->render = render_json;
    else if (strcmp(name, "ocsf") == 0)
        view->render = render_ocsf;
    else
        return error_set(err, EINVAL, "\"%.40s\" is unknown: use text, json or ocsf", name);
    return 0;
}

static bool wants_colour(const struct request *request)
{
    const char *refusal = request_getenv(request, "NO_COLOR") ?: "";
    const char *terminal = request_getenv(request, "TERM") ?: "dumb";

    return isatty(STDOUT_FILENO) && !*refusal && strcmp(terminal, "dumb") != 0;
}

static int choose_colour(struct view *view, const char *when, struct error *err)
{
    if (strcmp(when, "auto") == 0)
        view->coloured = wants_colour(view->request);
    else if (strcmp(when, "always") == 0 || strcmp(when, "never") == 0)
        view->coloured = strcmp(when, "always") == 0;
    else
        return error_set(err, EINVAL, "\"%.40s\" is unknown: use auto, always or never", when);
    return 0;
}

static int name_cursor(struct view *view, const char *name, struct error *err)
{
    view->cursor = name;
    if (store_name_is_valid(name))
        return 0;
    return error_set(err, EINVAL,
                     "\"%.100s\" cannot name a cursor: use a short word, such as \"logs\"", name);
}

/* Returns 1 for an option that is not the view's. */
static int take_option(struct view *view, int option, const char *value, struct error *err)
{
    switch (option) {
    case 'f':
        view->live = true;
        return 0;
    case 'c':
        return name_cursor(view, value, err);
    case 't':
        return filter_add_types(&view->filter, value, err);
    case 'v':
        return filter_add_verdicts(&view->filter, value, err);
    case 'd':
        return filter_add_verdicts(&view->filter, "deny", err);
    case 's':
        return cli_read_time(value, &view->filter.since, err);
    case 'u':
        return cli_read_time(value, &view->filter.until, err);
    case 'F':
        return choose_format(view, value, err);
    case 'C':
        return choose_colour(view, value, err);
    default:
        return who_take_option(&view->who, option, value, err);
    }
}

static int run_events(const struct request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"follow", no_argument, NULL, 'f'},
        {"cursor", required_argument, NULL, 'c'},
        {"type", required_argument, NULL, 't'},
        {"verdict", required_argument, NULL, 'v'},
        {"denied", no_argument, NULL, 'd'},
        {"since", required_argument, NULL, 's'},
        {"until", required_argument, NULL, 'u'},
        {"format", required_argument, NULL, 'F'},
        {"color", required_argument, NULL, 'C'},
        {"name", required_argument, NULL, WHO_NAME},
        {"user", required_argument, NULL, WHO_USER},
        {"policy", required_argument, NULL, WHO_POLICY},
        {"label", required_argument, NULL, WHO_LABEL},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    cleanup(view_free) struct view view = {.request = request,
                                           .render =
                                               isatty(STDOUT_FILENO) ? render_text : render_json,
                                           .coloured = wants_colour(request)};
    static char output[64 << 10];
    struct error err;

    for (int option, row = 0; (option = getopt_long(argc, argv, ":fh", options, &row)) != -1;) {
        const int rc = take_option(&view, option, optarg, &err);
        if (rc > 0)
            return cli_other_option(&verb_events, option, argv);
        if (rc < 0)
            return cli_usage(&verb_events, "--%s: %s", options[row].name, err.text);
    }
    if (optind + 1 < argc)
        return cli_usage(&verb_events, "name one session, or none for all");
    if (view.cursor && (!view.live || argv[optind] || view.filter.until))
        return cli_usage(&verb_events, "--cursor goes with -f, and with no SESSION or --until");
    if (view.filter.until && view.filter.since > view.filter.until)
        return cli_usage(&verb_events, "--since is later than --until");
    uname(&view.machine);
    if (!isatty(STDOUT_FILENO))
        setvbuf(stdout, output, _IOFBF, sizeof(output));
    if (show(&view, argv[optind], &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    return view.damaged ? EXIT_FINDING : EXIT_OK;
}

const struct verb verb_events = {
    .name = "events",
    .summary = "print or follow the record",
    .help =
        "usage: cordon events [SESSION] [-f [--cursor NAME]] [OPTION...]\n\n"
        "Prints the record of one session, or of each in the order they began. SESSION is an\n"
        "id, a unique prefix of one, or a name.\n\n"
        "  -f, --follow           go on until SESSION ends; without one, follow every running\n"
        "                         and future session\n"
        "      --cursor NAME      print the ended sessions too, but no line that an earlier\n"
        "                         follower of that name printed\n" WHO_OPTIONS_HELP
        "      --type TYPE,...    only connect, dns, exec, credential, http, call, grant, lost,\n"
        "                         seal or session lines\n"
        "      --verdict WORD     only allow or deny; --denied is --verdict deny\n"
        "      --since TIME       only from TIME on: 2026-01-05T10:00:00+01:00, 2026-01-05 (UTC)\n"
        "                         or an age such as 10m\n"
        "      --until TIME       only before TIME\n"
        "      --format FORMAT    text, the default on a terminal; json, the record's own lines;\n"
        "                         or ocsf\n"
        "      --color WHEN       auto, always or never; auto heeds NO_COLOR\n\n"
        "example: cordon events -f --denied --type connect,dns\n",
    .run = run_events,
    .access = VERB_CLIENT,
};
