#include "sandbox/noexec.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/mount.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

struct located {
    int fd;
    struct stat info;
    struct statvfs mount;
};

static void located_close(struct located *file)
{
    closep(&file->fd);
}

static int locate(const struct sandbox_spec *spec, const char *path, struct located *file)
{
    file->fd = caller_open(spec->served, AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS);
    if (file->fd < 0)
        return file->fd;
    return fstat(file->fd, &file->info) < 0 || fstatvfs(file->fd, &file->mount) < 0 ? -errno : 0;
}

bool noexec_is_hosts(const struct layout *layout, const char *path)
{
    bool noexec = false;

    /* The last that holds it is the one on top. */
    for (size_t i = 0; i < layout->count; i++) {
        const struct layout_entry *entry = &layout->entries[i];
        if (entry->fd >= 0 && path_is_within(path, entry->path))
            noexec = entry->flags & LAYOUT_NOEXEC;
    }
    return noexec;
}

static bool has_directory_rule(const struct resolution *resolution, const char *path)
{
    for (size_t i = 0; i < resolution->program_count; i++) {
        const struct program *program = &resolution->programs[i];
        if (program->directory && !program->deny && (!path || path_is_within(path, program->path)))
            return true;
    }
    return false;
}

bool noexec_is_lifted(const struct sandbox_spec *spec, const char *path)
{
    return has_directory_rule(spec->resolution, path);
}

/* Lifting noexec reaches the mounts below too, so those that have it on the host get it back. */
static int allow_directory(const struct sandbox_spec *spec, const char *path, int fd)
{
    int rc = mount_change(fd, 0, MOUNT_ATTR_NOEXEC, true);

    /* It is not a mount yet. */
    if (rc == -EINVAL)
        rc = mount_over_itself(fd, 0, MOUNT_ATTR_NOEXEC);
    for (size_t i = 0; rc == 0 && i < spec->layout.count; i++) {
        const struct layout_entry *entry = &spec->layout.entries[i];
        cleanup(located_close) struct located below = {.fd = -1};

        if ((entry->flags & LAYOUT_NOEXEC) && path_is_within(entry->path, path))
            rc = locate(spec, entry->path, &below)
                     ?: mount_over_itself(below.fd, MOUNT_ATTR_NOEXEC, 0);
    }
    return rc;
}

/* Whether a rule for a directory above lifts noexec there too, which saves a mount. */
static bool is_within_wider_rule(const struct sandbox_spec *spec, const struct program *program)
{
    const char *place = sandbox_program_place(spec, program);

    for (size_t i = 0; i < spec->resolution->program_count; i++) {
        const struct program *wider = &spec->resolution->programs[i];

        if (wider->directory && !wider->deny && path_is_within(place, wider->path) &&
            strcmp(place, wider->path) != 0 && !noexec_is_hosts(&spec->layout, wider->path))
            return true;
    }
    return false;
}

static int allow(const struct sandbox_spec *spec, const struct program *program,
                 const struct located *file, struct error *err)
{
    const bool writable = !(file->mount.f_flag & ST_RDONLY);

    if (spec->exec_any || noexec_is_hosts(&spec->layout, program->path))
        return 0;
    if (program->directory && is_within_wider_rule(spec, program))
        return 0;
    if (program->directory)
        return allow_directory(spec, sandbox_program_place(spec, program), file->fd);
    if (has_directory_rule(spec->resolution, program->path) ||
        !(writable || (file->mount.f_flag & ST_NOEXEC)))
        return 0;
    if (writable && file->info.st_nlink > 1)
        return error_set(err, EMLINK,
                         "the landlock engine cannot keep %s from being rewritten through its "
                         "other hard links; replace it with a copy, or declare its directory",
                         program->path);
    return mount_over_itself(file->fd, MOUNT_ATTR_RDONLY, MOUNT_ATTR_NOEXEC);
}

static int deny(const struct sandbox_spec *spec, const struct program *program,
                const struct located *file, struct error *err)
{
    if (!program->directory && file->info.st_nlink > 1 &&
        (spec->exec_any || has_directory_rule(spec->resolution, NULL)))
        return error_set(err, EMLINK,
                         "the landlock engine cannot deny %s, which has other hard links that a "
                         "wider rule may let in; allow single programs instead, or use bpf-lsm",
                         program->path);
    return mount_over_itself(file->fd, MOUNT_ATTR_NOEXEC, 0);
}

static int apply(const struct sandbox_spec *spec, const struct program *program, struct error *err)
{
    cleanup(located_close) struct located file = {.fd = -1};
    int rc =
        locate(spec, program->deny ? program->path : sandbox_program_place(spec, program), &file);

    /* What the session does not have, it cannot start. */
    if (rc == -ENOENT)
        return 0;
    if (rc == 0)
        rc = program->deny ? deny(spec, program, &file, err) : allow(spec, program, &file, err);
    if (rc < 0 && rc != -EMLINK)
        error_code(err, rc, "cannot mount %s", program->path);
    return rc;
}

int noexec_apply_rules(const struct sandbox_spec *spec, struct error *err)
{
    const struct resolution *resolution = spec->resolution;
    int rc = 0;

    /* Denies last, so that they end up on top. */
    for (int denies = 0; denies <= 1; denies++)
        for (size_t i = 0; rc == 0 && i < resolution->program_count; i++)
            if (resolution->programs[i].deny == denies)
                rc = apply(spec, &resolution->programs[i], err);
    return rc;
}
