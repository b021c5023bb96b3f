/* A long session's clients. Every socket here is non-blocking, and carries no output, so a client
 * that stalls holds up only itself. */
#include "exec/server.h"

#include "base/acceptor.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/fd_passing.h"
#include "base/file.h"
#include "exec/job_blame.h"
#include "protocol/ask.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

struct client {
    struct client *next;
    struct exec_server *server;
    struct watch watch;
    struct job_client waiting;
    struct logged_call call; /* the tool call that it has begun */
    bool calls_shell;
    bool stopping; /* it waits for the session's end */
};

struct exec_server {
    struct walls *walls;
    struct jobs jobs;
    struct acceptor acceptor;
    struct watch tether;
    struct timer idle;
    struct client *clients;
};

static int on_idle(void *context, struct error *err)
{
    struct exec_server *server = context;

    (void)err;
    /* If a command is running, its end restarts the clock. */
    if (!jobs_are_busy(&server->jobs))
        walls_end(server->walls, (struct outcome){ENDING_IDLE_LIMIT, SIGKILL});
    return 0;
}

static void restart_idle(void *context)
{
    struct exec_server *server = context;
    const uint64_t now = clock_boot();
    const uint64_t idle = server->jobs.setup.idle;

    loop_schedule(&server->walls->loop, &server->idle, idle < UINT64_MAX - now ? now + idle : 0);
}

static void drop(struct client *client)
{
    struct client **link = &client->server->clients;

    while (*link != client)
        link = &(*link)->next;
    *link = client->next;
    /* A record that cannot be written ends the session at its next flush. */
    client->call.cause = "cancelled";
    call_log_end(&client->call, &client->server->walls->journal, true, &(struct error){""});
    call_log_free(&client->call);
    if (client->waiting.job)
        job_abandon(client->waiting.job);
    loop_watch(&client->server->walls->loop, &client->watch, 0);
    close(client->watch.fd);
    free(client);
}

static int refuse(const struct client *client, int code, const char *why)
{
    struct error err;

    call_refuse(client->watch.fd, error_set(&err, code, "%s", why), &err);
    return 0;
}

static int serve_launch(struct client *client, const struct call *call, struct error *err)
{
    if (client->waiting.job)
        return refuse(client, EBUSY, "this connection has a command already");

    /* Record earlier decisions first, so that they are not put down to this command. */
    int rc = walls_drain(client->server->walls, err);
    if (rc < 0)
        return rc;
    rc = job_launch(&client->server->jobs, &client->waiting, call, err);
    if (rc < 0)
        call_refuse(client->watch.fd, rc, err);
    return 0;
}

/* The bytes of `settings` were padding once, so an older client may have left anything there. */
static int serve_plain_launch(struct client *client, const struct call *call, struct error *err)
{
    struct call plain = *call;

    plain.order.settings = 0;
    return serve_launch(client, &plain, err);
}

/* Whether the session may start a program that gives another any variables. */
static bool can_set_variables(const struct walls *walls)
{
    static const char *const setters[] = {"/usr/bin/env", "/usr/bin/bash", "/usr/bin/dash"};
    const struct resolution *resolution = &walls->resolution;

    for (size_t i = 0; i < ARRAY_SIZE(setters); i++) {
        bool allowed = walls->policy->exec_any;
        bool denied = false;

        for (size_t k = 0; k < resolution->program_count; k++)
            if (path_is_within(setters[i], resolution->programs[k].path))
                *(resolution->programs[k].deny ? &denied : &allowed) = true;
        if (allowed && !denied)
            return true;
    }
    return false;
}

/* A variable can steer a program, so it must not widen what a ceiling or a signature bounds. */
static int serve_set_launch(struct client *client, const struct call *call, struct error *err)
{
    const struct walls *walls = client->server->walls;

    if (call->order.settings > 1 && (walls->journal.under_ceiling || walls->policy->signer) &&
        !can_set_variables(walls))
        return refuse(
            client, EPERM,
            "under a ceiling or a signed policy, --env needs a policy that declares env or "
            "a shell");
    return serve_launch(client, call, err);
}

static int serve_signal(struct client *client, const struct call *call, struct error *err)
{
    struct job *job = job_find(&client->server->jobs, call->number);

    (void)err;
    if (!job)
        return refuse(client, ENOENT, "the command has ended");
    job_signal(job, call->order.signal);
    if (!client->waiting.job)
        call_answer(client->watch.fd, &ANSWER_NONE, NULL, NULL);
    return 0;
}

static int serve_denials(struct client *client, const struct call *call, struct error *err)
{
    struct walls *walls = client->server->walls;
    const int rc = walls_drain(walls, err) ?: journal_flush(&walls->journal, err);
    struct job *job = job_find(&client->server->jobs, call->number);

    if (rc < 0)
        return rc;
    if (!job)
        return refuse(client, ENOENT, "the command has ended");
    if (call->finished) {
        job_check_limits(job);
        job_note_result(job, call->result.has_status ? &call->result.status : NULL,
                        call->result.timed_out);
    }
    job_tell_denials(job, client->watch.fd);
    return 0;
}

static struct logged_call *find_open_call(void *context, enum job_role role)
{
    const struct exec_server *server = context;
    struct logged_call *only = NULL;

    for (struct client *client = server->clients; client; client = client->next) {
        if (!client->call.open || client->calls_shell != (role == JOB_SHELL))
            continue;
        if (only)
            return NULL;
        only = &client->call;
    }
    return only;
}

static int serve_begin(struct client *client, const struct call *call, struct error *err)
{
    struct exec_server *server = client->server;
    int rc = walls_drain(server->walls, err);

    if (rc < 0)
        return rc;
    if (client->call.open)
        return refuse(client, EBUSY, "this connection has a call already");
    client->calls_shell = call->lasting;
    rc = call_log_start(&client->call, &server->walls->journal, call->order.fds[ORDER_LABEL], NULL,
                        ++server->jobs.launches, err);
    if (rc < 0)
        call_refuse(client->watch.fd, rc, err);
    else
        call_answer(client->watch.fd, &ANSWER_NONE, NULL, NULL);
    return 0;
}

static int serve_end(struct client *client, const struct call *call, struct error *err)
{
    struct walls *walls = client->server->walls;
    int rc = walls_drain(walls, err);

    rc = rc ?: call_log_end(&client->call, &walls->journal, call->result.failed, err);
    rc = rc ?: journal_flush(&walls->journal, err);
    if (rc == 0)
        call_answer(client->watch.fd, &ANSWER_NONE, NULL, NULL);
    return rc;
}

static int serve_stop(struct client *client, const struct call *call, struct error *err)
{
    (void)call;
    (void)err;
    client->stopping = true;
    walls_end(client->server->walls, (struct outcome){ENDING_STOPPED, SIGKILL});
    return 0;
}

static int (*const servers[])(struct client *client, const struct call *call, struct error *err) = {
    [CALL_LAUNCH] = serve_plain_launch, [CALL_LAUNCH_WITH_SETTINGS] = serve_set_launch,
    [CALL_SIGNAL] = serve_signal,       [CALL_DENIALS] = serve_denials,
    [CALL_BEGIN] = serve_begin,         [CALL_END] = serve_end,
    [CALL_STOP] = serve_stop,
};

static int on_call(void *context, uint32_t events, struct error *err)
{
    struct client *client = context;
    struct call call;
    int rc = fds_receive(client->watch.fd, &call, sizeof(call), call.order.fds, ORDER_FDS);

    (void)events;
    if (rc == 0 && call.version == CALL_VERSION && call.kind < ARRAY_SIZE(servers)) {
        restart_idle(client->server);
        rc = servers[call.kind](client, &call, err);
        fds_close(call.order.fds, ORDER_FDS);
        return rc;
    }
    fds_close(call.order.fds, ORDER_FDS);
    if (rc == 0 || rc == -EPROTO)
        refuse(client, EPROTO, "the session was started by another version of cordon");
    if (rc != -EAGAIN)
        drop(client);
    return 0;
}

static int on_client(void *context, int connection, struct error *err)
{
    struct exec_server *server = context;
    struct loop *loop = &server->walls->loop;
    cleanup_close int fd = connection;
    struct client *client = malloc(sizeof(*client));

    (void)err;
    if (!client)
        return 0;
    *client = (struct client){.next = server->clients,
                              .server = server,
                              .watch = {on_call, client, fd, 0},
                              .waiting.fd = fd};
    take_fd(&fd);
    server->clients = client;
    if (loop_watch(loop, &client->watch, EPOLLIN) < 0)
        drop(client);
    return 0;
}

static int on_tether(void *context, uint32_t events, struct error *err)
{
    (void)events;
    (void)err;
    walls_end(context, (struct outcome){ENDING_STOPPED, SIGKILL});
    return 0;
}

int exec_server_open(const struct exec_setup *setup, struct exec_server **out, struct error *err)
{
    struct exec_server *server = *out = malloc(sizeof(*server));
    struct walls *walls = setup->walls;
    const uint32_t which = SOCKET_COMMANDS;

    if (!server)
        return error_memory(err);
    *server = (struct exec_server){
        .walls = walls,
        .jobs = {.setup = *setup,
                 .ended = restart_idle,
                 .open_call = find_open_call,
                 .context = server},
        .acceptor = ACCEPTOR_NONE,
        .tether = {on_tether, walls, setup->tether, 0},
        .idle = {.due = on_idle, .context = server},
    };

    const int listener = monitor_ask_fd(OP_LISTEN, &(struct ask){ASK_DATA(which)}, err);
    if (listener < 0)
        return listener;
    acceptor_open(&server->acceptor, &walls->loop, listener, on_client, server);
    if (fcntl(setup->init, F_SETFL, O_NONBLOCK) < 0 ||
        (setup->tether >= 0 && loop_watch(&walls->loop, &server->tether, EPOLLHUP) < 0))
        return error_errno(err, "cannot wait for commands");
    walls->journal.on_denial = jobs_hear_denial;
    walls->journal.call_of = jobs_find_call;
    walls->journal.denial_context = &server->jobs;
    restart_idle(server);
    return acceptor_start(&server->acceptor, err);
}

struct jobs *exec_server_jobs(struct exec_server *server)
{
    return &server->jobs;
}

int exec_server_end_calls(struct exec_server *server, struct error *err)
{
    const struct outcome *outcome = &server->walls->result->outcome;
    const char *cause = outcome_limit(outcome->ending) ? outcome_reason(outcome) : "cancelled";
    int rc = jobs_end_calls(&server->jobs, cause, err);

    for (struct client *client = server->clients; rc == 0 && client; client = client->next) {
        client->call.cause = cause;
        rc = call_log_end(&client->call, &server->walls->journal, true, err);
    }
    return rc;
}

void exec_server_close(struct exec_server *server, int rc, const struct error *err)
{
    if (!server)
        return;
    server->walls->journal.on_denial = NULL;
    server->walls->journal.call_of = NULL;
    while (server->clients) {
        struct client *client = server->clients;

        if (rc < 0)
            call_refuse(client->watch.fd, rc, err);
        else if (client->waiting.job)
            job_cut_short(client->waiting.job);
        else if (client->stopping)
            call_answer(client->watch.fd, &ANSWER_NONE, NULL, &server->walls->result->notes);
        server->clients = client->next;
        call_log_free(&client->call);
        close(client->watch.fd);
        free(client);
    }
    jobs_free(&server->jobs);
    loop_schedule(&server->walls->loop, &server->idle, 0);
    acceptor_close(&server->acceptor);
    free(server);
}
