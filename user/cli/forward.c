#include "cli/forward.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "config/config.h"
#include "sink/forward.h"

#include <getopt.h>
#include <inttypes.h>

static const char *state_word(const struct forward_state *state)
{
    if (state->failure.text[0])
        return "failing";
    return state->owed > 0 ? "behind" : "ok";
}

bool forward_sum_up(const struct places *places, struct buffer *out)
{
    cleanup(config_free) struct config config = {0};
    struct forward_state state;
    struct error err;
    bool well = true;
    int rc = config_load(places, &config, &err);

    for (size_t i = 0; rc == 0 && i < config.sinks.count; i++) {
        rc = forward_read_state(places, &config.sinks.items[i], &state, &err);
        buffer_printf(out, "%s%s: %s", i ? ", " : "", config.sinks.items[i].name,
                      state_word(&state));
        well &= !state.failure.text[0] && !state.stalled;
    }
    if (rc < 0)
        text_add_printable(out, err.text);
    else if (config.sinks.count == 0)
        buffer_puts(out, "none is set in config.yaml");
    else if (!well)
        buffer_puts(out, "; see `cordon forward --status`");
    return rc == 0 && well;
}

static int show_status(const struct places *places)
{
    cleanup(config_free) struct config config = {0};
    const pid_t pid = forward_pid(places);
    int code = EXIT_OK;
    struct error err;

    if (config_load(places, &config, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    if (pid)
        printf("forwarder: running, pid %d\n", pid);
    else
        puts("forwarder: not running");
    printf("%-16s %-9s %-8s %s\n", "SINK", "TYPE", "STATE", "LINES BEHIND");
    for (size_t i = 0; i < config.sinks.count; i++) {
        const struct sink_spec *spec = &config.sinks.items[i];
        cleanup(buffer_free) struct buffer failure = {0};
        struct forward_state state;

        if (forward_read_state(places, spec, &state, &err) < 0)
            return cli_fail(&err, EXIT_USAGE);
        text_add_printable(&failure, state.failure.text);
        printf("%-16s %-9s %-8s %" PRIu64 "%s%s\n", spec->name, sink_type_names[spec->type],
               state_word(&state), state.owed, failure.size ? "  " : "", buffer_text(&failure));
        if (failure.size)
            code = EXIT_FINDING;
    }
    return code;
}

static void tell(const char *sink, const char *text)
{
    if (sink)
        cli_say("sink %s: %s", sink, text);
    else
        cli_say("%s", text);
}

static int run(const struct request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"once", no_argument, NULL, 'o'},
        {"until-idle", no_argument, NULL, 'u'},
        {"status", no_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct forwarding forwarding = {&request->places, FORWARD_ALWAYS, tell};
    struct error err;
    int chosen = 0;

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option != 'o' && option != 'u' && option != 's')
            return cli_other_option(&verb_forward, option, argv);
        if (chosen)
            return cli_usage(&verb_forward, "give one of --once, --until-idle and --status");
        chosen = option;
    }
    if (optind < argc)
        return cli_usage(&verb_forward, "unexpected argument \"%s\"", argv[optind]);
    if (cli_need_root(request, &verb_forward, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    if (chosen == 's')
        return show_status(&request->places);
    if (chosen)
        forwarding.mode = chosen == 'o' ? FORWARD_ONCE : FORWARD_UNTIL_IDLE;

    const int rc = forward_run(&forwarding, &err);
    if (rc < 0)
        return cli_fail(&err, EXIT_USAGE);
    return rc ? EXIT_FINDING : EXIT_OK;
}

const struct verb verb_forward = {
    .name = "forward",
    .summary = "send the records to journald, syslog, OTLP, Splunk or an OCSF file",
    .help = "usage: cordon forward [--once | --until-idle | --status]\n\n"
            "Sends every record to the `sinks` of config.yaml, until it is stopped. A session\n"
            "starts a forwarder by itself if none runs.\n\n"
            "  --once        send what is there now; exit 1 if a sink fails\n"
            "  --until-idle  leave once no session is live and all is delivered\n"
            "  --status      show each sink's state and lag; exit 1 if one is failing\n\n"
            "example: sudo cordon forward --status\n",
    .run = run,
};
