#include "run/limits.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/cgroup.h"
#include "policy/quantity.h"
#include "protocol/ask.h"
#include "protocol/workspace.h"
#include "workspace/space.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>

enum {
    DEFAULT_DISK_SHARE = 4,
    DEFAULT_IDLE_SECONDS = 24 * 60 * 60,
    DISK_CHECK_MS = 500,
    REST_PER_COUNT = 4, /* so that a large home does not take all of the monitor's time */
};

struct limits limits_of(const struct policy *policy)
{
    const uint64_t memory = (uint64_t)get_phys_pages() * (uint64_t)getpagesize();
    struct limits limits = policy->limits;

    limits.processes = limits.processes ?: LIMITS_DEFAULT_PROCESSES;
    limits.idle = limits.idle ?: NS_PER_SECOND * DEFAULT_IDLE_SECONDS;
    limits.disk = limits.disk ?: (memory / DEFAULT_DISK_SHARE) >> 20 << 20;
    return limits;
}

void limits_init(struct limit_watch *watch, struct walls *walls)
{
    *watch = (struct limit_watch){.walls = walls, .group = -1, .home = -1, .scratch = -1};
    quotas_init(&watch->quotas);
}

int limits_apply(struct limit_watch *watch, const struct user_limits *users,
                 enum engine_choice engine, struct error *err)
{
    struct limits *limits = &watch->limits;
    int fds[GROUP_FDS];

    watch->users = *users;
    *limits = limits_of(watch->walls->policy);
    if (users->disk && limits->disk > users->disk)
        limits->disk = users->disk;
    /* The session gets a memory limit of its own, so that the kernel counts its OOM kills. */
    if (users->memory && (!limits->memory || limits->memory > users->memory))
        limits->memory = users->memory;

    const struct group_request request = {limits->memory, limits->processes, limits->millicpus,
                                          engine, 0};
    const struct ask ask = {ASK_DATA(request), ASK_ANSWER(watch->walls->group),
                            .answer_texts = &watch->fields, ASK_ANSWER_FDS(fds)};
    const int rc = monitor_ask(OP_OPEN_GROUP, &ask, err);
    watch->group = fds[GROUP_DIRECTORY];
    for (size_t i = 0; rc == 0 && i < QUOTA_KINDS; i++)
        watch->quotas.of[i] = (struct quota){.tasks = -1,
                                             .counters = fds[GROUP_COUNTERS + 2 * i],
                                             .alarm = fds[GROUP_ALARM + 2 * i],
                                             .field = watch->fields.items[i]};
    return rc;
}

bool limits_scratch_is_full(const struct limit_watch *watch)
{
    struct statfs scratch;

    return fstatfs(watch->scratch, &scratch) == 0 && (!scratch.f_bavail || !scratch.f_ffree);
}

void limits_check(struct limit_watch *watch)
{
    if (watch->check_commands)
        watch->check_commands(watch->context);
    else if (quota_was_met(&watch->quotas.of[QUOTA_MEMORY]))
        walls_end(watch->walls, (struct outcome){ENDING_MEMORY_LIMIT, SIGKILL});
    else if (quota_was_met(&watch->quotas.of[QUOTA_PROCESSES]))
        walls_end(watch->walls, (struct outcome){ENDING_PROCESS_LIMIT, SIGKILL});
    else if (limits_scratch_is_full(watch))
        walls_end(watch->walls, (struct outcome){ENDING_DISK_LIMIT, SIGKILL});
}

static int on_alarm(void *context, uint32_t events, struct error *err)
{
    (void)events;
    (void)err;
    limits_check(context);
    return 0;
}

static void check_disk_soon(struct limit_watch *watch)
{
    watch->dozing = false;
    loop_schedule(&watch->walls->loop, &watch->disk, clock_boot() + DISK_CHECK_MS * NS_PER_MS);
}

/* The turn of the check that began the doze is no sign of activity. */
void limits_wake(struct limit_watch *watch)
{
    if (watch->dozing && watch->just_checked)
        watch->just_checked = false;
    else if (watch->dozing)
        check_disk_soon(watch);
}

/* A kept home shares its disk with every session's record. */
static int check_home(struct limit_watch *watch, struct error *err)
{
    const uint64_t since = watch->home_checked;

    watch->home_checked = clock_wall_coarse();
    if (watch->walls->over || watch->home < 0 || space_can_spare(watch->home, 0))
        return 0;

    const struct measure_request request = {.limit = space_left(watch->home), .since = since};
    const int filling = monitor_ask(OP_CHECK_HOME, &(struct ask){ASK_DATA(request)}, err);
    if (filling <= 0)
        return filling;
    watch->home_filled_disk = true;
    walls_end(watch->walls, (struct outcome){ENDING_DISK_LIMIT, SIGKILL});
    return 0;
}

static int check_user_disk(struct limit_watch *watch, struct error *err)
{
    const uint64_t began = clock_boot();
    const uint32_t homes = watch->ran;

    if (!watch->users.disk || watch->walls->over || began < watch->next_count)
        return 0;

    const int rc = monitor_ask(OP_COUNT_DISK, &(struct ask){ASK_DATA(homes)}, err);
    watch->ran = false;
    watch->next_count = began + (clock_boot() - began) * (1 + REST_PER_COUNT);
    if (rc != -EDQUOT)
        return rc;
    watch->user_disk_spent = true;
    walls_end(watch->walls, (struct outcome){ENDING_DISK_LIMIT, SIGKILL});
    return 0;
}

/* A tmpfs does not announce that it is full, so it is polled while the session uses a processor. A
 * late answer does no harm, since the kernel refuses the writes. Only this check enforces
 * users.disk, or on cgroup v1 notices a kill for users.memory, so with either it never pauses. */
static int on_disk_check(void *context, struct error *err)
{
    struct limit_watch *watch = context;
    const bool ran =
        cgroup_group_has_run(&(struct cgroup_group){.fd = watch->group}, &watch->run_time);

    limits_check(watch);
    watch->ran |= ran;
    watch->just_checked = true;
    watch->dozing = !ran && !watch->users.disk && !watch->users.memory;
    if (!watch->dozing)
        check_disk_soon(watch);
    return (ran ? check_home(watch, err) : 0) ?: check_user_disk(watch, err);
}

int limits_watch(struct limit_watch *watch, struct error *err)
{
    for (size_t i = 0; i < QUOTA_KINDS; i++) {
        const struct quota *quota = &watch->quotas.of[i];
        struct watch *alarm = &watch->alarms[i];
        const bool v1_memory = quota->alarm >= 0;

        *alarm = (struct watch){on_alarm, watch, v1_memory ? quota->alarm : quota->counters, 0};

        const int rc = alarm->fd < 0
                           ? 0
                           : loop_watch(&watch->walls->loop, alarm, v1_memory ? EPOLLIN : EPOLLPRI);
        if (rc < 0)
            return error_code(err, rc, "cannot watch the session's limits");
    }
    watch->home_checked = clock_wall_coarse();
    watch->disk = (struct timer){.due = on_disk_check, .context = watch};
    limits_check(watch);
    check_disk_soon(watch);
    return 0;
}

/* Returns whether `users` is the whole reason for the ending. */
static bool explain_users(struct limit_watch *watch, uint64_t refused_forks)
{
    const struct user_limits *users = &watch->users;
    const enum ending ending = watch->walls->result->outcome.ending;
    struct strings *errors = &watch->walls->result->errors;
    char size[QUANTITY_TEXT_SIZE];

    if (ending == ENDING_DISK_LIMIT &&
        (watch->user_disk_spent || watch->limits.disk == users->disk)) {
        strings_addf(errors,
                     "the session was ended at your limit, users.disk: %s in config.yaml; free "
                     "some with `cordon rm`, `cordon prune` or `cordon home rm`",
                     quantity_format_size(users->disk, size));
        return true;
    }
    /* The kernel's count does not say which of two limits was met, so both are named. */
    if (users->memory && (watch->check_commands ? ending == ENDING_MEMORY_LIMIT
                                                : quota_was_met(&watch->quotas.of[QUOTA_MEMORY]))) {
        strings_addf(errors,
                     "the session ran out of memory; all users' sessions share users.memory: %s "
                     "in config.yaml",
                     quantity_format_size(users->memory, size));
        return watch->limits.memory == users->memory;
    }
    if (users->processes && ending == ENDING_PROCESS_LIMIT) {
        const bool lower = users->processes <= watch->limits.processes;
        if (lower || !watch->walls->policy->limits.processes)
            strings_addf(errors,
                         "the session ran out of processes; all of your sessions share "
                         "users.processes: %u in config.yaml",
                         users->processes);
        return lower;
    }
    if (refused_forks > 0)
        strings_addf(&watch->walls->result->notes,
                     "a fork was refused while the session ran; all of your sessions share "
                     "users.processes: %u in config.yaml",
                     users->processes);
    return false;
}

void limits_describe(const struct limit_watch *watch, enum ending ending, struct buffer *out)
{
    const struct limits *limits = &watch->limits;
    const struct limits *given = &watch->walls->policy->limits;
    char value[QUANTITY_TEXT_SIZE];
    bool by_default = false;

    switch (ending) {
    case ENDING_TIME_LIMIT:
        quantity_format_duration(limits->time, value);
        break;
    case ENDING_IDLE_LIMIT:
        quantity_format_duration(limits->idle, value);
        by_default = !given->idle;
        break;
    case ENDING_MEMORY_LIMIT:
        quantity_format_size(limits->memory, value);
        break;
    case ENDING_PROCESS_LIMIT:
        snprintf(value, sizeof(value), "%u", limits->processes);
        by_default = !given->processes;
        break;
    default:
        quantity_format_size(limits->disk, value);
        by_default = !given->disk;
    }
    buffer_printf(out, "limits.%s: %s%s", outcome_limit(ending), value,
                  by_default ? " (the default)" : "");
}

void limits_explain(struct limit_watch *watch, uint64_t refused_forks)
{
    const enum ending ending = watch->walls->result->outcome.ending;
    cleanup(buffer_free) struct buffer limit = {0};

    if (watch->home_filled_disk) {
        strings_addf(&watch->walls->result->errors,
                     "the session was ended because its kept home was filling the disk of %s; make "
                     "room there, or find the home with `cordon home list` and remove it",
                     watch->walls->request->places.lib);
        return;
    }
    if (explain_users(watch, refused_forks) || !outcome_limit(ending))
        return;
    limits_describe(watch, ending, &limit);
    strings_addf(&watch->walls->result->errors,
                 "the session was ended at its limit, %s; raise it in the policy",
                 buffer_text(&limit));
}

void limits_free(struct limit_watch *watch)
{
    quotas_close(&watch->quotas);
    strings_free(&watch->fields);
    closep(&watch->group);
}
