#include "cli/verbs.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/text_json.h"
#include "exec/command.h"
#include "policy/flags.h"
#include "policy/quantity.h"
#include "store/store.h"

#include <getopt.h>
#include <jansson.h>
#include <string.h>

enum {
    OUTPUT_MAX = 1 << 20,
    INPUT_MAX = 64 << 20,
};

struct invocation {
    struct command_order order;
    const char *session;
    struct policy *variables; /* holds those of --env, checked as in any policy */
    bool json;
    bool input;
    bool quiet;
};

/* Options may stand on either side of the session. Returns an exit code, or -1 to go on. */
static int parse(struct invocation *invocation, int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},      {"timeout", required_argument, NULL, 't'},
        {"stdin", no_argument, NULL, 'i'},     {"quiet", no_argument, NULL, 'q'},
        {"cwd", required_argument, NULL, 'c'}, {"env", required_argument, NULL, 'e'},
        {"help", no_argument, NULL, 'h'},      {0}};
    struct error err;

    for (int option; (option = getopt_long(argc, argv, "-:qh", options, NULL)) != -1;) {
        if (option == 1 && invocation->session) {
            optind--;
            break;
        }
        if (option == 1)
            invocation->session = optarg;
        else if (option == 'j')
            invocation->json = true;
        else if (option == 'i')
            invocation->input = true;
        else if (option == 'q')
            invocation->quiet = true;
        else if (option == 'c')
            invocation->order.directory = optarg;
        else if (option == 'e' && policy_add_env(invocation->variables, optarg, &err) < 0)
            return cli_usage(&verb_exec, "%s", err.text);
        else if (option == 'e')
            continue;
        else if (option != 't')
            return cli_other_option(&verb_exec, option, argv);
        else if (quantity_parse_duration(optarg, &invocation->order.timeout, &err) < 0)
            return cli_usage(&verb_exec, "--timeout: %s", err.text);
    }
    invocation->order.variables = invocation->variables->env_set;
    invocation->order.argv = argv + optind;
    if (!invocation->session)
        return cli_usage(&verb_exec, "no session is given");
    return optind < argc ? -1 : cli_usage(&verb_exec, "no command is given");
}

static json_t *stream_json(const struct command_stream *stream)
{
    cleanup(buffer_free) struct buffer text = {0};
    const struct buffer *kept = &stream->kept;

    for (size_t at = 0; at < kept->size; at += strlen(kept->data + at) + 1) {
        text_add_utf8(&text, kept->data + at);
        if (at + strlen(kept->data + at) < kept->size)
            buffer_add(&text, "", 1);
    }
    return text.failed ? NULL : json_stringn(buffer_text(&text), text.size);
}

static json_t *list_json(const struct strings *list)
{
    json_t *array = json_array();

    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, text_json(list->items[i]));
    return array;
}

static int print_json(const struct command_capture *capture, const struct command_result *result,
                      struct error *err)
{
    cleanup(json_decrefp) json_t *object = json_pack(
        "{si sb ss? so so sI sI sb sI so so}", "status", result->status, "timed_out",
        result->outcome.ending == ENDING_TIME_LIMIT, "limit", outcome_limit(result->outcome.ending),
        "stdout", stream_json(&capture->out), "stderr", stream_json(&capture->err), "stdout_bytes",
        (json_int_t)capture->out.size, "stderr_bytes", (json_int_t)capture->err.size, "truncated",
        capture->out.size > capture->limit || capture->err.size > capture->limit, "duration_ms",
        (json_int_t)(result->duration / NS_PER_MS), "denials", list_json(&result->denials),
        "errors", list_json(&result->errors));

    if (!object)
        return error_memory(err);
    if (json_dumpf(object, stdout, JSON_COMPACT | JSON_ENSURE_ASCII) < 0 || puts("") < 0 ||
        fflush(stdout) != 0)
        return error_errno(err, "cannot write the output");
    return 0;
}

static int run_captured(const struct request *request, const char *id,
                        const struct invocation *invocation, struct command_result *result,
                        struct error *err)
{
    cleanup(command_capture_free) struct command_capture capture = {.limit = OUTPUT_MAX};
    cleanup(buffer_free) struct buffer input = {0};
    const int rc = invocation->input ? file_read_fd(request->stdio[0], INPUT_MAX, &input) : 0;

    if (rc < 0)
        return error_code(err, rc, "--stdin: cannot read the input, of at most 64M");
    capture.input = input.data;
    capture.input_size = input.size;
    return command_capture(request, id, &invocation->order, &capture, -1, result, err)
               ?: print_json(&capture, result, err);
}

static int run(const struct request *request, int argc, char **argv)
{
    cleanup(command_result_free) struct command_result result = {0};
    cleanup(policy_freep) struct policy *variables = NULL;
    char id[SESSION_ID_SIZE];
    struct error err;

    if (policy_new(&variables, &err) < 0)
        return cli_fail(&err, EXIT_CORDON_FAILED);

    struct invocation invocation = {.order.leaves_root = true, .variables = variables};
    const int code = parse(&invocation, argc, argv);
    /* Not EXIT_USAGE, since 2 could be the command's own status. */
    if (code >= 0)
        return code == EXIT_OK ? EXIT_OK : EXIT_CORDON_FAILED;

    int rc = cli_need_root(request, &verb_exec, &err)
                 ?: store_find(&request->places, invocation.session, id, &err);
    if (rc == 0)
        rc = invocation.json ? run_captured(request, id, &invocation, &result, &err)
                             : command_relay(request, id, &invocation.order, &result, &err);
    if (rc < 0)
        return cli_fail(&err, EXIT_CORDON_FAILED);
    if (invocation.json)
        return result.status;
    if (!invocation.quiet || result.outcome.ending == ENDING_UNDECLARED)
        cli_say_each(&result.denials);
    cli_say_each(&result.errors);
    return result.status;
}

const struct verb verb_exec = {
    .name = "exec",
    .summary = "run a command in a session that `start` made",
    .help =
        "usage: cordon exec SESSION [OPTION...] -- COMMAND [ARGUMENT...]\n\n"
        "      --cwd DIRECTORY     start there; a relative path starts at the session's directory\n"
        "      --env NAME=VALUE    set a variable for this command; may be repeated\n"
        "      --timeout DURATION  kill the command, and all that it started, after this long\n"
        "      --json              print its status, output (1M of each stream), duration and\n"
        "                          denials as one object; its input is empty\n"
        "      --stdin             with --json: read stdin to its end, and give it that\n"
        "  -q, --quiet             no messages but errors\n\n"
        "Exits as `cordon run` does.\n\n"
        "example: cordon exec 3f9c --timeout 5m -- make test\n",
    .run = run,
    .runs_command = true,
    .access = VERB_CLIENT,
};
