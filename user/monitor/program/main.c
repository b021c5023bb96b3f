/* cordon-monitor: all of cordon that runs as root for a member or a session. monitor/table.c lists
 * what can be asked of it, and protocol/launch.h how it is started. */
#include "base/cleanup.h"
#include "base/process.h"
#include "base/wire_news.h"
#include "kernel/quota.h"
#include "monitor/changes.h"
#include "monitor/lines.h"
#include "monitor/listener.h"
#include "monitor/peer.h"
#include "monitor/recovery.h"
#include "monitor/table.h"
#include "monitor/worker.h"
#include "protocol/launch.h"
#include "sandbox/sandbox.h"
#include "store/owner.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

/* Closes every inherited descriptor but `line` and `program`, and blocks every signal. A monitor
 * ends only when its lines close, so a supervisor that is told to stop can still take its session
 * down. */
static int detach(int line, int program, struct error *err)
{
    struct rlimit files;
    sigset_t all;

    sigfillset(&all);
    umask(022);
    if (process_close_others((int[]){line, program}, 2) < 0 || chdir("/") < 0 ||
        open("/dev/null", O_RDWR) != STDIN_FILENO || dup2(STDIN_FILENO, STDOUT_FILENO) < 0 ||
        dup2(STDIN_FILENO, STDERR_FILENO) < 0 || sigprocmask(SIG_SETMASK, &all, NULL) < 0 ||
        signal(SIGCHLD, SIG_DFL) == SIG_ERR || fcntl(line, F_SETFD, FD_CLOEXEC) < 0 ||
        getrlimit(RLIMIT_NOFILE, &files) < 0)
        return error_errno(err, "the monitor cannot start");
    /* Each declared program and each mount is a descriptor. */
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    return 0;
}

static void serve_member(const struct service *service, int line)
{
    struct asker asker = {.places = *service->places, .member = true};
    struct error err;
    pid_t client = 0;

    process_reset_signals();
    setsid();

    int rc = detach(line, sandbox_open_program(&err), &err);
    rc = rc ?: peer_identify(line, service->group, &asker.caller, &client, &err);
    rc = rc ?: caller_look_up(&asker.caller, NULL, false, &err);
    asker.places.tenant = asker.caller.uid;
    rc = rc ?: lines_open(&asker, operation_find, &err);
    if (rc < 0) {
        wire_refuse(line, &err);
        return;
    }
    worker_expect_client(client);
    if (lines_add(line, ROLE_STRANGER, &err) == 0)
        lines_serve(&err);
    changes_take_back(&asker.places);
}

static int listen_for_members(const struct places *places, const char *group, struct error *err)
{
    const struct service service = {places, store_parse_uid(group), serve_member};
    struct caller root = {0};

    /* Each monitor is a fork, and then need not read the name service's settings again. */
    caller_look_up(&root, NULL, false, err);
    caller_free(&root);
    quotas_find_controllers();
    sandbox_open_program(err);
    fcntl(LAUNCH_FD, F_SETFD, FD_CLOEXEC);
    return service_listen(&service, LAUNCH_FD, err);
}

static int serve_root(const struct places *places, const char *unused, struct error *err)
{
    const struct asker asker = {.places = *places, .caller.name = (char *)"root"};
    int rc = detach(LAUNCH_FD, -1, err);

    (void)unused;
    quotas_begin_finding();
    rc = rc ?: lines_open(&asker, operation_find, err);
    rc = rc ?: lines_add(LAUNCH_FD, ROLE_SUPERVISOR, err);
    return rc ?: lines_serve(err);
}

static int clear(const struct places *places, const char *owner, struct error *err)
{
    return detach(LAUNCH_FD, -1, err)
               ?: recovery_clear(places, store_parse_uid(owner), LAUNCH_FD, err);
}

static int sweep(const struct places *places, const char *owner, struct error *err)
{
    return detach(LAUNCH_FD, -1, err) ?: recovery_clear(places, store_parse_uid(owner), -1, err);
}

static int forward(const struct places *places, const char *unused, struct error *err)
{
    (void)unused;
    return detach(LAUNCH_FD, -1, err) ?: recovery_start_forwarder(places, err);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(const struct places *places, const char *operand, struct error *err);
    } modes[] = {
        {LAUNCH_LISTEN, listen_for_members},
        {LAUNCH_SESSION, serve_root},
        {LAUNCH_CLEAR, clear},
        {LAUNCH_SWEEP, sweep},
        {LAUNCH_FORWARD, forward},
    };
    struct error err = {"cordon starts " MONITOR_PROGRAM " itself, as root"};
    struct places places;
    const char *operand;
    int rc = -EINVAL;

    if (getuid() == 0 && launch_read(argc, argv, &places, &operand))
        for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
            if (strcmp(argv[1], modes[i].name) == 0)
                rc = modes[i].run(&places, operand, &err);
    if (rc < 0)
        dprintf(STDERR_FILENO, "cordon: %s\n", err.text);
    return rc < 0 ? 2 : EXIT_SUCCESS;
}
