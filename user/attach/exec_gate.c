/*
 * One exec opens a script, its interpreter, and that one's loader, and each open is an event of its
 * own. The loader may pass only as the sequel of a program that was just allowed. An exec can also
 * fail in between, and the thread then start the loader by itself. But the failure closes the
 * program first, and the gate hears of that close before the next open.
 */
#include "attach/exec_gate.h"

#include "attach/exec_grants.h"
#include "attach/exec_holders.h"
#include "attach/exec_mounts.h"
#include "attach/exec_sequel.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/uncounted.h"
#include "protocol/ask.h"

#include <fcntl.h>
#include <sys/fanotify.h>

enum {
    EVENTS_AT_ONCE = 32,
    KNOWN_FILES = 256,
    DESCRIPTORS_MAX = 4096, /* more than a keeper has open */
};

/* A thread in the middle of an exec. */
struct start {
    pid_t thread;
    enum exec_sequel awaits;
};

/* A program whose closes are reported. */
struct known_file {
    struct exec_file file;
    enum exec_sequel sequel;
};

struct exec_gate {
    struct walls *walls;
    struct watch events;
    int holders;
    struct exec_mounts mounts;
    struct exec_rules rules;
    struct exec_grants grants;
    struct buffer starts; /* struct start */
    struct known_file known[KNOWN_FILES];
};

bool policy_limits_programs(const struct policy *policy)
{
    return !policy->exec_any || policy->exec_deny.count > 0;
}

bool exec_gate_enforces(const struct policy *policy)
{
    return policy_limits_programs(policy) && !policy->audit;
}

static enum exec_sequel take_start(struct exec_gate *gate, pid_t thread)
{
    struct start *starts = (void *)gate->starts.data;
    const size_t count = gate->starts.size / sizeof(*starts);

    for (size_t i = 0; i < count; i++) {
        const struct start start = starts[i];

        if (start.thread != thread)
            continue;
        starts[i] = starts[count - 1];
        gate->starts.size -= sizeof(start);
        return start.awaits;
    }
    return SEQUEL_NONE;
}

static void note_start(struct exec_gate *gate, const struct fanotify_event_metadata *event,
                       const struct stat *status)
{
    const struct exec_file file = exec_file_of(status, 0, 0);
    struct known_file *known = &gate->known[file.inode % KNOWN_FILES];
    struct error ignored;

    /* An overlay gives each hard link an inode of its own, under one number. */
    if (status->st_nlink != 1 || !exec_file_is_same(&known->file, &file)) {
        const enum exec_sequel sequel = exec_sequel_of(event->fd);
        const struct ask ask = {ASK_FDS(gate->events.fd, event->fd)};

        if (sequel != SEQUEL_NONE && monitor_ask(OP_MARK_CLOSES, &ask, &ignored) < 0)
            return;
        *known = (struct known_file){file, sequel};
    }
    if (known->sequel != SEQUEL_NONE)
        buffer_add(&gate->starts, &(struct start){event->pid, known->sequel}, sizeof(struct start));
}

/* It fails only if the thread was killed while it waited. */
static void answer(const struct exec_gate *gate, int fd, bool allow)
{
    const struct fanotify_response response = {fd, allow ? FAN_ALLOW : FAN_DENY};

    file_write_all(gate->events.fd, &response, sizeof(response));
}

static int record(const struct exec_gate *gate, struct exec_ruling ruling, pid_t thread,
                  const char *path, struct error *err)
{
    struct walls *walls = gate->walls;
    const struct resolution *numbered = &walls->resolution;
    const struct exec_attempt attempt = {
        .finding = ruling.finding,
        .unenforced = ruling.finding != EXEC_DECLARED && walls->policy->audit,
        .rule = ruling.rule < numbered->program_count ? &numbered->programs[ruling.rule] : NULL,
        .pid = thread,
        .path = path,
    };

    return journal_exec(&walls->journal, &attempt, err);
}

static int judge(struct exec_gate *gate, const struct fanotify_event_metadata *event,
                 enum exec_sequel awaited, struct error *err)
{
    const struct policy *policy = gate->walls->policy;
    struct stat status = {0};
    char path[PATH_MAX];

    (void)fstat(event->fd, &status);

    const struct exec_file file = exec_file_of(&status, 0, 0);
    if (awaited == SEQUEL_LOADER && exec_rules_is_loader(&gate->rules, &file)) {
        answer(gate, event->fd, true);
        return 0;
    }
    if (file_path_of(event->fd, path) < 0)
        path_format(path, "...");

    struct exec_ruling ruling = exec_rules_judge(&gate->rules, policy->exec_any, &file, path);
    if (!policy_limits_programs(policy))
        ruling = (struct exec_ruling){EXEC_DECLARED, EXEC_RULE_NONE};

    const bool allowed = ruling.finding == EXEC_DECLARED;
    if ((allowed || policy->audit) && awaited != SEQUEL_LOADER)
        note_start(gate, event, &status);
    answer(gate, event->fd, allowed || policy->audit);
    /* An exec that succeeds is one line. */
    return allowed && awaited != SEQUEL_NONE ? 0 : record(gate, ruling, event->pid, path, err);
}

static int on_events(void *context, uint32_t ready, struct error *err)
{
    struct exec_gate *gate = context;
    struct fanotify_event_metadata events[EVENTS_AT_ONCE];
    const ssize_t size = read(gate->events.fd, events, sizeof(events));
    int rc = 0;

    (void)ready;
    /* Otherwise the kernel could not open an event's file, and has refused it itself. If that was a
     * close, some thread's exec has failed unheard. */
    if (size < 0 && errno != EAGAIN && errno != EINTR)
        gate->starts.size = 0;
    for (ssize_t i = 0; i < size / (ssize_t)sizeof(*events); i++) {
        const struct fanotify_event_metadata *event = &events[i];
        const enum exec_sequel awaited = take_start(gate, event->pid);

        if (event->mask & FAN_OPEN_EXEC_PERM && rc < 0)
            answer(gate, event->fd, false);
        else if (event->mask & FAN_OPEN_EXEC_PERM)
            rc = judge(gate, event, awaited, err);
        close(event->fd);
    }
    return rc;
}

static struct exec_gate *gate_new(struct walls *walls)
{
    struct exec_gate *gate = malloc(sizeof(*gate));

    if (gate)
        *gate = (struct exec_gate){.walls = walls,
                                   .events = {on_events, gate, -1, 0},
                                   .holders = -1,
                                   .mounts = EXEC_MOUNTS_NONE};
    return gate;
}

/* An open that finds a bounded queue full is allowed. Without O_NONBLOCK, a lease on the file would
 * hold the keeper up. */
static int new_group(void)
{
    return fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC | FAN_NONBLOCK | FAN_UNLIMITED_QUEUE |
                             FAN_UNLIMITED_MARKS | FAN_REPORT_TID,
                         O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static int make_group(struct exec_gate *gate, struct error *err)
{
    gate->events.fd = uncounted_open(new_group);
    if (gate->events.fd >= 0)
        return 0;
    return error_code(err, gate->events.fd,
                      "cannot wall programs, which here needs CONFIG_FANOTIFY_ACCESS_PERMISSIONS");
}

static int listen_to_execs(struct exec_gate *gate, struct error *err)
{
    const int rc = loop_watch(&gate->walls->loop, &gate->events, EPOLLIN);

    if (rc < 0)
        return error_code(err, rc, "cannot watch the target's programs");
    exec_grants_offer(&gate->grants, gate->walls, &gate->rules);
    return exec_mounts_open(&gate->mounts, gate->walls, gate->events.fd, err);
}

/* Where nothing is enforced, a dead keeper must not hold an exec up. */
static int raise_gate(struct exec_gate *gate, int live, const struct cgroup_group *group,
                      struct error *err)
{
    const int rc = make_group(gate, err) ?: listen_to_execs(gate, err);

    if (rc < 0 || !exec_gate_enforces(gate->walls->policy))
        return rc;
    closep(&gate->holders);
    gate->holders = exec_holders_start(live, gate->events.fd, group, err);
    return gate->holders < 0 ? gate->holders : 0;
}

int exec_gate_open(struct walls *walls, int live, const struct cgroup_group *group,
                   struct exec_rules *rules, struct exec_gate **out, struct error *err)
{
    struct exec_gate *gate = *out = gate_new(walls);

    if (!gate)
        return error_memory(err);
    gate->rules = *rules;
    *rules = (struct exec_rules){0};
    return exec_rules_store(&gate->rules, walls->claim.live, err)
               ?: raise_gate(gate, live, group, err);
}

int exec_gate_resume(struct walls *walls, int live, const struct cgroup_group *group,
                     struct exec_gate **out, bool *fell, struct error *err)
{
    struct exec_gate *gate = *out = gate_new(walls);
    const int rc = gate ? exec_rules_load(&gate->rules, walls->claim.live, err) : error_memory(err);

    if (!gate || rc < 0)
        return rc;
    gate->holders = exec_holders_open(live);
    gate->events.fd = exec_holders_borrow(gate->holders);
    *fell = gate->events.fd < 0 && exec_gate_enforces(walls->policy);
    if (gate->events.fd < 0)
        return raise_gate(gate, live, group, err);
    /* What the dead keeper had read waits under the number of a descriptor that it had. */
    for (int fd = 0; fd < DESCRIPTORS_MAX; fd++)
        answer(gate, fd, false);
    return listen_to_execs(gate, err);
}

const struct exec_rules *exec_gate_rules(const struct exec_gate *gate)
{
    return &gate->rules;
}

void exec_gate_end(struct exec_gate **gate)
{
    if (*gate)
        exec_holders_dismiss((*gate)->holders);
    exec_gate_freep(gate);
}

void exec_gate_clear(int live)
{
    cleanup_close int holders = exec_holders_open(live);

    exec_holders_dismiss(holders);
}

void exec_gate_freep(struct exec_gate **gate)
{
    if (!*gate)
        return;
    (*gate)->walls->own_programs = NULL;
    exec_mounts_close(&(*gate)->mounts);
    loop_watch(&(*gate)->walls->loop, &(*gate)->events, 0);
    closep(&(*gate)->events.fd);
    closep(&(*gate)->holders);
    exec_rules_free(&(*gate)->rules);
    buffer_free(&(*gate)->starts);
    free(take_pointer(gate));
}
