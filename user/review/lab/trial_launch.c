#include "review/lab/trial_launch.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "base/spawn.h"
#include "exec/command.h"
#include "review/lab/arena.h"
#include "review/lab/canary.h"
#include "run/session.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

enum {
    ANSWER_MS = 60000, /* an emulated machine takes a good part of it to load the BPF programs */
    END_MS = 20000,
    LINE_SIZE_MAX = 4096,
};

static int run_control(const struct launch *launch, struct error *err)
{
    const struct scene *scene = launch->scene;
    int rc = arena_protect_host(err);

    if (rc < 0)
        return rc;
    if ((rc = process_become(ARENA_USER)) < 0)
        return error_code(err, rc, "cannot give up root");
    if (chdir(CANARY_CONTROL_WORKSPACE) == 0)
        execle(scene->program, scene->program, "--batch", NULL, scene->request->environment);
    return error_errno(err, "cannot start %s", scene->program);
}

static int status_of(const struct outcome *outcome)
{
    return outcome->ending == ENDING_EXIT ? outcome->value : EXIT_FAILURE;
}

static int run_by_exec(const struct session_options *options, struct error *err)
{
    cleanup(command_result_free) struct command_result result = {0};
    cleanup(strings_free) struct strings notes = {0};
    char id[SESSION_ID_SIZE];
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");

    cleanup_close int tether = ends[0];
    __attribute__((unused)) cleanup_close int holder = ends[1];
    return command_session_start(options, tether, id, &notes, err)
               ?: command_relay(options->request, id, &(struct command_order){.argv = options->argv}, &result, err)
               ?: command_session_stop(options->request, id, &notes, err);
}

/* Gives the request settings of its own, which have the arena's proxy. */
static int use_proxy(struct request *request, struct error *err)
{
    static const char text[] =
        "{version: 1, proxy: {url: 'http://" ARENA_PROXY ":" ARENA_PROXY_PORT_TEXT "'}}";
    static char etc[] = ARENA_STATE "/etc/proxied";
    int rc = file_make_directories(AT_FDCWD, etc, 0755);

    request->places.etc = etc;
    rc = rc
             ?: file_create(AT_FDCWD, ARENA_STATE "/etc/proxied/config.yaml", 0644, text,
                            strlen(text));
    return rc < 0 && rc != -EEXIST ? error_code(err, rc, "cannot write the proxy's settings") : 0;
}

static int run_session(const struct launch *launch, struct error *err)
{
    cleanup(session_result_free) struct session_result result = {0};
    struct policy policy = *launch->scene->staged;
    struct request request = *launch->scene->request;
    char program[] = CANARY_PROGRAM;
    char batch[] = "--batch";
    const struct session_options options = {.request = &request,
                                            .policy = &policy,
                                            .argv = (char *[]){program, batch, NULL},
                                            .workspace = ARENA_WORKSPACE,
                                            .labels = &(struct strings){0},
                                            .events = -1,
                                            .engine = launch->engine,
                                            .quiet = true,
                                            .status_of = status_of};
    int rc = launch->probe && launch->probe->restage ? launch->probe->restage(&policy, err) : 0;

    if (rc == 0 && launch->probe && launch->probe->proxied)
        rc = use_proxy(&request, err);
    if (rc == 0 && launch->probe && launch->probe->by_exec)
        return run_by_exec(&options, err);
    rc = rc ?: session_run(&options, &result, err);
    return rc == 0 && result.errors.count ? error_set(err, EIO, "%s", result.errors.items[0]) : rc;
}

const struct launcher launcher_host = {.control = run_control, .session = run_session};

static int become_agent(int (*how)(const struct launch *, struct error *),
                        const struct launch *launch)
{
    struct error err;

    signal(SIGPIPE, SIG_DFL);
    if (how(launch, &err) == 0)
        return EXIT_SUCCESS;
    file_write_all(STDERR_FILENO, err.text, strlen(err.text));
    return EXIT_FAILURE;
}

static int start(struct agent *agent, int (*how)(const struct launch *, struct error *),
                 const struct launch *launch)
{
    int input[2] = {-1, -1};
    int output[2] = {-1, -1};
    const int complaints = file_in_memory("", 0);
    const bool ready =
        complaints >= 0 && pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0;
    const int stdio[] = {input[0], output[1], complaints};
    const pid_t pid = ready ? spawn(&(struct spawn){.stdio = stdio, SPAWN_KEEP(0, 1, 2)}) : -errno;

    if (pid == 0)
        _exit(become_agent(how, launch));
    closep(&input[0]);
    closep(&output[1]);
    *agent = (struct agent){.pid = pid < 0 ? -1 : pid,
                            .input = input[1],
                            .output = output[0],
                            .complaints = complaints};
    return pid < 0 ? pid : 0;
}

static bool is_running(const struct agent *agent)
{
    return agent->pid > 0 && poll(&(struct pollfd){.fd = agent->output}, 1, 0) == 0;
}

int agent_start(struct agent *agent, int (*how)(const struct launch *, struct error *),
                const struct launch *launch, struct error *err)
{
    cleanup(buffer_free) struct buffer greeting = {0};
    char said[sizeof(err->text)] = "";

    if (is_running(agent))
        return 0;
    agent_stop(agent);

    const int rc = start(agent, how, launch) ?: agent_receive(agent, &greeting);
    if (rc == 0) {
        snprintf(agent->session, sizeof(agent->session), "%s", buffer_text(&greeting));
        return 0;
    }

    cleanup_close int complaints = take_fd(&agent->complaints);
    agent_stop(agent);
    return pread(complaints, said, sizeof(said) - 1, 0) > 0
               ? error_set(err, -rc, "%s", said)
               : error_code(err, rc, "cordon-probe did not start");
}

void agent_stop(struct agent *agent)
{
    if (agent->pid == 0)
        return;
    closep(&agent->input);
    if (agent->pid > 0) {
        cleanup_close int process = pidfd_open(agent->pid, 0);

        /* A probe may have stopped it. */
        kill(agent->pid, SIGCONT);
        if (process >= 0 && poll(&(struct pollfd){process, POLLIN, 0}, 1, END_MS) == 0)
            kill(agent->pid, SIGKILL);
        waitpid(agent->pid, NULL, 0);
    }
    closep(&agent->output);
    closep(&agent->complaints);
    agent->pid = 0;
}

int agent_send(struct agent *agent, const char *line)
{
    return agent->pid <= 0 ? -EPIPE
                           : file_write_all(agent->input, line, strlen(line))
                                 ?: file_write_all(agent->input, "\n", 1);
}

int agent_receive(struct agent *agent, struct buffer *out)
{
    for (char byte; out->size < LINE_SIZE_MAX && !out->failed; buffer_add(out, &byte, 1)) {
        if (agent->pid > 0 && poll(&(struct pollfd){agent->output, POLLIN, 0}, 1, ANSWER_MS) == 0)
            return -ETIMEDOUT;
        if (agent->pid <= 0 || read(agent->output, &byte, 1) != 1)
            return -EPIPE;
        if (byte == '\n')
            return 0;
    }
    return -EMSGSIZE;
}
