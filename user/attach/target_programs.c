#include "attach/target_programs.h"

#include "attach/lookup.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "plan/resolve.h"
#include "sandbox/sandbox.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum {
    MAX_ANCESTORS = 1024,
    MAX_STATUS_SIZE = 1024 * 1024,
    MAX_RUNNING_NOTES = 20,
};

/* The kernel's number for a program rule: the allows in order, and then the denies. */
static size_t number_of_program(const struct policy *policy, const struct program *program)
{
    if (!program->deny)
        return (size_t)(program->rule - policy->exec_allow.items);
    return policy->exec_allow.count + (size_t)(program->rule - policy->exec_deny.items);
}

static int add_program(struct resolution *out, const char *path, bool deny,
                       const struct entry *rule)
{
    struct program *slot = array_push(&out->programs, &out->program_count, sizeof(*slot));

    if (!slot)
        return -ENOMEM;
    *slot = (struct program){.path = strdup(path), .deny = deny, .rule = rule};
    return slot->path ? 0 : -ENOMEM;
}

static int add_socket(struct resolution *out, const struct net_rule *rule)
{
    struct exposure *slot = array_push(&out->exposures, &out->exposure_count, sizeof(*slot));

    if (!slot)
        return -ENOMEM;
    *slot = (struct exposure){EXPOSURE_SOCKET, strdup(rule->destination.name), NULL, rule->origin};
    return slot->path ? 0 : -ENOMEM;
}

int target_programs_recall(const struct policy *policy, struct resolution *out, struct error *err)
{
    int rc = 0;

    *out = (struct resolution){0};
    for (size_t i = 0; rc == 0 && i < policy->exec_allow.count; i++)
        rc = add_program(out, "", false, &policy->exec_allow.items[i]);
    for (size_t i = 0; rc == 0 && i < policy->exec_deny.count; i++)
        rc = add_program(out, "", true, &policy->exec_deny.items[i]);
    for (size_t i = 0; rc == 0 && i < policy->net_count; i++)
        if (!policy->net[i].deny && policy->net[i].destination.kind == DESTINATION_UNIX)
            rc = add_socket(out, &policy->net[i]);
    return rc < 0 ? error_memory(err) : 0;
}

static size_t number_of_socket(const struct resolution *numbered, const char *path)
{
    size_t number = 0;

    while (number < numbered->exposure_count && strcmp(numbered->exposures[number].path, path) != 0)
        number++;
    return number;
}

static mode_t kind_of(enum file_role role, const struct program *program)
{
    return role == FILE_SOCKET ? S_IFSOCK : program && program->directory ? S_IFDIR : S_IFREG;
}

/* `path` was free of links when it was found. A running workload may have changed that since, and
 * a link or a directory in a program's place would declare something else. */
static int open_found(const struct site *site, const char *path, mode_t kind)
{
    cleanup_close int fd =
        file_open(site->root, path, O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
    struct stat status;

    if (fd < 0)
        return fd;
    if (fstat(fd, &status) < 0)
        return -errno;
    return (status.st_mode & S_IFMT) == kind ? take_fd(&fd) : -ESTALE;
}

/* Where the files are declared: to the guard, or else in `rules`. */
struct declaring {
    const struct target_programs *wall;
    struct exec_rules *rules;
    struct apart_files view;
};

static int list_file(const struct declaring *to, int fd, enum file_role role,
                     const struct program *program, uint32_t number, struct error *err)
{
    const enum exec_role listed = role == FILE_LOADER                        ? EXEC_ROLE_LOADER
                                  : role == FILE_DENIED                      ? EXEC_ROLE_DENIED
                                  : program->directory && !program->writable ? EXEC_ROLE_BELOW
                                                                             : EXEC_ROLE_NAMED;
    struct stat status;

    if (program && program->directory)
        return exec_rules_add_directory(to->rules, &to->view, program->path, listed, number, err);
    if (fstat(fd, &status) < 0)
        return error_errno(err, "cannot identify a program of the target's");
    exec_rules_put(to->rules, exec_file_of(&status, listed, number));
    return 0;
}

/* `program` is NULL for a socket or a loader. */
static int declare(const struct declaring *to, const char *path, enum file_role role,
                   const struct program *program, size_t number, struct error *err)
{
    const struct target_programs *wall = to->wall;
    cleanup_close int fd = role == FILE_LOADER
                               ? site_open_file(wall->site, path, O_PATH)
                               : open_found(wall->site, path, kind_of(role, program));
    const bool frozen = role == FILE_PROGRAM && program->directory && !program->writable;

    if (role == FILE_LOADER && (fd == -ENOENT || fd == -ENOTDIR))
        return 0;
    if (fd >= 0 && to->rules)
        return role == FILE_SOCKET ? 0 : list_file(to, fd, role, program, (uint32_t)number, err);

    const int rc = fd < 0 ? fd
                          : guard_file_lasting(wall->kernel, cgroup_group_session(wall->group), fd,
                                               role, (uint32_t)number, frozen);
    return rc < 0 ? error_code(err, rc, "cannot identify the target's %.400s", path) : 0;
}

static int declare_all(const struct declaring *to, const struct resolution *found,
                       struct resolution *numbered, struct error *err)
{
    const struct policy *policy = to->wall->policy;
    int rc = 0;

    /* Backwards, so that of two rules for one file the first is the one that is named. */
    for (size_t i = found->program_count; rc == 0 && i-- > 0;) {
        const struct program *program = &found->programs[i];

        rc = declare(to, program->path, program->deny ? FILE_DENIED : FILE_PROGRAM, program,
                     number_of_program(policy, program), err);
        /*
         * Also list it after the numbered rules, so that the journal can recognise a replaced
         * program by its path.
         */
        if (rc == 0 && add_program(numbered, program->path, program->deny, program->rule) < 0)
            rc = error_memory(err);
    }
    for (size_t i = 0; rc == 0 && (to->rules || !policy->exec_any) && sandbox_loaders[i]; i++)
        rc = declare(to, sandbox_loaders[i], FILE_LOADER, NULL, 0, err);
    for (size_t i = 0; rc == 0 && i < found->exposure_count; i++)
        rc = declare(to, found->exposures[i].source, FILE_SOCKET, NULL,
                     number_of_socket(numbered, found->exposures[i].path), err);
    return rc;
}

/* With `rules` NULL, it declares them to the guard. */
int target_programs_list(const struct target_programs *wall, struct resolution *out,
                         struct exec_rules *rules, struct strings *notes, struct error *err)
{
    cleanup(resolution_free) struct resolution found = {0};
    cleanup(lookup_view_close) struct apart_files view = {.root = -1};
    int rc = target_programs_recall(wall->policy, out, err);

    rc = rc
             ?: lookup_policy(wall->policy, wall->request, wall->target, wall->site, &view, &found,
                              notes, err);
    return rc ?: declare_all(&(struct declaring){wall, rules, view}, &found, out, err);
}

/* 0 if the process has gone. */
static uint32_t mounts_of(pid_t pid)
{
    char path[PATH_MAX];
    struct stat status;

    path_format(path, "/proc/%d/ns/mnt", pid);
    return stat(path, &status) < 0 ? 0 : (uint32_t)status.st_ino;
}

/* 0 if it has gone, or has none. */
static pid_t parent_of(pid_t pid)
{
    static const char key[] = "\nPPid:";
    cleanup(buffer_free) struct buffer text = {0};
    char path[PATH_MAX];

    path_format(path, "/proc/%d/status", pid);
    const char *line = file_read(AT_FDCWD, path, MAX_STATUS_SIZE, &text) < 0
                           ? NULL
                           : strstr(buffer_text(&text), key);
    return line ? (pid_t)strtol(line + strlen(key), NULL, 10) : 0;
}

static int list_processes(const struct target_programs *wall, struct buffer *pids,
                          struct error *err)
{
    const int rc = cgroup_group_processes(wall->group, pids);

    return rc < 0 ? error_code(err, rc, "cannot list the target's processes") : 0;
}

static pid_t process_at(const struct buffer *pids, size_t offset)
{
    pid_t pid;

    memcpy(&pid, pids->data + offset, sizeof(pid));
    return pid;
}

/*
 * Finds the runtime's mount namespace. Nothing that runs there is judged, so in any doubt `out` is
 * 0, for none.
 */
static int find_runtime_mounts(const struct target_programs *wall, uint32_t *out, struct error *err)
{
    cleanup(buffer_free) struct buffer pids = {0};
    pid_t runtime = wall->target->pid;

    /* A hook is the runtime's child. */
    if (wall->target->starting) {
        *out = mounts_of(getpid());
        return 0;
    }
    for (int i = 0; runtime > 0 && cgroup_group_has(wall->group, runtime); i++)
        runtime = i < MAX_ANCESTORS ? parent_of(runtime) : 0;
    *out = mounts_of(runtime);

    const int rc = list_processes(wall, &pids, err);
    for (size_t at = 0; at < pids.size; at += sizeof(pid_t))
        if (mounts_of(process_at(&pids, at)) == *out)
            *out = 0;
    return rc;
}

int target_programs_raise(const struct target_programs *wall, struct resolution *out,
                          struct strings *notes, struct error *err)
{
    const struct policy *policy = wall->policy;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    struct session_guard guard = {
        .flags = GUARD_TARGET | (policy->exec_any ? GUARD_EXEC_ANY : 0U) |
                 (policy->audit ? GUARD_AUDIT : 0U) |
                 (wall->site->own_network ? GUARD_OWN_STACK : 0U),
        .since = (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec,
    };
    int rc = target_programs_list(wall, out, NULL, notes, err);

    if (rc == 0 && wall->site->own_mounts)
        rc = find_runtime_mounts(wall, &guard.runtime_mounts, err);
    if (rc < 0)
        return rc;
    rc = guard_publish(wall->kernel, cgroup_group_session(wall->group), &guard);
    return rc < 0 ? error_code(err, rc, "cannot put the target under its BPF guard") : 0;
}

static int would_start(const struct target_programs *wall, const struct exec_rules *rules, int fd,
                       const char *path)
{
    struct stat status;

    if (!rules)
        return guard_would_start(wall->kernel, cgroup_group_session(wall->group), fd);
    if (fstat(fd, &status) < 0)
        return -errno;

    const struct exec_file file = exec_file_of(&status, 0, 0);
    return exec_rules_judge(rules, wall->policy->exec_any, &file, path).finding == EXEC_DECLARED;
}

/* Returns 1, and the program's path, if the process runs one that could not be started now. */
static int runs_undeclared(const struct target_programs *wall, const struct exec_rules *rules,
                           pid_t pid, char path[PATH_MAX])
{
    path_format(path, "/proc/%d/exe", pid);

    cleanup_close int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ESRCH ? 0 : -errno;

    if (file_path_of(fd, path) < 0)
        path_format(path, "?");

    const int rc = would_start(wall, rules, fd, path);
    return rc < 0 ? rc : !rc;
}

int target_programs_report(const struct target_programs *wall, const struct exec_rules *rules,
                           struct journal *journal, struct strings *notes, struct error *err)
{
    cleanup(buffer_free) struct buffer pids = {0};
    char path[PATH_MAX];
    size_t count = 0;
    int rc = list_processes(wall, &pids, err);

    for (size_t at = 0; rc >= 0 && at < pids.size; at += sizeof(pid_t)) {
        const pid_t pid = process_at(&pids, at);
        const struct event event = {
            .type = EVENT_EXEC,
            .verdict = VERDICT_DENY,
            .reason = REASON_RUNNING,
            .unenforced = true,
            .quiet = true,
            .pid = (uint32_t)pid,
            .path = path,
        };

        rc = runs_undeclared(wall, rules, pid, path);
        if (rc < 0)
            return error_code(err, rc, "cannot judge the program of process %d", pid);
        if (rc == 0)
            continue;
        if (++count <= MAX_RUNNING_NOTES &&
            strings_addf(notes, "process %d runs %s, which the policy does not allow; it runs on",
                         pid, path) < 0)
            return error_memory(err);
        rc = journal_add(journal, &event, err);
    }
    if (count > MAX_RUNNING_NOTES &&
        strings_addf(notes, "%zu more such processes are on the record",
                     count - MAX_RUNNING_NOTES) < 0)
        return error_memory(err);
    return rc < 0 ? rc : 0;
}
