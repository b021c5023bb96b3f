#include "cli/cli.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "container/rewall.h"
#include "policy/quantity.h"
#include "protocol/ask.h"
#include "run/session.h"
#include "service/client.h"

#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

void cli_say(const char *format, ...)
{
    cleanup(buffer_free) struct buffer line = {0};
    char text[2 * sizeof(struct error)];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    text_add_printable(&line, text);
    fflush(stdout);
    fprintf(stderr, "cordon: %s\n", buffer_text(&line));
}

void cli_say_each(const struct strings *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        cli_say("%s", lines->items[i]);
}

void cli_print(const char *format, ...)
{
    cleanup(buffer_free) struct buffer line = {0};
    char text[3 * PATH_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    text_add_printable(&line, text);
    puts(buffer_text(&line));
}

int cli_fail(const struct error *err, int code)
{
    cli_say("%s", err->text);
    return code;
}

int cli_usage(const struct verb *verb, const char *format, ...)
{
    struct error err;
    va_list args;

    va_start(args, format);
    vsnprintf(err.text, sizeof(err.text), format, args);
    va_end(args);
    cli_say("%s; see `cordon %s --help`", err.text, verb->name);
    return EXIT_USAGE;
}

int cli_other_option(const struct verb *verb, int option, char **argv)
{
    const char *given = argv[optind - 1];

    if (option == 'h') {
        fputs(verb->help, stdout);
        return EXIT_OK;
    }
    if (option == ':')
        return cli_usage(verb, "%s needs a value", given);
    if (optopt > ' ' && optopt <= '~' && strncmp(given, "--", 2) != 0)
        return cli_usage(verb, "unknown option -%c", optopt);
    return cli_usage(verb, "unknown option %s", given);
}

int cli_plain_options(const struct verb *verb, int argc, char **argv, bool *json)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };

    for (int option; (option = getopt_long(argc, argv, ":h", options + !json, NULL)) != -1;) {
        if (option != 'j' || !json)
            return cli_other_option(verb, option, argv);
        *json = true;
    }
    return -1;
}

static int reach_root(const struct request *request, const struct verb *verb, struct error *err)
{
    if (monitor_has_line() || geteuid() == 0 ||
        (verb->access == VERB_CLIENT && service_greet(&request->places, err) == 0))
        return 0;
    if (verb->access == VERB_ROOT)
        return error_set(err, EPERM, "`cordon %s` needs root; run it with sudo", verb->name);
    return error_wrap(err, service_explain_absence(request, err),
                      "`cordon %s` needs root (sudo) or the service", verb->name);
}

int cli_need_root(const struct request *request, const struct verb *verb, struct error *err)
{
    cleanup(strings_free) struct strings notes = {0};
    struct error trouble;
    const int rc = reach_root(request, verb, err);

    if (rc < 0)
        return rc;
    /* What one crash left must not stop every later command. */
    if (session_recover(&request->places, &notes, &trouble) < 0)
        cli_say("cannot clear away a crashed session: %s", trouble.text);
    if (geteuid() == 0 && !request->places.tenant)
        rewall_resume(&request->places, &notes);
    cli_say_each(&notes);
    return 0;
}

int cli_read_time(const char *text, uint64_t *time, struct error *err)
{
    const uint64_t now = clock_wall();
    uint64_t age;

    if (quantity_parse_duration(text + (text[0] == '-'), &age, err) == 0)
        *time = age < now ? now - age : 0;
    else if (timestamp_parse(text, time) < 0)
        return error_set(err, EINVAL,
                         "\"%.60s\" is not a time: write one like 2026-01-05T10:00:00Z, a day "
                         "like 2026-01-05, or an age like 10m",
                         text);
    *time = *time ?: 1;
    return 0;
}

int cli_read_engine(const char *text, enum engine_choice *choice, struct error *err)
{
    if (strcmp(text, "bpf-lsm") == 0)
        *choice = ENGINE_CHOICE_BPF_LSM;
    else if (strcmp(text, "landlock") == 0)
        *choice = ENGINE_CHOICE_LANDLOCK;
    else
        return error_set(err, EINVAL, "--engine: \"%s\" is neither bpf-lsm nor landlock", text);
    return 0;
}
