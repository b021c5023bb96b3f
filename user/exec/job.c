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
#include <sys/stat.h>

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
    call_log_free(&job->call);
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

void job_note_result(struct job *job, const int *status, bool timed_out)
{
    struct jobs *jobs = job->jobs;
    struct logged_call *call =
        job->role == JOB_CALL ? &job->call : jobs->open_call(jobs->context, job->role);

    if (call && timed_out)
        call->cause = "timeout";
    else if (call && job->limit != ENDING_ERROR && (!status || *status != 0))
        call->cause = outcome_reason(&(struct outcome){job->limit, 0});
    if (call && status && job->role != JOB_BUILTIN) {
        call->has_status = true;
        call->status = *status;
    }
    if (job->role == JOB_SHELL)
        job->limit = ENDING_ERROR;
}

static int end_call(struct job *job, struct error *err)
{
    const int status = job->jobs->setup.status_of(&job->outcome);

    /* A shell that its holder killed has no result for the call that may have begun since. */
    if (job->role != JOB_SHELL || !job->killed || job->limit != ENDING_ERROR)
        job_note_result(job, &status, job->outcome.ending == ENDING_TIME_LIMIT);
    return call_log_end(&job->call, &job->walls->journal, status != 0, err);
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
    if (rc == 0 && !walls->over)
        rc = end_call(job, err);
    rc = rc ?: journal_flush(&walls->journal, err);
    if (rc < 0 || job->walls->over)
        return rc;
    if (job->outcome.ending == ENDING_UNDECLARED && job->denials.count == 0)
        strings_addf(&job->errors, "%s: %s", job->name, strerror(job->outcome.value));
    job->running = false;
    job->lingers = cgroup_is_populated(job->events);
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
    answer.outcome.value = job->pid;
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

static uint32_t find_group_id(const struct job *job)
{
    struct stat status;

    return fstatat(job->jobs->setup.group, basename(job->group_path.items[0]), &status, 0) < 0
               ? 0
               : (uint32_t)status.st_ino;
}

static int find_vacancy(struct jobs *jobs, struct job **out, struct error *err)
{
    for (struct job *job = jobs->first; job; job = job->next)
        job->lingers = job->lingers && cgroup_is_populated(job->events);
    for (*out = jobs->first; *out; *out = (*out)->next)
        if (!(*out)->running && !(*out)->killed && !(*out)->lingers)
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
    else
        job->group_id = find_group_id(job);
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
    order.fds[ORDER_LABEL] = -1;
    order.job = job->group;
    order.expendable = job->jobs->setup.limits_memory;

    const int rc = loop_watch(&job->walls->loop, &job->news, EPOLLIN) ?: send_to_init(job, &order);
    close(ends[1]);
    if (rc == 0)
        return 0;
    stop_listening(job);
    return error_code(err, rc, "the session's init does not take the command");
}

/* A call is on the record before its command runs. */
static int start(struct job *job, const struct call *call, struct error *err)
{
    struct journal *journal = &job->walls->journal;
    const int label = call->order.fds[ORDER_LABEL];
    struct error ignored;

    job->role = label >= 0            ? JOB_CALL
                : call->lasting       ? JOB_SHELL
                : call->order.builtin ? JOB_BUILTIN
                                      : JOB_CALL;

    int rc = job->role != JOB_CALL
                 ? 0
                 : call_log_start(&job->call, journal, label,
                                  job->argv.items + call->order.settings, job->jobs->launches, err);
    rc = rc ?: send_order(job, call->order, err);
    if (rc < 0)
        call_log_end(&job->call, journal, true, &ignored);
    return rc;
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
    rc = start(job, call, err);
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

void job_tell_denials(struct job *job, int client)
{
    call_answer(client, &ANSWER_NONE, &job->denials, &job->errors);
    forget_denials(job);
    strings_free(&job->errors);
}

void job_abandon(struct job *job)
{
    job->client = NULL;
    if (job->lasting)
        return;
    job->call.cause = "cancelled";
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

int jobs_end_calls(struct jobs *jobs, const char *cause, struct error *err)
{
    int rc = 0;

    for (struct job *job = jobs->first; rc == 0 && job; job = job->next) {
        job->call.cause = cause;
        rc = call_log_end(&job->call, &job->walls->journal, true, err);
    }
    return rc;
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
