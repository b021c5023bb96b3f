#include "cli/verbs.h"

#include "audit/describe.h"
#include "audit/line.h"
#include "audit/summary.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "cli/unwalled.h"
#include "cli/who_options.h"
#include "protocol/leave_root.h"
#include "run/waiting.h"

#include <getopt.h>
#include <limits.h>
#include <string.h>

enum {
    COLUMNS = 7,
    COMMAND_WIDTH = 60,
    ID_WIDTH = 12, /* as Docker and Podman shorten a container's id */
};

static const char *const headings[COLUMNS] = {"SESSION", "NAME",   "STATE",  "STARTED (UTC)",
                                              "USER",    "POLICY", "COMMAND"};

static const json_t *end_of(const struct summary *summary)
{
    return line_is(summary->last, "session.end") ? summary->last : NULL;
}

static int copy_fields(json_t *to, const json_t *from, const char *time_key,
                       const char *const *keys)
{
    int rc = from ? json_object_set_new(to, time_key, json_string(line_text(from, "time"))) : 0;

    for (; rc == 0 && *keys; keys++) {
        json_t *value = json_object_get(from, *keys);
        rc = value ? json_object_set(to, *keys, value) : 0;
    }
    return rc;
}

/* Prints the session as the next element of an array. */
static int print_json(const struct places *places, const struct summary *summary, size_t *printed)
{
    static const char *const of_start[] = {
        "name",         "policy", "policy_sha256", "mode",       "engine", "user",      "uid",
        "command",      "labels", "workspace",     "namespace",  "pod",    "container", "image",
        "container_id", "cgroup", "unhonoured",    "restart_of", "gap_ms", NULL};
    static const char *const of_end[] = {"status", "reason", "totals", NULL};
    cleanup(json_decrefp) json_t *row =
        json_pack("{ss ss}", "id", summary->id, "state", summary_state(summary));
    cleanup(buffer_free) struct buffer text = {0};

    if (!row || copy_fields(row, summary->start, "started", of_start) < 0 ||
        copy_fields(row, end_of(summary), "ended", of_end) < 0 ||
        (summary->owner && json_object_set_new(row, "owner", json_integer(summary->owner)) < 0) ||
        (waiting_has_work(places, summary->id) &&
         json_object_set_new(row, "unapplied", json_true()) < 0) ||
        line_dump(&text, row) < 0)
        return -ENOMEM;
    printf("%s\n%.*s", (*printed)++ ? "," : "", (int)text.size - 1, text.data);
    return 0;
}

static void add_state(struct buffer *out, const struct summary *summary)
{
    const json_t *status = json_object_get(end_of(summary), "status");
    const char *reason = line_text(end_of(summary), "reason");

    buffer_puts(out, summary_state(summary));
    if (strcmp(summary_state(summary), "ended") != 0)
        return;
    if (status && (strcmp(reason, "exit") == 0 || strcmp(reason, "signal") == 0))
        buffer_printf(out, " (%" JSON_INTEGER_FORMAT ")", json_integer_value(status));
    else
        buffer_printf(out, " (%s)", reason);
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

/* What was walled, in place of a command: NAMESPACE/POD/CONTAINER (IMAGE), as far as known. */
static void add_target(struct buffer *out, const json_t *start)
{
    static const char *const owners[] = {"namespace", "pod"};

    if (!*line_text(start, "container")) {
        buffer_printf(out, "cgroup %s", line_text(start, "cgroup"));
        return;
    }
    buffer_puts(out, "container ");
    for (size_t i = 0; i < ARRAY_SIZE(owners); i++)
        if (*line_text(start, owners[i]))
            buffer_printf(out, "%s/", line_text(start, owners[i]));
    const bool by_id = strcmp(line_text(start, "container"), line_text(start, "container_id")) == 0;
    buffer_printf(out, "%.*s", by_id ? ID_WIDTH : INT_MAX, line_text(start, "container"));
    if (*line_text(start, "image"))
        buffer_printf(out, " (%s)", line_text(start, "image"));
}

static void add_command(struct buffer *out, const json_t *command)
{
    describe_words(out, command);
    buffer_consume(out, 1);
    if (out->size <= COMMAND_WIDTH)
        return;
    out->size = COMMAND_WIDTH - strlen("...");
    while (!starts_character(out->data[out->size]))
        out->size--;
    buffer_puts(out, "...");
}

static int add_cell(struct strings *cells, const char *text)
{
    cleanup(buffer_free) struct buffer cell = {0};

    text_add_printable(&cell, *text ? text : "-");
    return cell.failed ? -ENOMEM : strings_add(cells, cell.data);
}

/* Root sees a user's session under the name that root would call it by. */
static void add_name(struct buffer *out, const struct places *places, const struct summary *summary)
{
    const char *name = line_text(summary->start, "name");

    if (summary->owner != places->tenant)
        buffer_printf(out, "%s/", line_text(summary->start, "user"));
    buffer_puts(out, *name ? name : "-");
}

static int add_row(struct strings *cells, const struct places *places,
                   const struct summary *summary)
{
    cleanup(buffer_free) struct buffer name = {0};
    cleanup(buffer_free) struct buffer state = {0};
    cleanup(buffer_free) struct buffer command = {0};
    char started[sizeof("2026-12-25 10:00:00")];
    int rc = 0;

    add_name(&name, places, summary);
    add_state(&state, summary);
    if (strcmp(line_text(summary->start, "mode"), "audit") == 0)
        buffer_puts(&state, ", AUDIT");
    if (waiting_has_work(places, summary->id))
        buffer_puts(&state, ", unapplied");
    if (json_object_get(summary->start, "cgroup"))
        add_target(&command, summary->start);
    else
        add_command(&command, json_object_get(summary->start, "command"));
    snprintf(started, sizeof(started), "%.19s", line_text(summary->start, "time"));
    char *separator = strchr(started, 'T');
    if (separator)
        *separator = ' ';

    const char *const row[COLUMNS] = {
        summary->id,
        buffer_text(&name),
        buffer_text(&state),
        started,
        line_text(summary->start, "user"),
        line_text(summary->start, "policy"),
        buffer_text(&command),
    };
    for (size_t i = 0; rc == 0 && i < COLUMNS; i++)
        rc = add_cell(cells, row[i]);
    return rc;
}

static int width_of(const char *text)
{
    int width = 0;

    for (; *text; text++)
        width += starts_character(*text);
    return width;
}

static void print_table(const struct strings *cells)
{
    int widths[COLUMNS] = {0};

    for (size_t i = 0; i < cells->count; i++)
        if (width_of(cells->items[i]) > widths[i % COLUMNS])
            widths[i % COLUMNS] = width_of(cells->items[i]);
    for (size_t i = 0; i < cells->count; i++) {
        const char *cell = cells->items[i];
        if (i % COLUMNS == COLUMNS - 1)
            puts(cell);
        else
            printf("%s%*s", cell, widths[i % COLUMNS] - width_of(cell) + 2, "");
    }
}

static int list(const struct places *places, const struct strings *ids, const struct who *who,
                bool all, bool json)
{
    cleanup(strings_free) struct strings cells = {0};
    size_t printed = 0;
    int code = EXIT_OK;
    struct error err;
    int rc = 0;

    for (size_t i = 0; rc == 0 && !json && i < COLUMNS; i++)
        rc = strings_add(&cells, headings[i]);
    fputs(json ? "[" : "", stdout);
    for (size_t i = 0; rc == 0 && i < ids->count; i++) {
        cleanup(summary_free) struct summary summary = {0};
        const int found = summary_read(places, ids->items[i], &summary, &err);

        /* Without a record it is only starting, or was just removed. */
        if (found < 0 && found != -ENOENT)
            code = cli_fail(&err, EXIT_FINDING);
        if (found == 0 && who_matches(who, summary.start) &&
            (all || ((summary.live || summary.unkept) && !end_of(&summary))))
            rc = json ? print_json(places, &summary, &printed) : add_row(&cells, places, &summary);
    }
    if (rc < 0) {
        error_memory(&err);
        return cli_fail(&err, EXIT_USAGE);
    }
    if (json)
        puts(printed ? "\n]" : "]");
    else
        print_table(&cells);
    return code;
}

static int run_ps(const struct request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"all", no_argument, NULL, 'a'},
        {"json", no_argument, NULL, 'j'},
        {"name", required_argument, NULL, WHO_NAME},
        {"user", required_argument, NULL, WHO_USER},
        {"policy", required_argument, NULL, WHO_POLICY},
        {"label", required_argument, NULL, WHO_LABEL},
        {"unwalled", no_argument, NULL, 'u'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    cleanup(strings_free) struct strings ids = {0};
    cleanup(who_free) struct who who = {0};
    bool all = false;
    bool json = false;
    bool unwalled = false;
    struct error err;

    for (int option, row = 0; (option = getopt_long(argc, argv, ":ah", options, &row)) != -1;) {
        const int other = who_take_option(&who, option, optarg, &err);

        if (other < 0)
            return cli_usage(&verb_ps, "--%s: %s", options[row].name, err.text);
        if (option == 'a')
            all = true;
        else if (option == 'j')
            json = true;
        else if (option == 'u')
            unwalled = true;
        else if (other)
            return cli_other_option(&verb_ps, option, argv);
    }
    if (optind < argc)
        return cli_usage(&verb_ps, "unexpected argument \"%s\"", argv[optind]);
    if (unwalled && (all || !who_is_anyone(&who)))
        return cli_usage(&verb_ps, "--unwalled goes only with --json");
    if (unwalled)
        return unwalled_print(request, json);
    all |= who.name != NULL;
    if (cli_need_root(request, &verb_ps, &err) < 0 || leave_root(request, 0, NULL, &err) < 0 ||
        summary_list(&request->places, all, &ids, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    return list(&request->places, &ids, &who, all, json);
}

const struct verb verb_ps = {
    .name = "ps",
    .summary = "list sessions",
    .help = "usage: cordon ps [-a] [--json] [OPTION...]\n\n"
            "Lists the running sessions, oldest first. Root sees every user's, named USER/NAME.\n"
            "A state ends in \"unapplied\" if the session has changes that `cordon apply` has not "
            "made.\n\n"
            "  -a, --all              the ended ones too\n"
            "      --unwalled         instead, the running containers without walls; needs root\n"
            "      --json             one JSON array, with an object for each "
            "session\n" WHO_OPTIONS_HELP "\n"
            "example: cordon ps -a\n",
    .run = run_ps,
    .access = VERB_CLIENT,
};
