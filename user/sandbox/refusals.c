#include "sandbox/refusals.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/filter.h"
#include "sandbox/noexec.h"

#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

enum {
    NO_DIRECTORY = -1 /* the path starts at the working directory */
};

/* Where a call has a path that it changes. One with two such paths has two rows. */
static const struct change {
    long number;
    int directory;
    int path;
    bool follows;
} changes[] = {
    {SYS_openat, 0, 1, true},
    {SYS_fchmodat, 0, 1, true},
    {SYS_truncate, NO_DIRECTORY, 0, true},
    {SYS_unlinkat, 0, 1, false},
    {SYS_mkdirat, 0, 1, false},
    {SYS_symlinkat, 1, 2, false},
    {SYS_linkat, 2, 3, false},
    {SYS_renameat, 0, 1, false},
    {SYS_renameat, 2, 3, false},
    {SYS_renameat2, 0, 1, false},
    {SYS_renameat2, 2, 3, false},
#ifdef SYS_open
    {SYS_open, NO_DIRECTORY, 0, true},
    {SYS_creat, NO_DIRECTORY, 0, true},
    {SYS_chmod, NO_DIRECTORY, 0, true},
    {SYS_unlink, NO_DIRECTORY, 0, false},
    {SYS_rmdir, NO_DIRECTORY, 0, false},
    {SYS_mkdir, NO_DIRECTORY, 0, false},
    {SYS_symlink, NO_DIRECTORY, 1, false},
    {SYS_link, NO_DIRECTORY, 1, false},
    {SYS_rename, NO_DIRECTORY, 0, false},
    {SYS_rename, NO_DIRECTORY, 1, false},
#endif
};

static bool is_plain_access(long number)
{
#ifdef SYS_access
    return number == SYS_access;
#else
    (void)number;
    return false;
#endif
}

/* Whether some place that may hold programs is on a noexec mount. */
static bool has_closed_place(const struct sandbox_spec *spec)
{
    const struct resolution *resolution = spec->resolution;
    struct stat info;

    for (size_t i = 0; i < spec->layout.count; i++)
        if ((spec->layout.entries[i].flags & LAYOUT_WRITABLE) &&
            !noexec_is_lifted(spec, spec->layout.entries[i].path))
            return true;
    for (size_t i = 0; i < resolution->exposure_count; i++) {
        const struct exposure *exposure = &resolution->exposures[i];

        if (exposure->kind == EXPOSURE_READ && !noexec_is_lifted(spec, exposure->path) &&
            stat(exposure->path, &info) == 0 && S_ISDIR(info.st_mode))
            return true;
    }
    return !noexec_is_lifted(spec, "/usr/bin");
}

static bool has_deny(const struct resolution *resolution)
{
    for (size_t i = 0; i < resolution->program_count; i++)
        if (resolution->programs[i].deny)
            return true;
    return false;
}

static bool is_held(const struct layout *layout, const char *path)
{
    for (size_t i = 0; i < layout->count; i++)
        if (layout->entries[i].kind == LAYOUT_PROTECT &&
            (!path || path_is_within(path, layout->entries[i].path)))
            return true;
    return false;
}

unsigned refusals_filter_options(const struct sandbox_spec *spec)
{
    const bool code = spec->engine == ENGINE_LANDLOCK &&
                      (has_deny(spec->resolution) || (!spec->exec_any && has_closed_place(spec)));

    return (code ? FILTER_NOTIFY_CODE : 0U) |
           (is_held(&spec->layout, NULL) ? FILTER_NOTIFY_WRITES : 0U);
}

static bool has_mount_flag(int fd, unsigned long flag)
{
    struct statvfs mount;

    return fd >= 0 && fstatvfs(fd, &mount) == 0 && (mount.f_flag & flag);
}

/* Whether it is cordon that made the file's mount noexec. Fills `path` if so. */
static bool is_walled_off(const struct watcher *watcher, int fd, char path[PATH_MAX])
{
    return has_mount_flag(fd, ST_NOEXEC) && file_path_of(fd, path) == 0 &&
           !noexec_is_hosts(&watcher->spec->layout, path);
}

static bool may_execute(const struct sandbox_user *user, const struct stat *info)
{
    bool in_group = info->st_gid == user->gid;

    for (size_t i = 0; i < user->group_count; i++)
        in_group |= info->st_gid == user->groups[i];
    return info->st_mode & (info->st_uid == user->uid ? S_IXUSR : in_group ? S_IXGRP : S_IXOTH);
}

/* The answer is the host's: an undeclared program looks executable, as it does on `bpf-lsm`. Its
 * caller then tries it, and is refused on the record, instead of passing over it in silence. */
static int judge_access(struct watcher *watcher, const struct stopped_call *call)
{
    const struct seccomp_data *data = &call->notice.data;
    const bool at = !is_plain_access(data->nr);
    const int mode = (int)data->args[at + 1];
    char path[PATH_MAX];
    struct stat info;

    if ((data->nr == SYS_faccessat2 && ((int)data->args[3] & ~AT_EACCESS)) ||
        tracee_read_string(&watcher->tracee, data->args[at], path, sizeof(path)) < 0)
        return CALL_PROCEED;

    cleanup_close int fd =
        tracee_open_at(&watcher->tracee, at ? (int)data->args[0] : AT_FDCWD, path, 0);
    if (fd < 0 || fstat(fd, &info) < 0 || !S_ISREG(info.st_mode) ||
        !may_execute(&watcher->spec->user, &info) || !is_walled_off(watcher, fd, path))
        return CALL_PROCEED;
    return faccessat(fd, "", mode & ~X_OK, AT_EMPTY_PATH | AT_EACCESS) < 0 ? -errno : 0;
}

/* Audit mode has no noexec mounts, so there a library counts if the session can write it. */
static bool would_not_map(const struct watcher *watcher, int fd, char path[PATH_MAX])
{
    if (!watcher->spec->audit)
        return is_walled_off(watcher, fd, path);
    return fd >= 0 && !has_mount_flag(fd, ST_RDONLY) && file_path_of(fd, path) == 0 &&
           !strstr(path, "/memfd:");
}

/* Unlike the path in an exec, the program that a process runs cannot change behind this look. So a
 * loader that got past the watcher is stopped here, before it has mapped any code. */
static int judge_mapping(struct watcher *watcher, const struct stopped_call *call)
{
    const bool audit = watcher->spec->audit;
    char path[PATH_MAX];
    struct exec_attempt attempt = {.path = path, .unenforced = audit};
    struct stat info;

    if (!audit && watcher_runs_loader(watcher, path)) {
        attempt.finding = EXEC_LOADER;
        return watcher_tell(watcher, call, &attempt) ?: -EACCES;
    }

    cleanup_close int fd = tracee_open_descriptor(&watcher->tracee, (int)call->notice.data.args[4]);
    if (!would_not_map(watcher, fd, path) || fstat(fd, &info) < 0 || !S_ISREG(info.st_mode))
        return CALL_PROCEED;
    watcher_judge(watcher, &info, &attempt);
    if (audit && attempt.finding == EXEC_DECLARED)
        return CALL_PROCEED;
    if (attempt.finding != EXEC_DENIED) {
        attempt.finding = EXEC_LIBRARY;
        attempt.rule = NULL;
    }
    return watcher_tell(watcher, call, &attempt) ?: CALL_PROCEED;
}

/* Whether the call would change a held file, or make one in a held directory. Fills `path` if so.
 */
static bool changes_held(struct watcher *watcher, const struct seccomp_data *data,
                         const struct change *change, char path[PATH_MAX])
{
    const int directory =
        change->directory == NO_DIRECTORY ? AT_FDCWD : (int)data->args[change->directory];
    struct tracee *tracee = &watcher->tracee;
    char given[PATH_MAX];
    char real[PATH_MAX];
    const char *new_name = NULL;

    if (tracee_read_string(tracee, data->args[change->path], given, sizeof(given)) < 0)
        return false;

    cleanup_close int fd =
        tracee_open_at(tracee, directory, given, change->follows ? 0 : O_NOFOLLOW);
    if (fd == -ENOENT) {
        const char *slash = strrchr(given, '/');

        new_name = slash ? slash + 1 : given;
        path_format(real, "%.*s.", (int)(new_name - given), given);
        fd = tracee_open_at(tracee, directory, real, 0);
    }
    return has_mount_flag(fd, ST_RDONLY) && file_path_of(fd, real) == 0 &&
           is_held(&watcher->spec->layout, real) &&
           path_format(path, "%s%s%s", real, new_name ? "/" : "", new_name ?: "") == 0;
}

static int judge_change(struct watcher *watcher, const struct stopped_call *call)
{
    const struct seccomp_data *data = &call->notice.data;
    char path[PATH_MAX];

    for (const struct change *change = changes; change < changes + ARRAY_SIZE(changes); change++)
        if (change->number == data->nr && changes_held(watcher, data, change, path))
            return watcher_tell(watcher, call,
                                &(struct exec_attempt){.finding = EXEC_HELD, .path = path})
                       ?: CALL_PROCEED;
    return CALL_PROCEED;
}

int refusals_judge(struct watcher *watcher, const struct stopped_call *call)
{
    const long number = call->notice.data.nr;
    const bool readable = tracee_begin(&watcher->tracee, (pid_t)call->notice.pid, NULL);

    /* This one needs none of the process's memory, which Yama may keep closed. */
    if (number == SYS_mmap)
        return judge_mapping(watcher, call);
    if (!readable)
        return CALL_PROCEED;
    if (is_plain_access(number) || number == SYS_faccessat || number == SYS_faccessat2)
        return judge_access(watcher, call);
    return judge_change(watcher, call);
}
