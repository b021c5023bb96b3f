#include "run/command_limits.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "exec/job_limits.h"
#include "policy/quantity.h"

#include <signal.h>
#include <sys/param.h>
#include <time.h>

enum {
    MEMORY_RESERVE_MAX = 64 << 20,
    /* No filesystem holds the workspace to its limit, so each overrun leaves it larger. */
    OVERRUNS_MAX = 5,
    OVERRUN_SLACK = 1 << 20, /* what a clean-up may write, such as an overlay's whiteouts */
    MEASURE_MS_MAX = 20,     /* of processor time, after each command */
};

uint64_t command_limits_scratch(const struct limits *limits)
{
    const uint64_t room = limits->memory - MIN(limits->memory / 2, MEMORY_RESERVE_MAX);

    return limits->memory ? MIN(limits->disk, room) : limits->disk;
}

static void add_shared_limit(const struct limit_watch *watch, enum ending ending,
                             struct buffer *out)
{
    const struct user_limits *users = &watch->users;
    char size[QUANTITY_TEXT_SIZE];

    if (ending == ENDING_MEMORY_LIMIT && users->memory)
        buffer_printf(out, "; all users' sessions share users.memory: %s in config.yaml",
                      quantity_format_size(users->memory, size));
    if (ending == ENDING_PROCESS_LIMIT && users->processes)
        buffer_printf(out, "; all of your sessions share users.processes: %u in config.yaml",
                      users->processes);
}

/* With `news`, every running command and the record hear of it. Otherwise the limit has been full
 * for a while, and only a command that has just finished does. */
static void tell(struct command_limits *limits, enum ending ending, const char *effect, bool news)
{
    cleanup(buffer_free) struct buffer sentence = {0};
    struct error ignored; /* a record that cannot be written ends the session at its next flush */

    buffer_puts(&sentence, "the session met its limit, ");
    limits_describe(limits->watch, ending, &sentence);
    buffer_printf(&sentence, ", %s", effect);
    add_shared_limit(limits->watch, ending, &sentence);
    (news ? jobs_tell_limit : jobs_tell_finishing)(limits->jobs, ending, buffer_text(&sentence));
    if (!news || clock_boot() < limits->next_line[ending])
        return;
    limits->next_line[ending] = clock_boot() + NS_PER_SECOND;

    const struct event event = {
        .type = EVENT_LIMIT, .name = outcome_limit(ending), .message = sentence.data};
    journal_add(&limits->watch->walls->journal, &event, &ignored);
}

static bool has_risen(const struct quota *quota, const char *field, uint64_t *last)
{
    const uint64_t before = *last;

    *last = quota_count(quota, field);
    return *last > before;
}

static void check_memory(struct command_limits *limits)
{
    const struct quota *quota = &limits->watch->quotas.of[QUOTA_MEMORY];
    struct walls *walls = limits->watch->walls;

    if (has_risen(quota, "\noom_kill ", &limits->memory_kills))
        tell(limits, ENDING_MEMORY_LIMIT, "so the kernel killed its largest process", true);
    /* With no command left to kill, the kernel takes init or the socket helper. */
    if (walls->over && limits->memory_kills > 0 && walls->result->outcome.ending == ENDING_SIGNAL)
        walls_end(walls, (struct outcome){ENDING_MEMORY_LIMIT, SIGKILL});
}

/* A command that was refused may have ended by itself. One is killed only while the session is
 * still nearly full, as a fork bomb keeps it. */
static void check_processes(struct command_limits *limits)
{
    const struct limit_watch *watch = limits->watch;
    const struct quota *quota = &watch->quotas.of[QUOTA_PROCESSES];

    if (!has_risen(quota, quota->field, &limits->refused_forks))
        return;
    tell(limits, ENDING_PROCESS_LIMIT,
         "so a process could not start; a command that keeps it full is killed", true);

    const uint64_t most = MIN(watch->limits.processes, watch->users.processes ?: UINT32_MAX);
    jobs_kill_largest(limits->jobs, most - most / 4);
}

static void check_scratch(struct command_limits *limits)
{
    const struct limits *set = &limits->watch->limits;
    const bool news = !limits->scratch_full;

    limits->scratch_full = limits_scratch_is_full(limits->watch);
    if (limits->scratch_full)
        tell(limits,
             command_limits_scratch(set) < set->disk ? ENDING_MEMORY_LIMIT : ENDING_DISK_LIMIT,
             "so writes to the home and /tmp fail until files there are removed", news);
}

static void check(void *context)
{
    struct command_limits *limits = context;

    check_memory(limits);
    check_processes(limits);
    check_scratch(limits);
    if (limits->tracking->grace && !limits->jobs->finishing)
        jobs_note_active(limits->jobs);
}

static uint64_t processor_time(void)
{
    struct timespec time = {0};

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

/* A workspace past its limit may stay as large as it is, so that a command can clean it up. Returns
 * whether it has grown beyond that. */
static bool check_workspace(struct command_limits *limits)
{
    _Atomic uint64_t *grace = limits->tracking->grace;
    const uint64_t limit = limits->watch->limits.disk;
    const uint64_t began = processor_time();
    const uint64_t used = tracking_measure(limits->tracking);
    const bool grown = used > limit + *grace;

    limits->slow_to_measure = processor_time() - began > MEASURE_MS_MAX * NS_PER_MS;
    if (used <= limit) {
        *grace = limits->overruns = 0;
        return false;
    }
    if (grown && (used == UINT64_MAX || ++limits->overruns > OVERRUNS_MAX)) {
        walls_end(limits->watch->walls, (struct outcome){ENDING_DISK_LIMIT, SIGKILL});
        return false;
    }
    if (grown)
        *grace = used - limit + OVERRUN_SLACK;
    tell(limits, ENDING_DISK_LIMIT,
         "so a command that goes on writing is killed; remove files, or the session will end too",
         grown);
    return grown;
}

/* The tracker has frozen the session. It cannot tell who wrote, but a writer has used a processor.
 */
static void on_overrun(void *context)
{
    struct command_limits *limits = context;

    if (check_workspace(limits))
        jobs_kill_active(limits->jobs);
}

void command_limits_check_finished(void *context)
{
    struct command_limits *limits = context;

    check(limits);
    if (limits->tracking->grace && (!limits->slow_to_measure || limits->overruns > 0))
        check_workspace(limits);
}

int command_limits_open(struct command_limits *limits, struct limit_watch *watch,
                        struct tracking *tracking, struct jobs *jobs, struct error *err)
{
    *limits = (struct command_limits){.watch = watch, .tracking = tracking, .jobs = jobs};
    watch->check_commands = check;
    watch->context = limits;
    return tracking_allow_overruns(tracking, on_overrun, limits, err);
}
