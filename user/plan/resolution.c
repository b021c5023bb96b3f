#include "plan/resolution.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "plan/trail.h"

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
