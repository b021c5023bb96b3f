/* What must never be walled, in any mode. */
#include "container/inspect_parts.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#define MANY  "holds many services or containers; name one of them"
#define LOGIN "belongs to a login, and the walls could lock its user out"

static const char *const refused_groups[][2] = {
    {"/", "is the root, and holds the whole host"},
    {"/init.scope", "holds the host's init"},
    {"/" CGROUP_PARENT, "is cordon's own"},
    {"/" CGROUP_PARENT "/*", "is cordon's own"},
    {"/user.slice", LOGIN},
    {"/user.slice/*", LOGIN},
    {"*/session-*.scope", LOGIN},
    {"*.slice", MANY},
    {"/docker", MANY},
    {"/libpod_parent", MANY},
    {"/lxc", MANY},
    {"/k8s.io", MANY},
    {"*/kubepods", MANY},
    {"*/kubepods/burstable", MANY},
    {"*/kubepods/besteffort", MANY},
};

static const char *const refused_programs[][2] = {
    {"*/cordon", "is part of cordon"},           {"*/cordon (deleted)", "is part of cordon"},
    {"*/cordon-broker*", "is part of cordon"},   {"*/cordon-issuer*", "is part of cordon"},
    {"*/cordon-resolver*", "is part of cordon"}, {"*/cordon-monitor*", "is part of cordon"},
    {"*/cordon-runtime*", "is part of cordon"},  {"*/cordon-init*", "is part of cordon"},
    {"*/cordon-proxy*", "is part of cordon"},    {"*/sshd*", "is sshd, which serves logins"},
};

int inspect_scope(const struct cgroup_group *group, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(refused_groups); i++)
        if (fnmatch(refused_groups[i][0], group->path, 0) == 0)
            return error_set(err, EPERM, "the cgroup %s %s", group->path, refused_groups[i][1]);
    if (cgroup_group_has(group, 1))
        return error_set(err, EPERM, "the cgroup %s holds the host's init", group->path);
    if (cgroup_group_has(group, getpid()))
        return error_set(err, EPERM,
                         "the cgroup %s holds this command itself; give the workload a cgroup of "
                         "its own",
                         group->path);
    return 0;
}

static bool has_login(const struct task *task)
{
    cleanup(buffer_free) struct buffer text = {0};

    return file_read(task->directory, "loginuid", PROC_BYTES_MAX, &text) == 0 &&
           strtoul(buffer_text(&text), NULL, 10) != UINT32_MAX;
}

int inspect_member(const struct survey *survey, const struct task *task, struct error *err)
{
    const char *path = survey->found->group.path;
    char program[PATH_MAX] = "";

    /* A container inherits the loginuid of whoever ran Podman, and its sshd is not the host's. */
    if (task->in.pids != survey->host.pids)
        return 0;
    if (readlinkat(task->directory, "exe", program, sizeof(program) - 1) < 0)
        program[0] = '\0';
    for (size_t i = 0; i < ARRAY_SIZE(refused_programs); i++)
        if (fnmatch(refused_programs[i][0], program, 0) == 0)
            return error_set(err, EPERM, "process %d in the cgroup %s %s", task->tid, path,
                             refused_programs[i][1]);
    if (has_login(task))
        return error_set(err, EPERM, "process %d in the cgroup %s " LOGIN, task->tid, path);
    return 0;
}
