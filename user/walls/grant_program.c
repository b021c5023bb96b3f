#include "walls/grant_program.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "protocol/ask.h"
#include "protocol/place.h"
#include "sandbox/sandbox.h"
#include "sandbox/slots.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static bool is_read_only_system(const struct walls *walls, const char *path)
{
    const struct resolution *resolution = &walls->resolution;
    const char *workspace = walls->workspace;

    for (size_t i = 0; i < resolution->exposure_count; i++)
        if (resolution->exposures[i].kind == EXPOSURE_WRITE &&
            path_is_within(path, resolution->exposures[i].path))
            return false;
    return resolve_is_system(path) && !strstr(path, "/.") && !strstr(path, "//") &&
           !(workspace && path_is_within(path, workspace));
}

static bool covers(const struct program *rule, const char *path, const struct stat *file)
{
    struct stat named;

    if (rule->directory)
        return path_is_within(path, rule->path);
    /* A deny holds for the file's other hard links too. */
    return strcmp(path, rule->path) == 0 ||
           (rule->deny && stat(rule->path, &named) == 0 && named.st_dev == file->st_dev &&
            named.st_ino == file->st_ino);
}

/* On `landlock` the kernel cannot be asked, so the rules and the file's mount tell. */
static enum program_standing standing_of(const struct walls *walls, int fd)
{
    const struct resolution *resolution = &walls->resolution;
    bool declared = walls->policy->exec_any;
    char path[PATH_MAX];
    struct statvfs mount;
    struct stat file;

    if (file_path_of(fd, path) < 0 || fstat(fd, &file) < 0 || fstatvfs(fd, &mount) < 0)
        return PROGRAM_IS_NO_FILE;
    for (size_t i = 0; i < resolution->program_count; i++) {
        if (!covers(&resolution->programs[i], path, &file))
            continue;
        if (resolution->programs[i].deny)
            return PROGRAM_IS_DENIED;
        declared = true;
    }
    return walls->policy->audit || (declared && !(mount.f_flag & ST_NOEXEC))
               ? PROGRAM_IS_ALLOWED
               : PROGRAM_IS_UNDECLARED;
}

/* A link is followed only where the session cannot have made it. */
static int find_path(const struct walls *walls, const char *path, struct found_program *out,
                     struct error *err)
{
    const uint32_t follow = !walls->site && is_read_only_system(walls, path);
    int file[1] = {-1};
    const struct ask ask = {ASK_DATA(follow), ASK_TEXTS(path), ASK_ANSWER(*out),
                            ASK_ANSWER_FDS(file)};
    const int rc = monitor_ask(OP_FIND_PROGRAM, &ask, err);

    if (rc == 0 && out->standing != PROGRAM_IS_NO_FILE && walls->own_programs)
        walls->own_programs->find(walls->own_programs->context, file[0], out);
    else if (rc == 0 && out->standing == PROGRAM_IS_UNJUDGED)
        out->standing = standing_of(walls, file[0]);
    closep(&file[0]);
    return rc;
}

/* A bare name is not looked up where the session could have put a file of that name. */
static int search(const struct walls *walls, const char *name, char path[PATH_MAX],
                  struct found_program *out, struct error *err)
{
    int rc = -ENOENT;

    if (name[0] == '/')
        return path_format(path, "%s", name) ?: find_path(walls, path, out, err);
    for (const char *next = SYSTEM_PATH; *next && rc == -ENOENT; next += *next == ':') {
        const size_t size = strcspn(next, ":");

        rc =
            path_format(path, "%.*s/%s", (int)size, next, name) ?: find_path(walls, path, out, err);
        next += size;
    }
    return rc;
}

static int find(const struct walls *walls, const char *name, char path[PATH_MAX],
                struct found_program *out, struct error *err)
{
    if (name[0] != '/' && (strchr(name, '/') || walls->site))
        return error_set(err, EINVAL, "--exec %s: give its whole path in the session", name);

    const int rc = search(walls, name, path, out, err);
    if (rc == -ENOENT)
        return error_set(err, ENOENT,
                         "--exec %s: the session sees no such program; give its whole path there, "
                         "or start a new session with --allow-exec",
                         name);
    if (rc == -ELOOP)
        return error_set(err, ELOOP,
                         "--exec %s: the session could have made a link on that path; give the "
                         "file's real path",
                         name);
    if (rc < 0)
        return error_code(err, rc, "--exec %s", name);
    if (out->standing == PROGRAM_IS_NO_FILE)
        return error_set(err, EINVAL, "--exec %s: a running session takes only single files", name);
    return 0;
}

int grant_check_program(const struct walls *walls, const struct grant_order *order,
                        struct grant_program *out, struct error *err)
{
    struct found_program found = {0};

    const int rc = find(walls, order->text, out->path, &found, err);
    if (rc < 0)
        return rc;
    out->file = found.file;
    if (found.standing == PROGRAM_IS_ALLOWED) {
        error_set(err, 0, "%s is allowed already, so nothing was changed", out->path);
        return GRANT_NEEDLESS;
    }
    if (found.standing == PROGRAM_IS_DENIED)
        return error_set(err, EPERM, "an exec.deny rule beats any allow, so nothing was changed");
    if (!walls->site && walls->group.engine == ENGINE_LANDLOCK && found.file.number >= SLOTS)
        return error_set(err, ENOSPC,
                         "the landlock engine can add %d programs to a running session; start a "
                         "new one with --allow-exec (--resume keeps the changes)",
                         SLOTS);
    return 0;
}

int grant_enforce_program(const struct walls *walls, uint32_t deadline, struct error *err)
{
    if (walls->own_programs)
        return walls->own_programs->allow(walls->own_programs->context, err);
    return monitor_ask(OP_ALLOW_PROGRAM, &(struct ask){ASK_DATA(deadline)}, err);
}

int grant_end_program(const struct walls *walls, struct file_identity file, struct error *err)
{
    if (walls->own_programs)
        return walls->own_programs->withdraw(walls->own_programs->context, file, err);
    return monitor_ask(OP_WITHDRAW_PROGRAM, &(struct ask){ASK_DATA(file)}, err);
}
