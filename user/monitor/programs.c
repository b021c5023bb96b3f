#include "monitor/programs.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "kernel/guard.h"
#include "monitor/group.h"
#include "monitor/place.h"
#include "monitor/slots.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

static int found = -1; /* by the last OP_FIND_PROGRAM */

static uint32_t session(void)
{
    return cgroup_group_session(held_group());
}

/* As the session sees the file, which on an overlay is not as the host does. */
static int declare(const char *path, enum file_role role, size_t index, struct error *err)
{
    cleanup_close int fd = role == FILE_LOADER ? sandbox_open_system(place_sandbox(), path)
                                               : sandbox_open(place_sandbox(), path);

    if (fd == -ENOENT)
        return 0;

    const int rc = fd < 0 ? fd : guard_file(held_kernel(), session(), fd, role, (uint32_t)index);
    return rc < 0 ? error_code(err, rc, "cannot identify %s", path) : place_hold(take_fd(&fd), err);
}

static int declare_by_path(const struct program *program, size_t index, struct error *err)
{
    char top[PATH_MAX];

    path_format(top, "%.*s", (int)program->top, program->path);

    cleanup_close int fd = sandbox_open(place_sandbox(), top);
    const int rc = fd < 0 ? fd
                          : guard_path(held_kernel(), session(), fd, program->path + program->top,
                                       (uint32_t)index);
    return rc < 0 ? error_code(err, rc, "cannot identify %s", top) : place_hold(take_fd(&fd), err);
}

static int declare_programs(const struct sandbox_spec *spec, uint32_t *flags, struct error *err)
{
    const struct resolution *resolution = spec->resolution;
    int rc = 0;

    /* Backwards, so that of two rules for one file the first is the one that is named. */
    for (size_t i = resolution->program_count; rc == 0 && i-- > 0;) {
        const struct program *program = &resolution->programs[i];

        *flags |= program->top ? GUARD_BY_PATH : 0U;
        rc = program->top
                 ? declare_by_path(program, i, err)
                 : declare(program->path, program->deny ? FILE_DENIED : FILE_PROGRAM, i, err);
    }
    for (size_t i = 0; rc == 0 && !spec->exec_any && sandbox_loaders[i]; i++)
        rc = declare(sandbox_loaders[i], FILE_LOADER, 0, err);
    return rc;
}

/* Declares the spec's files as init's root shows them, and puts the session under the guard. */
static int raise_guard(const struct sandbox_spec *spec, struct error *err)
{
    const struct resolution *resolution = spec->resolution;
    struct session_guard guard = {.flags = (spec->exec_any ? GUARD_EXEC_ANY : 0U) |
                                           (spec->audit ? GUARD_AUDIT : 0U)};
    int rc = spec->engine == ENGINE_BPF_LSM ? declare_programs(spec, &guard.flags, err) : 0;

    for (size_t i = 0; rc == 0 && i < resolution->exposure_count; i++)
        if (resolution->exposures[i].kind == EXPOSURE_SOCKET)
            rc = declare(resolution->exposures[i].path, FILE_SOCKET, i, err);
    if (rc < 0)
        return rc;
    rc = guard_publish(held_kernel(), session(), &guard);
    return rc < 0 ? error_code(err, rc, "cannot put the session under its BPF guard") : 0;
}

int programs_go(const struct operation_call *call, struct error *err)
{
    return place_go(call, raise_guard, err);
}

static int open_program(const char *path, bool follow)
{
    if (held_site())
        return file_open(held_site()->root, path, O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
    return (follow ? sandbox_open_system : sandbox_open)(place_sandbox(), path);
}

static bool uses_slots(void)
{
    return !held_site() && held_engine() == ENGINE_LANDLOCK;
}

static int judge(struct found_program *out)
{
    struct stat status;

    out->standing = PROGRAM_IS_NO_FILE;
    if (fstat(found, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    if (uses_slots()) {
        *out = (struct found_program){{.number = (uint32_t)slots_find(found)}, PROGRAM_IS_UNJUDGED};
        return 0;
    }

    out->standing = PROGRAM_IS_UNJUDGED;
    if (held_kernel()->would_start < 0)
        return 0;

    const int rc = guard_identify(held_kernel(), found, held_site(), &out->file)
                       ?: guard_would_start(held_kernel(), session(), found);
    out->standing = rc > 0                                                 ? PROGRAM_IS_ALLOWED
                    : guard_is_denied(held_kernel(), session(), out->file) ? PROGRAM_IS_DENIED
                                                                           : PROGRAM_IS_UNDECLARED;
    return rc < 0 ? rc : 0;
}

int programs_look_up(const struct operation_call *call, struct error *err)
{
    const char *path = call->texts[0];
    struct found_program program = {0};

    closep(&found);
    found = open_program(path, *(const uint32_t *)call->data);
    if (found < 0)
        return error_code(err, found, "%s", path);

    const int rc = judge(&program);
    buffer_add(&call->reply->data, &program, sizeof(program));
    if (rc < 0)
        return error_code(err, rc, "cannot identify %s", path);
    if (program.standing == PROGRAM_IS_NO_FILE)
        closep(&found);
    return found < 0 ? 0 : message_lend(call->reply, 0, found, err);
}

int programs_allow(const struct operation_call *call, struct error *err)
{
    cleanup_close int fd = take_fd(&found);
    const uint32_t deadline = *(const uint32_t *)call->data;
    int rc = fd < 0 ? -EBADF : 0;

    if (uses_slots())
        rc = rc ?: slots_fill(fd, deadline) ?: 1; /* as guard_would_start() */
    rc = rc ?: guard_grant(held_kernel(), session(), fd, held_site(), deadline);
    rc = rc ?: guard_would_start(held_kernel(), session(), fd);
    if (rc < 0)
        return error_code(err, rc, "cannot allow the program");
    return (held_site() ? 0 : place_hold(take_fd(&fd), err)) ?: !rc;
}

int programs_withdraw(const struct operation_call *call, struct error *err)
{
    const struct file_identity *file = call->data;
    const int rc =
        uses_slots() ? slots_empty(file->number) : guard_withdraw(held_kernel(), session(), *file);

    return rc < 0 ? error_code(err, rc, "cannot take the program back") : 0;
}
