#include "plan/resolution.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "plan/trail.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>

static const char *const system_trees[] = {"/usr",   "/bin",   "/sbin",   "/lib",
                                           "/lib32", "/lib64", "/libx32", "/etc/alternatives"};

int resolve_add_substitute(struct resolution *resolution, const char *path, const char *text)
{
    for (size_t i = 0; i < resolution->substitute_count; i++)
        if (path_is_within(path, resolution->substitutes[i].path))
            return 0;

    struct substitute *slot =
        array_push(&resolution->substitutes, &resolution->substitute_count, sizeof(*slot));
    if (!slot)
        return -ENOMEM;
    *slot = (struct substitute){strdup(path), text ? strdup(text) : NULL};
    return slot->path && (slot->text || !text) ? 0 : -ENOMEM;
}

bool resolve_is_system(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(system_trees); i++)
        if (path_is_within(path, system_trees[i]))
            return true;
    return false;
}

bool resolve_is_visible(const struct resolution *resolution, const char *workspace,
                        const char *path)
{
    for (size_t i = 0; i < resolution->exposure_count; i++)
        if (path_is_within(path, resolution->exposures[i].path))
            return true;
    return resolve_is_system(path) || (workspace && path_is_within(path, workspace));
}

bool resolve_runs_system(const struct policy *policy, const struct resolution *resolution)
{
    for (size_t i = 0; i < resolution->program_count; i++) {
        const struct program *program = &resolution->programs[i];

        if (!program->deny && program->directory && path_is_within("/usr/bin", program->path))
            return true;
    }
    return policy->exec_any || policy->audit;
}

bool resolve_runs_one_of(const struct resolution *resolution, const char *const *names)
{
    for (size_t i = 0; names && i < resolution->program_count; i++) {
        const struct program *program = &resolution->programs[i];
        const char *called = basename(program->alias);

        for (size_t k = 0; !program->deny && !program->directory && names[k]; k++)
            if (strcmp(called, names[k]) == 0)
                return true;
    }
    return false;
}

static bool is_writable(const struct resolution *resolution, const char *workspace,
                        const char *path)
{
    for (size_t i = 0; i < resolution->exposure_count; i++)
        if (resolution->exposures[i].kind == EXPOSURE_WRITE &&
            path_is_within(path, resolution->exposures[i].path))
            return true;
    return workspace && path_is_within(path, workspace);
}

int resolve_read_setting(const struct resolution *resolution, const char *workspace,
                         const char *path, size_t limit, struct buffer *out)
{
    cleanup(trail_free) struct trail trail = {0};
    const int rc = trail_follow(path, &trail);

    for (size_t i = 0; rc == 0 && i < trail.links.count; i++)
        if (is_writable(resolution, workspace, trail.links.items[i]))
            return -EPERM;
    if (rc < 0 || !S_ISREG(trail.status.st_mode))
        return rc ?: -EINVAL;

    cleanup_close int fd =
        file_open(AT_FDCWD, trail.real, O_RDONLY | O_NONBLOCK | O_NOCTTY, RESOLVE_NO_SYMLINKS);
    return fd < 0 ? fd : file_read_fd(fd, limit, out);
}

const struct net_rule *resolve_find_socket_rule(const struct policy *policy, const char *path,
                                                bool deny)
{
    cleanup(trail_free) struct trail socket = {0};

    trail_follow(path, &socket);
    for (size_t i = 0; i < policy->net_count; i++) {
        const struct net_rule *rule = &policy->net[i];

        if (rule->deny != deny || rule->destination.kind != DESTINATION_UNIX)
            continue;
        cleanup(trail_free) struct trail named = {0};
        trail_follow(rule->destination.name, &named);
        if (deny ? path_is_within(socket.real, named.real) : strcmp(socket.real, named.real) == 0)
            return rule;
    }
    return NULL;
}
