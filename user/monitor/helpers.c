#include "monitor/helpers.h"

#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "base/helper.h"
#include "base/process.h"
#include "base/site.h"
#include "base/spawn.h"
#include "monitor/group.h"
#include "monitor/helper_kind.h"
#include "monitor/lines.h"
#include "protocol/keygen.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    NOBODY = 65534, /* ssh-keygen refuses an id that has no name */
    /* In the child, after the descriptors that it was sent. */
    CHILD_PROGRAM = STDERR_FILENO + MESSAGE_FDS,
    CHILD_LIFELINE,
    CHILD_FDS,
};

static struct kind commands = {"a credential's command", 0, STDIN_FILENO, 128, 0, -1};
static struct kind keygen = {"ssh-keygen", NOBODY, STDIN_FILENO, 2, 0, -1};

struct helper {
    struct kind *kind;
    pid_t pid;
    struct watch lifeline;
    struct watch end; /* a pidfd */
};

/* What the child needs before it gives up root. */
struct start {
    const struct kind *kind;
    int fds[CHILD_FDS]; /* by the numbers that they are to have */
};

/* In the child */

static int tell_failure(int lifeline, int rc)
{
    send(lifeline, &rc, sizeof(rc), MSG_DONTWAIT | MSG_NOSIGNAL);
    return SPAWN_FAILED;
}

static int on_failure(void *context, int rc)
{
    return tell_failure(((const struct start *)context)->fds[CHILD_LIFELINE], rc);
}

static int prepare(void *context)
{
    struct start *start = context;
    const struct site *site = start->kind == &helper_kinds[HELPER_RESOLVER] ? held_site() : NULL;

    /* The resolver joins a target's network but not its cgroup, so no query is redirected. */
    if (site && site->own_network && setns(site->network, CLONE_NEWNET) < 0)
        return -errno;
    process_reset_signals();
    /* At a limit of 1 the kernel writes no core, and starts no handler for one. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}) < 0 && errno != EPERM)
        return -errno;
    /* So that the helpers which hold keys can lock their memory out of swap. */
    if (start->kind == &helper_kinds[HELPER_BROKER] || start->kind == &helper_kinds[HELPER_ISSUER])
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});

    const int rc = process_place_descriptors(start->fds, CHILD_FDS);
    fcntl(CHILD_PROGRAM, F_SETFD, FD_CLOEXEC);
    fcntl(CHILD_LIFELINE, F_SETFD, FD_CLOEXEC);
    if (rc < 0 || !start->kind->id)
        return rc;

    /* Other sessions' helpers have the same uid, and could trace this one just after its exec. The
     * kernel forbids that for a program that starts with two different gids. */
    const uid_t id = start->kind->id;
    if (setgroups(0, NULL) < 0 || setresgid(id, RESERVED_ID_STARTING, id) < 0 ||
        setresuid(id, id, id) < 0)
        return -errno;
    return process_limit_capabilities(0);
}

/* In the monitor */

static void helper_freep(struct helper **helper)
{
    cleanup_free struct helper *self = take_pointer(helper);

    if (!self)
        return;
    loop_watch(lines_loop(), &self->lifeline, 0);
    loop_watch(lines_loop(), &self->end, 0);
    closep(&self->lifeline.fd);
    closep(&self->end.fd);
}

/* The helper is not reaped yet, so its pid cannot have passed to another process or group. */
static int on_hang_up(void *context, uint32_t events, struct error *err)
{
    struct helper *helper = context;

    (void)events;
    (void)err;
    kill(helper->pid, SIGKILL);
    kill(-helper->pid, SIGKILL);
    loop_watch(lines_loop(), &helper->lifeline, 0);
    return 0;
}

static int on_end(void *context, uint32_t events, struct error *err)
{
    cleanup(helper_freep) struct helper *helper = context;
    int status = SIGKILL;

    (void)events;
    (void)err;
    /* A tracer can hold the status back, and the monitor waits for nobody. */
    waitpid(helper->pid, &status, WNOHANG);
    send(helper->lifeline.fd, &status, sizeof(status), MSG_DONTWAIT | MSG_NOSIGNAL);
    helper->kind->running--;
    return 0;
}

/* Takes `lifeline`. */
static int attend(struct kind *kind, pid_t pid, int lifeline)
{
    cleanup(helper_freep) struct helper *helper = malloc(sizeof(*helper));

    if (!helper) {
        close(lifeline);
        return -ENOMEM;
    }
    *helper = (struct helper){
        kind, pid, {on_hang_up, helper, lifeline, 0}, {on_end, helper, pidfd_open(pid, 0), 0}};

    int rc = loop_watch(lines_loop(), &helper->end, EPOLLIN);
    rc = rc ?: loop_watch(lines_loop(), &helper->lifeline, EPOLLRDHUP);
    if (rc < 0)
        return rc;
    kind->running++;
    take_pointer(&helper);
    return 0;
}

/* Returns 0 in the child, which has given up root and must exec or _exit(). `user` is for a kind
 * that has no id of its own. */
static pid_t start_process(const struct operation_call *call, struct kind *kind,
                           const struct caller *user, struct error *err)
{
    struct start start = {.kind = kind};
    cleanup_close int lifeline = -1;

    if (kind->running >= kind->most)
        return error_set(err, EAGAIN, "cannot start %s: too many are running", kind->name);
    if (socket_pair(0, &call->reply->fds[0], &lifeline) < 0)
        return error_errno(err, "cannot start %s", kind->name);
    memset(start.fds, -1, sizeof(start.fds));
    memcpy(&start.fds[kind->first_fd], call->request->fds, sizeof(call->request->fds));
    start.fds[CHILD_PROGRAM] = kind->program;
    start.fds[CHILD_LIFELINE] = lifeline;

    const pid_t pid = spawn(&(struct spawn){.prepare = prepare,
                                            .signals = SPAWN_SIGNALS_UNBLOCKED,
                                            .null_stdio = true,
                                            .own_session = true,
                                            .leave_directory = true,
                                            .user = user,
                                            .secluded = !user,
                                            .undumpable = true,
                                            .death_signal = SIGKILL,
                                            .failed = on_failure,
                                            .context = &start});
    if (pid == 0) {
        take_fd(&lifeline);
        return 0;
    }

    const int rc = pid < 0 ? pid : attend(kind, pid, take_fd(&lifeline));
    if (rc < 0 && pid > 0)
        kill(pid, SIGKILL);
    return rc < 0 ? error_code(err, rc, "cannot start %s", kind->name) : pid;
}

int helpers_start(const struct operation_call *call, struct error *err)
{
    const uint32_t index = *(const uint32_t *)call->data;

    if (index >= HELPER_KINDS || (call->asker->role == ROLE_ISSUER && index != HELPER_ISSUER))
        return error_set(err, EPERM, "the monitor starts no such helper");

    struct kind *kind = &helper_kinds[index];
    const pid_t pid = helper_kind_open(kind, err) ?: start_process(call, kind, NULL, err);
    if (pid != 0)
        return pid < 0 ? pid : 0;
    /* No variables: libcurl and c-ares would obey many. */
    fexecve(CHILD_PROGRAM, (char *[]){(char *)kind->name, NULL}, (char *[]){NULL});
    _exit(tell_failure(CHILD_LIFELINE, -errno));
}

static int exec_command(const struct operation_call *call)
{
    const struct command_request *request = call->data;
    char **argv = calloc(request->arguments + 1, sizeof(*argv));
    const int rc = call->asker->member || request->served ? process_disown() : 0;

    if (rc < 0 || !argv)
        return rc ?: -ENOMEM;
    memcpy(argv, call->texts, request->arguments * sizeof(*argv));
    environ = (char **)&call->texts[request->arguments];
    umask(request->umask & ACCESSPERMS);
    execvp(argv[0], argv);
    return -errno;
}

int helpers_start_command(const struct operation_call *call, struct error *err)
{
    const struct command_request *request = call->data;
    const size_t size = call->request->data.size;
    struct caller user = call->asker->caller;

    if (size < sizeof(*request) || request->arguments == 0 ||
        request->arguments > call->request->texts.count)
        return error_set(err, EPROTO, "the monitor cannot read the command");
    if (user.uid == 0)
        user = (struct caller){.uid = request->uid,
                               .gid = request->gid,
                               .groups = (gid_t *)(request + 1),
                               .group_count = (size - sizeof(*request)) / sizeof(gid_t)};
    if (user.uid != request->uid)
        return error_set(err, EPERM, "only root can run a command of the user %u", request->uid);

    const pid_t pid = start_process(call, &commands, &user, err);
    if (pid == 0)
        _exit(tell_failure(CHILD_LIFELINE, exec_command(call)));
    return pid < 0 ? pid : 0;
}

int helpers_check_signature(const struct operation_call *call, struct error *err)
{
    const uint32_t check = *(const uint32_t *)call->data;

    if (check >= KEYGEN_CHECKS)
        return error_set(err, EPROTO, "the monitor knows no such check");

    const pid_t pid = start_process(call, &keygen, NULL, err);
    if (pid == 0)
        _exit(tell_failure(CHILD_LIFELINE, keygen_exec_check(check, call->texts[0])));
    return pid < 0 ? pid : 0;
}
