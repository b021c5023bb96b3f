#include "cli/verbs.h"

#include "audit/metrics.h"
#include "audit/summary.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/replace.h"
#include "cli/unwalled.h"
#include "cli/who_options.h"
#include "config/config.h"
#include "protocol/leave_root.h"
#include "service/client.h"
#include "sink/forward.h"

#include <getopt.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

static int count_session(const struct places *places, const char *id, const struct who *who,
                         struct metrics *metrics, struct error *err)
{
    cleanup(summary_free) struct summary summary = {0};
    cleanup_close int kept = store_open_kept(places, id, err);
    int rc = kept < 0 ? kept : summary_read(places, id, &summary, err);

    if (rc < 0 || !who_matches(who, summary.start))
        return rc;
    rc = metrics_add(metrics, kept, summary_state(&summary), summary.start, summary.last, err);
    return rc < 0 ? error_wrap(err, rc, "session %s", id) : 0;
}

/* A sink's name is plain, and needs no escaping as a label. */
static int add_sinks(const struct places *places, const struct config_sinks *sinks,
                     struct buffer *text, struct error *err)
{
    if (sinks->count > 0)
        metrics_declare(text, "sink_owed_lines", "Lines that a sink has yet to get.");
    for (size_t i = 0; i < sinks->count; i++) {
        struct forward_state state;
        const int rc = forward_read_state(places, &sinks->items[i], &state, err);
        if (rc < 0)
            return rc;
        buffer_printf(text, "cordon_sink_owed_lines{sink=\"%s\"} %" PRIu64 "\n",
                      sinks->items[i].name, state.owed);
    }
    return 0;
}

struct subject {
    const struct places *places;
    const struct config *config;
    const struct who *who;
};

/* Returns 1 if a record had to be passed over. */
static int measure(const void *context, struct buffer *text, struct error *err)
{
    const struct subject *subject = context;
    const struct places *places = subject->places;
    const struct who *who = subject->who;
    cleanup(strings_free) struct strings ids = {0};
    struct metrics metrics = {0};
    const int rc = store_list(places, true, &ids, err);

    if (rc < 0)
        return rc;
    for (size_t i = 0; i < ids.count; i++) {
        const int counted = count_session(places, ids.items[i], who, &metrics, err);
        if (counted < 0 && counted != -ENOENT) {
            cli_say("%s", err->text);
            metrics.unreadable++;
        }
    }
    metrics_format(text, &metrics);
    return (who_is_anyone(who) ? add_sinks(places, &subject->config->sinks, text, err) : 0)
               ?: text->failed ? error_memory(err)
                               : metrics.unreadable > 0;
}

/* A collector sees the old file or the new. The draft's name does not end in .prom, so it is not
 * collected. */
static int replace(const char *path, const struct buffer *text, struct error *err)
{
    cleanup(replace_close) struct replacement file = REPLACEMENT_NONE;
    struct stat status;

    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, EINVAL, "%s is not a regular file; name one, or - for stdout", path);

    int rc = replace_open(&file, path);
    if (rc < 0)
        return error_code(err, rc, "cannot make a file beside %.800s", path);
    rc = file_write_all(file.fd, text->data, text->size) ?: replace_commit(&file, 0644);
    return rc < 0 ? error_code(err, rc, "cannot write %s", path) : 0;
}

static int replace_as_caller(const struct request *request, const char *path,
                             const struct buffer *text, struct error *err)
{
    int rc = caller_enter(&request->caller, err);

    if (rc < 0)
        return rc;
    rc = replace(path, text, err);
    caller_leave(&request->caller);
    return rc;
}

/* The file that config.yaml names is root's choice, and is written with root's rights. */
static int publish(const struct request *request, const char *output, const char *configured,
                   const struct buffer *text, struct error *err)
{
    if (output && strcmp(output, "-") != 0)
        return replace_as_caller(request, output, text, err);
    if (output || !configured) {
        fputs(buffer_text(text), stdout);
        return 0;
    }

    const int rc = replace(configured, text, err);
    if (rc == 0 && isatty(STDOUT_FILENO))
        cli_say("wrote %s, as config.yaml says; `-o -` prints the metrics", configured);
    return rc;
}

/* This and measure_in_worker() return an exit code, or a negative errno with `err` still to be
 * printed. */
static int measure_here(const struct request *request, struct config *config, const struct who *who,
                        struct buffer *text, struct error *err)
{
    const int rc =
        cli_need_root(request, &verb_metrics, err) ?: config_load(&request->places, config, err);

    return rc
               ?: leave_root_for(&request->places, measure,
                                 &(struct subject){&request->places, config, who}, text, err);
}

/* The sinks are in config.yaml, which a member may have no right to read. */
static int measure_in_worker(const struct request *request, const struct who *who,
                             struct buffer *text, struct error *err)
{
    cleanup(strings_free) struct strings argv = {0};

    if (strings_add(&argv, "metrics") < 0 || who_add_options(who, &argv) < 0)
        return error_memory(err);

    const int code = service_capture(request, argv.items, request->stdio[0], text, err);
    if (code == -ENOTCONN)
        return cli_need_root(request, &verb_metrics, err) ?: code;
    return code == EXIT_FINDING && text->size == 0 ? EXIT_USAGE : code;
}

static int run_metrics(const struct request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        {"name", required_argument, NULL, WHO_NAME},
        {"user", required_argument, NULL, WHO_USER},
        {"policy", required_argument, NULL, WHO_POLICY},
        {"label", required_argument, NULL, WHO_LABEL},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    cleanup(config_free) struct config config = {0};
    cleanup(buffer_free) struct buffer text = {0};
    cleanup(who_free) struct who who = {0};
    const char *output = NULL;
    struct error err;

    for (int option, row = 0; (option = getopt_long(argc, argv, ":o:h", options, &row)) != -1;) {
        const int other = who_take_option(&who, option, optarg, &err);

        if (other < 0)
            return cli_usage(&verb_metrics, "--%s: %s", options[row].name, err.text);
        if (option == 'o')
            output = optarg;
        else if (other)
            return cli_other_option(&verb_metrics, option, argv);
    }
    if (optind < argc)
        return cli_usage(&verb_metrics, "unexpected argument \"%s\"", argv[optind]);
    if (output && !*output)
        return cli_usage(&verb_metrics, "-o needs a file's name");

    const int code = request->places.tenant && !request->remote
                         ? measure_in_worker(request, &who, &text, &err)
                         : measure_here(request, &config, &who, &text, &err);
    if (code > EXIT_FINDING)
        return code;

    if (code >= 0 && geteuid() == 0 && who_is_anyone(&who) &&
        unwalled_add_metrics(request, &text, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);

    /* The configured file is for the whole host's figures, so no others go there. */
    const char *configured =
        request->places.tenant || !who_is_anyone(&who) ? NULL : config.metrics_file;
    if (code < 0 || publish(request, request->remote ? NULL : output, configured, &text, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    return code;
}

const struct verb verb_metrics = {
    .name = "metrics",
    .summary = "count sessions and decisions for Prometheus",
    .help = "usage: cordon metrics [-o FILE] [OPTION...]\n\n"
            "Prints what the stored records add up to, in Prometheus's text format.\n\n"
            "  -o, --output FILE      replace FILE in one step, for node_exporter's textfile\n"
            "                         collector; the default is metrics.file in config.yaml, or\n"
            "                         else -, which is stdout\n" WHO_OPTIONS_HELP "\n"
            "example: cordon metrics | grep deny\n",
    .run = run_metrics,
    .access = VERB_CLIENT,
    .calls_worker = true,
};
