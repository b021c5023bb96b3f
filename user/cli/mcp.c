#include "cli/verbs.h"

#include "base/cleanup.h"
#include "base/process.h"
#include "cli/run.h"
#include "exec/command.h"
#include "policy/quantity.h"
#include "protocol/leave_root.h"
#include "service/client.h"
#include "tool/mcp.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#define TIMEOUT "--timeout"

/* Takes --timeout out of argv, and leaves the rest to `run`'s parser. */
static int take_timeout(int *argc, char **argv, uint64_t *timeout, struct error *err)
{
    int kept = 1;

    for (int i = 1; i < *argc; i++) {
        const char *value = NULL;
        if (strcmp(argv[i], TIMEOUT) == 0)
            value = argv[++i] ?: "";
        else if (strncmp(argv[i], TIMEOUT "=", strlen(TIMEOUT "=")) == 0)
            value = argv[i] + strlen(TIMEOUT "=");
        else
            argv[kept++] = argv[i];
        if (value && quantity_parse_duration(value, timeout, err) < 0)
            return -EINVAL;
    }
    argv[kept] = NULL;
    *argc = kept;
    return 0;
}

/* All that a worker does for `mcp`: starts the session, with stdin as its tether, and prints the
 * id. */
static int start_for_member(const struct request *request, int argc, char **argv)
{
    char id[SESSION_ID_SIZE];
    cleanup_close int tether = fcntl(request->stdio[0], F_DUPFD_CLOEXEC, 3);
    const int code = tether < 0 ? EXIT_CORDON_FAILED
                                : run_start_session(&verb_mcp, request, argc, argv, tether, id);

    if (code < 0)
        fputs(id, stdout);
    return code < 0 ? EXIT_OK : code;
}

/* Returns -1 once the session runs, or else an exit code. */
static int start(const struct request *request, int argc, char **argv, int tether,
                 char id[SESSION_ID_SIZE])
{
    cleanup(buffer_free) struct buffer printed = {0};
    struct error err;
    int code = geteuid() == 0 ? -ENOTCONN : service_capture(request, argv, tether, &printed, &err);

    if (code == -ENOTCONN)
        return run_start_session(&verb_mcp, request, argc, argv, tether, id);
    if (code == EXIT_OK && store_is_id(buffer_text(&printed))) {
        memcpy(id, printed.data, SESSION_ID_SIZE);
        /* A variable may be a credential's source, and this process lasts as long as the session.
         */
        process_wipe_environment();
        return service_greet(&request->places, &err) < 0 ? cli_fail(&err, EXIT_CORDON_FAILED) : -1;
    }
    fputs(buffer_text(&printed), stdout);
    return code < 0 ? cli_fail(&err, EXIT_CORDON_FAILED) : code;
}

static int run(const struct request *request, int argc, char **argv)
{
    cleanup(strings_free) struct strings notes = {0};
    char id[SESSION_ID_SIZE];
    struct tool_target target = {request, id, TOOL_TIMEOUT_DEFAULT, NULL};
    struct error err;
    int ends[2];

    if (request->remote)
        return start_for_member(request, argc, argv);
    if (take_timeout(&argc, argv, &target.timeout, &err) < 0)
        return cli_usage(&verb_mcp, TIMEOUT ": %s", err.text);
    if (pipe2(ends, O_CLOEXEC) < 0) {
        error_errno(&err, "cannot make a pipe");
        return cli_fail(&err, EXIT_CORDON_FAILED);
    }

    cleanup_close int tether = ends[0];
    __attribute__((unused)) cleanup_close int holder = ends[1];
    const int code = start(request, argc, argv, tether, id);
    if (code >= 0)
        return code;
    signal(SIGPIPE, SIG_IGN);
    if (leave_root(request, POWER_COMMANDS, id, &err) < 0 ||
        mcp_serve(&target, CORDON_VERSION, &err) < 0)
        return cli_fail(&err, EXIT_CORDON_FAILED);
    /* Closing the tether would end the session too, but would not report what became of the
     * workspace. */
    const int rc = command_session_stop(request, id, &notes, &err);
    cli_say_each(&notes);
    return rc < 0 && rc != -ESRCH ? cli_fail(&err, EXIT_CORDON_FAILED) : EXIT_OK;
}

const struct verb verb_mcp = {
    .name = "mcp",
    .summary = "offer a session's shell and editor as an MCP server",
    .help = "usage: cordon mcp [--timeout DURATION] [OPTION...]\n\n"
            "Starts a session, and serves the tools `bash` and `str_replace_based_edit_tool` on\n"
            "stdin and stdout. The session ends with the server. The OPTIONs are those of\n"
            "`cordon run`; the policy, by default `shell`, must declare bash.\n\n"
            "      --timeout DURATION  for a bash command; the default is 2m, and 0 is none\n\n"
            "example: cordon mcp -p shell -w .\n",
    .run = run,
    .access = VERB_CLIENT,
    .calls_worker = true,
};
