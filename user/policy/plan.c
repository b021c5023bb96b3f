#include "policy/plan.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "policy/rules.h"

#include <string.h>

static const char *const system_trees[] = {"/usr",   "/bin",   "/sbin",   "/lib",
                                           "/lib32", "/lib64", "/libx32", "/etc/alternatives"};

static const struct {
    const char *path;
    const char *reason;
} reserved[] = {
    {"/proc", "the host's /proc shows its processes and leads to their files"},
    {"/sys", "the host's /sys holds its devices, cgroups and BPF maps"},
    {"/dev", "a session has a /dev of its own, with none of the host's devices"},
    {"/run/credentials", "/run/credentials holds the session's own credentials"},
};

/* A path that does not exist yet still has a place, which the trail gives. */
static int add_real(struct strings *list, const char *path)
{
    cleanup(trail_free) struct trail trail = {0};

    return trail_follow(path, &trail) == -ENOMEM ? -ENOMEM : strings_add(list, trail.real);
}

int plan_open(struct plan *plan, struct error *err)
{
    const struct places *places = &plan->request->places;
    const char *const state[] = {places->run, places->lib, "/run/cordon", "/var/lib/cordon"};
    cleanup(trail_free) struct trail home = {0};
    char path[PATH_MAX];
    int rc = search_open(&plan->search, plan->request, policy_getenv(plan->policy, "PATH"));

    trail_follow(plan->request->caller.home, &home);
    path_format(plan->home, "%s", home.real);
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(state); i++)
        rc = add_real(&plan->state, state[i]);
    if (rc == 0 && plan->workspace)
        rc = strings_add(&plan->writable, plan->workspace);
    for (size_t i = 0; rc == 0 && i < plan->policy->write.count; i++)
        if (plan_absolute(plan, &plan->policy->write.items[i], path) == 0)
            rc = add_real(&plan->writable, path);
    return rc < 0 ? error_memory(err) : 0;
}

void plan_close(struct plan *plan)
{
    for (size_t i = 0; i < plan->find_count; i++) {
        free(plan->finds[i].program.path);
        free(plan->finds[i].program.alias);
    }
    free(plan->finds);
    strings_free(&plan->writable);
    strings_free(&plan->state);
    search_close(&plan->search);
}

int plan_absolute(const struct plan *plan, const struct entry *entry, char path[PATH_MAX])
{
    const char *text = entry->text;
    const bool flag = entry->origin.line == 0;

    switch (text[0]) {
    case '/':
        return path_format(path, "%s", text);
    case '~':
        return path_format(path, "%s%s", plan->request->caller.home, text + 1);
    case '$':
        return path_format(path, "%s/%s", plan->workspace, text + strlen(RULES_WORKSPACE));
    default:
        return path_format(path, "%s/%s", flag ? plan->request->directory : plan->policy->directory,
                           text);
    }
}

const char *plan_writable_root(const struct plan *plan, const char *path)
{
    const char *root = NULL;

    for (size_t i = 0; i < plan->writable.count; i++) {
        const char *candidate = plan->writable.items[i];

        if (path_is_within(path, candidate) && (!root || path_is_within(candidate, root)))
            root = candidate;
    }
    return root;
}

const char *plan_stray_link(const struct plan *plan, const struct trail *trail)
{
    for (size_t i = 0; i < trail->links.count; i++) {
        const char *root = plan_writable_root(plan, trail->links.items[i]);

        if (root && !path_is_within(trail->real, root))
            return trail->links.items[i];
    }
    return NULL;
}

bool resolve_is_system(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(system_trees); i++)
        if (path_is_within(path, system_trees[i]))
            return true;
    return false;
}

bool plan_is_present(const struct plan *plan, const char *path)
{
    return resolve_is_system(path) || (plan->workspace && path_is_within(path, plan->workspace));
}

static bool overlap(const char *a, const char *b)
{
    return path_is_within(a, b) || path_is_within(b, a);
}

const char *plan_refusal(const struct plan *plan, const char *path)
{
    if (strcmp(path, "/") == 0)
        return "that is the whole host; name the directories that are needed";
    for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
        if (overlap(path, reserved[i].path))
            return reserved[i].reason;
    for (size_t i = 0; i < plan->state.count; i++)
        if (overlap(path, plan->state.items[i]))
            return "it holds or lies in cordon's own state, with its keys and records; name a "
                   "directory beside that";
    return NULL;
}
