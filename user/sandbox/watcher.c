#include "sandbox/watcher.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <linux/binfmts.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum {
    INTERPRETERS_MAX = 5,
    CLIMB_MAX = 256
};

struct known_file {
    const struct program *rule; /* NULL for a loader */
    struct stat info;
};

static int note_file(struct watcher *watcher, const char *path, uint64_t resolve,
                     const struct program *rule)
{
    cleanup_close int fd = file_open(watcher->tracee.root, path, O_PATH, RESOLVE_IN_ROOT | resolve);

    if (fd < 0)
        return 0;

    struct known_file *file = array_push(&watcher->files, &watcher->file_count, sizeof(*file));
    if (!file)
        return -ENOMEM;
    file->rule = rule;
    return fstat(fd, &file->info) < 0 ? -errno : 0;
}

/* A later finding replaces an earlier one only if it weighs more. */
static void weigh(struct exec_attempt *attempt, enum exec_finding finding,
                  const struct program *rule)
{
    static const int weights[] = {[EXEC_UNDECLARED] = 0,
                                  [EXEC_LOADER] = 1,
                                  [EXEC_CHANGED] = 2,
                                  [EXEC_DECLARED] = 3,
                                  [EXEC_DENIED] = 4};

    if (weights[finding] > weights[attempt->finding] ||
        (finding == attempt->finding && !attempt->rule)) {
        attempt->finding = finding;
        attempt->rule = rule;
    }
}

static enum exec_finding compare(const struct known_file *known, const struct stat *now)
{
    const struct stat *then = &known->info;

    if (!known->rule)
        return EXEC_LOADER;
    if (known->rule->deny)
        return EXEC_DENIED;
    return then->st_size == now->st_size && then->st_mtim.tv_sec == now->st_mtim.tv_sec &&
                   then->st_mtim.tv_nsec == now->st_mtim.tv_nsec
               ? EXEC_DECLARED
               : EXEC_CHANGED;
}

/* Whether it is a copy that `cordon allow` mounted (slots.h), and its time is not up. The root's
 * other files are not executable. */
static bool is_granted(const struct watcher *watcher, const struct stat *info)
{
    const uint64_t deadline = (uint64_t)info->st_atim.tv_sec * NS_PER_SECOND;

    return info->st_dev == watcher->root_device && (!deadline || clock_boot() < deadline);
}

void watcher_judge(const struct watcher *watcher, const struct stat *info,
                   struct exec_attempt *attempt)
{
    attempt->finding =
        watcher->spec->exec_any || is_granted(watcher, info) ? EXEC_DECLARED : EXEC_UNDECLARED;
    attempt->rule = NULL;
    for (size_t i = 0; i < watcher->file_count; i++) {
        const struct known_file *known = &watcher->files[i];
        if (known->info.st_ino == info->st_ino && known->info.st_dev == info->st_dev)
            weigh(attempt, compare(known, info), known->rule);
    }
    for (size_t i = 0; i < watcher->spec->resolution->program_count; i++) {
        const struct program *rule = &watcher->spec->resolution->programs[i];
        /* The loader starts whatever it is given, so no directory rule covers it. */
        if (rule->directory && (rule->deny || attempt->finding != EXEC_LOADER) &&
            path_is_within(attempt->path, rule->path))
            weigh(attempt, rule->deny ? EXEC_DENIED : EXEC_DECLARED, rule);
    }
}

/* A file whose path is too long is named by the start of that path, and "...". */
static void name_file(const struct watcher *watcher, int fd, char path[PATH_MAX])
{
    char top[PATH_MAX];

    if (file_path_of(fd, path) == 0)
        return;

    cleanup_close int at = tracee_open_path(&watcher->tracee, ".");
    for (int step = 0; at >= 0 && step < CLIMB_MAX; step++) {
        if (file_path_of(at, top) == 0 && path_format(path, "%s/...", top) == 0)
            return;

        const int parent = file_open(at, "..", O_PATH, 0);
        close(at);
        at = parent;
    }
    path_format(path, "...");
}

/* Opens the interpreter of a script; -ENOEXEC for any other file. */
static int open_interpreter(const struct watcher *watcher, int fd, const struct stat *info)
{
    /* Without O_NONBLOCK a lease would hold the helper here. */
    cleanup_close int file = file_reopen(fd, O_RDONLY | O_NONBLOCK);
    char line[BINPRM_BUF_SIZE + 1] = "";

    /* No interpreter could read it either. The session's own file is refused: it may hide a #!. */
    if (file == -EACCES)
        return info->st_uid == watcher->spec->user.uid ? -EACCES : -ENOEXEC;
    if (file < 0)
        return -ETXTBSY;
    if (read(file, line, BINPRM_BUF_SIZE) < 2 || strncmp(line, "#!", 2) != 0)
        return -ENOEXEC;

    char *path = line + 2 + strspn(line + 2, " \t");
    path[strcspn(path, " \t\n")] = '\0';
    return path[0] ? tracee_open_path(&watcher->tracee, path) : -ENOEXEC;
}

/* Audit mode lets an undeclared script run, and a policy for it needs its interpreter too. Returns
 * `path`, or NULL. */
static const char *find_undeclared_interpreter(const struct watcher *watcher, int script,
                                               const struct stat *script_info, char path[PATH_MAX])
{
    cleanup_close int fd = open_interpreter(watcher, script, script_info);
    struct exec_attempt attempt = {.path = path};
    struct stat info;

    if (fd < 0 || fstat(fd, &info) < 0 || !S_ISREG(info.st_mode))
        return NULL;
    name_file(watcher, fd, path);
    watcher_judge(watcher, &info, &attempt);
    return attempt.finding == EXEC_UNDECLARED ? path : NULL;
}

/* Judges the program at `*fd`, then each interpreter. Returns 0 with the finding for the program,
 * or for the first that is not declared; or the errno of an exec that comes to no decision. */
static int examine(const struct watcher *watcher, int *fd, struct exec_attempt *attempt,
                   char paths[2][PATH_MAX])
{
    struct exec_attempt step = *attempt;

    for (int depth = 0; depth <= INTERPRETERS_MAX; depth++) {
        struct statvfs mount;
        struct stat info;
        if (*fd < 0)
            return *fd == -ENOEXEC ? 0 : *fd;
        if (fstat(*fd, &info) < 0 || !S_ISREG(info.st_mode) || !(info.st_mode & 0111))
            return -EACCES;

        step.path = paths[depth > 0];
        name_file(watcher, *fd, paths[depth > 0]);
        watcher_judge(watcher, &info, &step);
        /* The kernel will refuse it. It could also be a credential, whose opening waits for the
         * supervisor. */
        const bool noexec = fstatvfs(*fd, &mount) < 0 || (mount.f_flag & ST_NOEXEC);
        if (step.finding == EXEC_DECLARED && noexec) {
            step.finding = EXEC_UNDECLARED;
            step.rule = NULL;
        }
        step.unenforced = watcher->spec->audit && step.finding != EXEC_DECLARED && !noexec;
        if (depth == 0 || step.finding != EXEC_DECLARED)
            *attempt = step;
        if (depth == 0 && step.unenforced)
            attempt->interpreter = find_undeclared_interpreter(watcher, *fd, &info, paths[1]);
        if (step.finding != EXEC_DECLARED)
            return 0;

        const int next = open_interpreter(watcher, *fd, &info);
        close(*fd);
        *fd = next;
    }
    return -ELOOP;
}

static int report(struct watcher *watcher, const struct exec_attempt *attempt)
{
    const struct program *rules = watcher->spec->resolution->programs;
    struct exec_report flat;

    flat.finding = attempt->finding;
    flat.unenforced = attempt->unenforced;
    flat.rule = attempt->rule ? (int32_t)(attempt->rule - rules) : EXEC_NO_RULE;
    flat.pid = attempt->pid;
    flat.group = attempt->group;
    flat.has_interpreter = attempt->interpreter != NULL;

    char *end = stpcpy(stpcpy(flat.texts, attempt->program) + 1, attempt->path) + 1;
    for (size_t i = 0; attempt->argv && i < attempt->argv->count; i++)
        end = stpcpy(end, attempt->argv->items[i]) + 1;
    if (attempt->interpreter)
        end = stpcpy(end, attempt->interpreter) + 1;

    const size_t size = (size_t)(end - (char *)&flat);
    const int rc = send(watcher->reports, &flat, size, MSG_NOSIGNAL) < 0 ? -errno : 0;
    explicit_bzero(&flat, size);
    watcher->unacknowledged = rc == 0;
    return rc;
}

/* Leaves `path` empty if the kernel does not tell. */
static void name_program(const struct tracee *tracee, char path[PATH_MAX])
{
    char link[32];

    snprintf(link, sizeof(link), "/proc/%d/exe", tracee->pid);

    const ssize_t size = tracee->loan ? 0 : readlink(link, path, PATH_MAX - 1);
    path[size > 0 ? size : 0] = '\0';
}

int watcher_tell(struct watcher *watcher, const struct stopped_call *call,
                 const struct exec_attempt *found)
{
    struct exec_attempt attempt = *found;
    char program[PATH_MAX];

    if (!watcher_is_ready(watcher))
        return WATCHER_BUSY;
    name_program(&watcher->tracee, program);
    attempt.pid = watcher->tracee.pid;
    attempt.group = call->loan.group;
    attempt.program = program;
    return stopped_is_waiting(call) ? report(watcher, &attempt) : -ESRCH;
}

bool watcher_runs_loader(const struct watcher *watcher, char path[PATH_MAX])
{
    struct exec_attempt attempt = {.path = ""};
    struct stat info;

    if (path_format(path, "/proc/%d/exe", watcher->tracee.pid) < 0 || stat(path, &info) < 0)
        return false;
    watcher_judge(watcher, &info, &attempt);
    if (attempt.finding == EXEC_LOADER)
        name_program(&watcher->tracee, path);
    return attempt.finding == EXEC_LOADER;
}

int watcher_judge_exec(struct watcher *watcher, const struct stopped_call *call)
{
    cleanup(strings_wipe) struct strings argv = {0};
    char paths[2][PATH_MAX];
    /* A process that cannot be inspected is left to Landlock and the mounts. */
    struct exec_attempt attempt = {.finding = EXEC_DECLARED, .path = "...", .argv = &argv};

    if (!watcher_is_ready(watcher))
        return WATCHER_BUSY;
    if (tracee_begin(&watcher->tracee, (pid_t)call->notice.pid, &call->loan)) {
        cleanup_close int fd = tracee_open_program(&watcher->tracee, &call->notice);
        const int undecided = examine(watcher, &fd, &attempt, paths);

        if (undecided)
            return undecided;
        tracee_read_arguments(&watcher->tracee, &call->notice, &argv);
    }
    return watcher_tell(watcher, call, &attempt)
               ?: attempt.finding == EXEC_DECLARED || attempt.unenforced ? CALL_PROCEED
                                                                         : -EACCES;
}

/* Once the supervisor is gone the watcher counts as ready, and each report fails. */
bool watcher_is_ready(struct watcher *watcher)
{
    char byte;

    if (!watcher->in_turn)
        return false;
    if (watcher->unacknowledged && (recv(watcher->reports, &byte, 1, 0) >= 0 || errno != EAGAIN))
        watcher->unacknowledged = false;
    return !watcher->unacknowledged;
}

int watcher_begin(struct watcher *watcher, int root)
{
    const struct sandbox_spec *spec = watcher->spec;
    struct stat info;
    int rc = fstat(root, &info) < 0 ? -errno : 0;

    watcher->tracee.root = root;
    if (rc < 0 || spec->engine != ENGINE_LANDLOCK)
        return rc;
    watcher->root_device = info.st_dev;
    for (size_t i = 0; rc == 0 && !spec->exec_any && sandbox_loaders[i]; i++)
        rc = note_file(watcher, sandbox_loaders[i], RESOLVE_NO_MAGICLINKS, NULL);
    for (size_t i = 0; rc == 0 && i < spec->resolution->program_count; i++) {
        const struct program *rule = &spec->resolution->programs[i];
        if (!rule->directory)
            rc = note_file(watcher, rule->path, RESOLVE_NO_SYMLINKS, rule);
    }
    return rc;
}
