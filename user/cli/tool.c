#include "cli/verbs.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "policy/quantity.h"
#include "protocol/leave_root.h"
#include "store/background.h"
#include "tool/tool.h"

#include <getopt.h>

/* Of a block that is too long, keeps just enough to refuse it. The rest is still read, so that the
 * writer gets no SIGPIPE. */
static int read_block(const struct request *request, struct buffer *block, struct error *err)
{
    enum {
        SLACK = 1 << 20
    };
    cleanup(buffer_free) struct buffer rest = {0};
    const int rc = file_read_fd(request->stdio[0], TOOL_CALL_MAX + SLACK, block);

    if (rc == -EFBIG)
        file_read_fd(request->stdio[0], (size_t)4 * TOOL_CALL_MAX, &rest);
    return rc < 0 && rc != -EFBIG ? error_code(err, rc, "cannot read the tool call") : 0;
}

static int run(const struct request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"timeout", required_argument, NULL, 't'}, {"help", no_argument, NULL, 'h'}, {0}};
    cleanup(buffer_free) struct buffer block = {0};
    cleanup(json_decrefp) json_t *result = NULL;
    char id[SESSION_ID_SIZE];
    struct tool_target target = {request, id, TOOL_TIMEOUT_DEFAULT, NULL};
    struct error err;

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option != 't')
            return cli_other_option(&verb_tool, option, argv);
        if (quantity_parse_duration(optarg, &target.timeout, &err) < 0)
            return cli_usage(&verb_tool, "--timeout: %s", err.text);
    }
    if (argc - optind != 1)
        return cli_usage(&verb_tool, "give one session");

    int rc = cli_need_root(request, &verb_tool, &err);
    rc = rc ?: read_block(request, &block, &err);
    rc = rc ?: store_find(&request->places, argv[optind], id, &err);
    rc = rc ?: background_step_aside(&err);
    rc = rc ?: leave_root(request, POWER_COMMANDS, id, &err);
    background_follow_parent();
    rc = rc ?: tool_run_block(&target, &block, &result, &err);
    if (rc < 0)
        return cli_fail(&err, EXIT_CORDON_FAILED);
    json_dumpf(result, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    putchar('\n');
    return EXIT_OK;
}

const struct verb verb_tool = {
    .name = "tool",
    .summary = "run a model's tool call in a session",
    .help = "usage: cordon tool SESSION [--timeout DURATION]\n\n"
            "Reads one tool call on stdin, and prints its result. It takes Anthropic's tool_use\n"
            "for `bash` or `str_replace_based_edit_tool`, and OpenAI's shell_call or\n"
            "apply_patch_call. SESSION comes from `cordon start`.\n\n"
            "      --timeout DURATION  for a command; the default is 2m, and 0 is none\n\n"
            "Exits with 0 whenever there is a result, an error result too, and with 125 when the\n"
            "session has ended or cordon fails.\n\n"
            "example: echo '{\"type\": \"tool_use\", \"id\": \"1\", \"name\": \"bash\",\n"
            "                \"input\": {\"command\": \"ls\"}}' | cordon tool 3f9c\n",
    .run = run,
    .access = VERB_CLIENT,
};
