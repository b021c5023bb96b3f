/* A command's cgroup is used again once it is empty, and none is removed before the session ends:
 * a socket that was made in one may live on in another process, and `cordon deny` finds sockets by
 * their group. */
#include "exec/job.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/fd_passing.h"
#include "exec/job_state.h"
#include "kernel/cgroup.h"
#include "policy/quantity.h"
#include "protocol/ask.h"
#include "sandbox/channel.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

enum {
    KILL_PATIENCE_MS = 5000,
    KILL_AGAIN_MS = 10,
    KILL_OVERDUE_MS = 1000, /* once patience has run out */
};

static void forget_denials(struct job *job)
{
    notices_freep(&job->notices);
    strings_free(&job->denials);
}

static void stop_listening(struct job *job)
{
    loop_watch(&job->walls->loop, &job->news, 0);
    closep(&job->news.fd);
}

static void job_free(struct job *job)
{
    struct job **link = &job->jobs->first;

    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    stop_listening(job);
    loop_schedule(&job->walls->loop, &job->timer, 0);
    forget_denials(job);
    strings_free(&job->argv);
    strings_free(&job->errors);
    closep(&job->events);
    strings_free(&job->group_path);
    free(job);
}

static void job_answer(struct job *job)
{
    struct answer answer = ANSWER_NONE;

    if (!job->client)
        return;
    answer.outcome = job->outcome;
    answer.status = job->jobs->setup.status_of(&job->outcome);
    if (job->limit != ENDING_ERROR && job->outcome.ending != ENDING_TIME_LIMIT)
        answer.outcome.ending = job->limit;
    answer.duration = clock_boot() - job->began;
    journal_mask_messages(&job->walls->journal, &job->errors);
    call_answer(job->client->fd, &answer, &job->denials, &job->errors);
    job->client->job = NULL;
    job->client = NULL;
}

void job_check_limits(struct job *job)
{
    struct jobs *jobs = job->jobs;

    jobs->finishing = job;
    jobs->setup.check_limits(jobs->setup.context);
    jobs->finishing = NULL;
}

/* The command's denials reach the record, and the answer, before its client goes on. */
static int conclude(struct job *job, struct error *err)
{
    struct jobs *jobs = job->jobs;
    struct walls *walls = job->walls;
    int rc = walls_drain(walls, err);

    jobs->culprit = job;
    rc = rc ?: walls_explain_start(walls, job->name, &job->outcome, &job->errors, err);
    jobs->culprit = NULL;
    loop_schedule(&job->walls->loop, &job->timer, 0);
    job_check_limits(job);
    rc = rc ?: journal_flush(&walls->journal, err);
    if (rc < 0 || job->walls->over)
        return rc;
    if (job->outcome.ending == ENDING_UNDECLARED && job->denials.count == 0)
        strings_addf(&job->errors, "%s: %s", job->name, strerror(job->outcome.value));
    job->running = false;
    job_answer(job);
    jobs->ended(jobs->context);
    return 0;
}

static void decide(struct job *job, struct outcome outcome)
{
    if (!job->decided)
        job->outcome = outcome;
    job->decided = true;
}

static int send_to_init(const struct job *job, const struct sandbox_order *order)
{
    return fds_send(job->jobs->setup.init, order, sizeof(*order), order->fds, ORDER_FDS);
}

/* cgroup.kill can miss a process, so it is repeated until none is left. */
static int sweep(void *context, struct error *err)
{
    struct job *job = context;

    if (job->news.fd >= 0 || cgroup_is_populated(job->events)) {
        /* A tracer that an earlier command left can withhold its end for ever. */
        const bool late = ++job->sweeps > KILL_PATIENCE_MS / KILL_AGAIN_MS;
        const bool overdue = job->running && late;
        if (overdue)
            decide(job, (struct outcome){ENDING_SIGNAL, SIGKILL});

        const int rc = overdue ? conclude(job, err) : 0;
        monitor_ask(OP_KILL_JOB, &(struct ask){ASK_DATA(job->group)}, &(struct error){""});
        loop_schedule(&job->walls->loop, &job->timer,
                      clock_boot() + (late ? KILL_OVERDUE_MS : KILL_AGAIN_MS) * NS_PER_MS);
        return rc;
    }

    const int rc = job->running ? conclude(job, err) : 0;
    /* Some kernels kill whatever is cloned into a group that was once killed. */
    if (!job->running)
        job_free(job);
    return rc;
}

void job_signal(struct job *job, int signal)
{
    struct sandbox_order order = SANDBOX_ORDER_NONE;

    if (signal == SIGKILL) {
        job->killed = true;
        job->timer.due = sweep;
        loop_schedule(&job->walls->loop, &job->timer, clock_boot());
    } else if (job->pid > 0) {
        order.pid = job->pid;
        order.signal = signal;
        send_to_init(job, &order);
    }
}

static int on_timeout(void *context, struct error *err)
{
    struct job *job = context;
    char text[QUANTITY_TEXT_SIZE];

    (void)err;
    decide(job, (struct outcome){ENDING_TIME_LIMIT, SIGKILL});
    strings_addf(&job->errors, "the command was killed at its time limit of %s",
                 quantity_format_duration(job->timeout, text));
    job_signal(job, SIGKILL);
    return 0;
}

static void announce(struct job *job, struct sandbox_news *news)
{
    struct answer answer = ANSWER_NONE;

    job->pid = news->value;
    answer.number = job->number;
    answer.clipboard = job->walls->policy->clipboard;
    answer.fds[ANSWER_MASTER] = news->fds[0];
    if (job->client)
        call_answer(job->client->fd, &answer, NULL, NULL);
    closep(&news->fds[0]);
}

static int on_news(void *context, uint32_t events, struct error *err)
{
    struct job *job = context;
    struct sandbox_news news;

    (void)events;
    if (channel_receive(job->news.fd, &news) < 0)
        news = (struct sandbox_news){SANDBOX_ENDED, SIGKILL, {-1, -1}, {""}};
    if (news.kind == SANDBOX_STARTED) {
        announce(job, &news);
        return 0;
    }
    decide(job, outcome_of_news(&news));
    if (news.kind == SANDBOX_FAILED)
        strings_add(&job->errors, news.error.text);
    if (news.kind != SANDBOX_ENDED)
        return 0;
    stop_listening(job);
    return job->killed ? 0 : conclude(job, err);
}

static int find_vacancy(struct jobs *jobs, struct job **out, struct error *err)
{
    for (*out = jobs->first; *out; *out = (*out)->next)
        if (!(*out)->running && !(*out)->killed && !cgroup_is_populated((*out)->events))
            return 0;

    struct job *job = *out = malloc(sizeof(*job));
    if (!job)
        return error_memory(err);
    *job = (struct job){.next = jobs->first,
                        .jobs = jobs,
                        .walls = jobs->setup.walls,
                        .group = (uint32_t)jobs->launches,
                        .news.fd = -1};
    jobs->first = job;

    const int events = job->events = monitor_ask_fd(
        OP_OPEN_JOB, &(struct ask){ASK_DATA(job->group), .answer_texts = &job->group_path}, err);
    if (events < 0)
        job_free(take_pointer(out));
    return events < 0 ? events : 0;
}

static int check_stdio(const int stdio[3], struct error *err)
{
    for (int i = 0; i < 3; i++)
        if (stdio[i] != SANDBOX_TERMINAL && descriptor_kind(stdio[i]) != DESCRIPTOR_PIPE)
            return error_set(err, EINVAL, "only a pipe without a name can be a command's stdio");
    return 0;
}

static int send_order(struct job *job, struct sandbox_order order, struct error *err)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot make the command's channel");
    job->news = (struct watch){on_news, job, ends[0], 0};
    order.pid = 0;
    order.fds[ORDER_CHANNEL] = ends[1];
    order.fds[ORDER_GROUP] = -1;
    order.job = job->group;
    order.expendable = job->jobs->setup.limits_memory;

    const int rc = loop_watch(&job->walls->loop, &job->news, EPOLLIN) ?: send_to_init(job, &order);
    close(ends[1]);
    if (rc == 0)
        return 0;
    stop_listening(job);
    return error_code(err, rc, "the session's init does not take the command");
}

int job_launch(struct jobs *jobs, struct job_client *client, const struct call *call,
               struct error *err)
{
    struct job *job = NULL;

    jobs->launches++;

    int rc = check_stdio(call->order.fds, err) ?: find_vacancy(jobs, &job, err);
    if (rc < 0 || !job)
        return rc;
    forget_denials(job);
    strings_free(&job->argv);
    strings_free(&job->errors);
    rc = strings_unpack(call->order.fds[ORDER_ARGUMENTS], SANDBOX_ARGUMENTS_MAX, &job->argv);
    if (rc < 0 || job->argv.count <= call->order.settings)
        return error_code(err, rc ?: -EINVAL, "cannot read the command's arguments");
    rc = send_order(job, call->order, err);
    if (rc < 0)
        return rc;
    job->name = job->argv.items[call->order.settings];
    /* A built-in that succeeds passes on no message. */
    if (!call->order.builtin) {
        job->errors = jobs->untold;
        jobs->untold = (struct strings){0};
    }
    job->limit = ENDING_ERROR;
    client->job = job;
    job->client = client;
    job->number = jobs->launches;
    job->began = clock_boot();
    job->timeout = call->timeout;
    job->pid = 0;
    job->running = true;
    job->lasting = call->lasting;
    job->decided = false;
    job->timer = (struct timer){.due = on_timeout, .context = job};
    if (job->timeout && job->timeout < UINT64_MAX - job->began)
        loop_schedule(&job->walls->loop, &job->timer, job->began + job->timeout);
    return 0;
}

struct job *job_find(const struct jobs *jobs, uint64_t number)
{
    for (struct job *job = jobs->first; job; job = job->next)
        if (job->number == number && (job->running || cgroup_is_populated(job->events)))
            return job;
    return NULL;
}

static void add_denial(struct job *job, const struct event *event)
{
    const int prefix = (int)strlen("cordon: ");
    cleanup(buffer_free) struct buffer line = {0};

    if (job->notices || (job->notices = notices_new()))
        notices_add(job->notices, event, &line);
    if (line.size > (size_t)prefix)
        strings_addf(&job->denials, "%.*s", (int)line.size - prefix - 1, line.data + prefix);
}

/* A DNS lookup has no process, and a process may be gone. Each running command then gets it. */
void jobs_hear_denial(void *context, const struct event *event)
{
    const struct jobs *jobs = context;
    char group[PATH_MAX];
    const bool placed = event->pid && cgroup_path_of((pid_t)event->pid, group) == 0;

    for (struct job *job = jobs->first; job; job = job->next) {
        const bool suspect = jobs->culprit
                                 ? job == jobs->culprit
                                 : !placed || strcmp(group, job->group_path.items[0]) == 0;
        if (job->running && suspect)
            add_denial(job, event);
    }
}

void job_tell_denials(struct job *job, int client)
{
    call_answer(client, &ANSWER_NONE, &job->denials, &job->errors);
    forget_denials(job);
    strings_free(&job->errors);
}

void job_abandon(struct job *job)
{
    job->client = NULL;
    if (!job->lasting)
        job_signal(job, SIGKILL);
}

void job_cut_short(struct job *job)
{
    const struct session_result *result = job->walls->result;
    const bool stopped = result->outcome.ending == ENDING_STOPPED;

    job->outcome = stopped ? (struct outcome){ENDING_SIGNAL, SIGKILL} : result->outcome;
    job->limit = ENDING_ERROR;
    strings_add(&job->errors, result->errors.count ? result->errors.items[0]
                                                   : "the session ended while the command ran");
    job_answer(job);
}

bool jobs_are_busy(const struct jobs *jobs)
{
    for (const struct job *job = jobs->first; job; job = job->next)
        if (job->running && !job->lasting)
            return true;
    return false;
}

void jobs_free(struct jobs *jobs)
{
    strings_free(&jobs->untold);
    for (struct job *job = jobs->first, *next; job; job = next) {
        next = job->next;
        job_free(job);
    }
}
