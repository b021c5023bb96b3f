#include "plan/survey.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "plan/session_home.h"
#include "policy/rules.h"

#include <string.h>

static const struct {
    const char *path;
    const char *reason;
} reserved[] = {
    {"/proc", "the host's /proc shows its processes and leads to their files"},
    {"/sys", "the host's /sys holds its devices, cgroups and BPF maps"},
    {"/dev", "a session has a /dev of its own, with none of the host's devices"},
    {"/run/credentials", "/run/credentials holds the session's own credentials"},
};

/* Adds `path` with its links followed, as far as it exists. */
static int add_real(struct strings *list, const char *path)
{
    cleanup(trail_free) struct trail trail = {0};

    return trail_follow(path, &trail) == -ENOMEM ? -ENOMEM : strings_add(list, trail.real);
}

static int open_search(struct survey *survey)
{
    const struct policy *policy = survey->policy;
    const char *fixed = survey->inside ?: policy_getenv(policy, "PATH");
    int rc = 0;

    survey->has_toolchains = !survey->inside && policy_lists(&policy->exec_allow, RULES_TOOLCHAINS);
    survey->has_system = survey->has_toolchains && policy_lists(&policy->exec_allow, "/usr/");
    if (survey->has_toolchains ||
        (!survey->inside && policy_lists(&policy->exec_deny, RULES_TOOLCHAINS)))
        rc = toolchains_find(survey->request, survey->home, &survey->toolchains);
    if (rc == 0 && survey->has_toolchains && !fixed)
        return search_open_list(&survey->search, survey->request, &survey->toolchains.search);
    return rc ?: search_open(&survey->search, survey->request, fixed);
}

int survey_open(struct survey *survey, struct error *err)
{
    const struct places *places = &survey->request->places;
    const char *const state[] = {places->run, places->lib, "/run/cordon", "/var/lib/cordon"};
    cleanup(trail_free) struct trail home = {0};
    char path[PATH_MAX];

    trail_follow(survey->request->caller.home, &home);
    path_format(survey->home, "%s", home.real);
    path_format(survey->session_home, "%s", scratch_home(&survey->request->caller));
    trail_shorten(survey->session_home);

    int rc = open_search(survey);
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(state); i++)
        rc = add_real(&survey->state, state[i]);
    if (rc == 0 && survey->workspace)
        rc = strings_add(&survey->writable, survey->workspace);
    for (size_t i = 0; rc == 0 && i < survey->policy->write.count; i++)
        if ((!survey->inside || survey->policy->write.items[i].text[0] == '/') &&
            survey_absolute(survey, &survey->policy->write.items[i], path) == 0)
            rc = add_real(&survey->writable, path);
    return rc < 0 ? error_memory(err) : 0;
}

void survey_close(struct survey *survey)
{
    for (size_t i = 0; i < survey->find_count; i++) {
        free(survey->finds[i].program.path);
        free(survey->finds[i].program.alias);
    }
    free(survey->finds);
    strings_free(&survey->writable);
    strings_free(&survey->state);
    search_close(&survey->search);
    toolchains_free(&survey->toolchains);
}

bool survey_is_of_host(const char *text)
{
    return text[0] == '$' || text[0] == '~' || (text[0] != '/' && strchr(text, '/'));
}

int survey_absolute(const struct survey *survey, const struct entry *entry, char path[PATH_MAX])
{
    const char *text = entry->text;
    const bool flag = entry->origin.line == 0;

    switch (text[0]) {
    case '/':
        return path_format(path, "%s", text);
    case '~':
        return path_format(path, "%s%s", survey->request->caller.home, text + 1);
    case '$':
        return path_format(path, "%s/%s", survey->workspace, text + strlen(RULES_WORKSPACE));
    default:
        return path_format(path, "%s/%s",
                           flag ? survey->request->directory : survey->policy->directory, text);
    }
}

const char *survey_writable_root(const struct survey *survey, const char *path)
{
    const char *root = NULL;

    for (size_t i = 0; i < survey->writable.count; i++) {
        const char *candidate = survey->writable.items[i];

        if (path_is_within(path, candidate) && (!root || path_is_within(candidate, root)))
            root = candidate;
    }
    return root;
}

const char *survey_stray_link(const struct survey *survey, const struct trail *trail)
{
    for (size_t i = 0; i < trail->links.count; i++) {
        const char *root = survey_writable_root(survey, trail->links.items[i]);

        if (root && !path_is_within(trail->real, root))
            return trail->links.items[i];
    }
    return NULL;
}

bool survey_is_present(const struct survey *survey, const char *path)
{
    return resolve_is_system(path) ||
           (survey->workspace && path_is_within(path, survey->workspace));
}

bool survey_declares(const struct survey *survey, const char *path)
{
    char real[PATH_MAX];

    if (!realpath(path, real))
        return false;
    for (size_t i = 0; i < survey->find_count; i++) {
        const struct program *program = &survey->finds[i].program;

        if (program->directory && !program->deny && !program->scratch &&
            path_is_within(real, program->path))
            return true;
    }
    return false;
}

static bool overlap(const char *a, const char *b)
{
    return path_is_within(a, b) || path_is_within(b, a);
}

const char *survey_refusal(const struct survey *survey, const char *path)
{
    if (strcmp(path, "/") == 0)
        return "that is the whole host; name the directories that are needed";
    for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
        if (overlap(path, reserved[i].path))
            return reserved[i].reason;
    for (size_t i = 0; i < survey->state.count; i++)
        if (overlap(path, survey->state.items[i]))
            return "it holds or lies in cordon's own state, with its keys and records; name a "
                   "directory beside that";
    return NULL;
}
