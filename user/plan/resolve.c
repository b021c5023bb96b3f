#include "plan/resolve.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "plan/expose.h"
#include "plan/programs.h"
#include "plan/scratch.h"
#include "plan/session_path.h"
#include "plan/toolchain_view.h"
#include "plan/undeclared.h"

#include <string.h>

static int conduct(struct survey *survey, struct error *err)
{
    int rc = survey_open(survey, err);

    if (rc < 0 || (rc = expose_declared(survey, err)) < 0 ||
        (rc = programs_find(survey, err)) < 0 ||
        (rc = expose_check_denied_sockets(survey, err)) < 0)
        return rc;
    if (expose_way_home(survey) < 0 || toolchain_view_finish(survey) < 0)
        return error_memory(err);
    expose_finish(survey->out);
    survey->out->search_path = session_path_build(survey);
    return survey->out->search_path ? programs_move(survey, err) : error_memory(err);
}

int resolve_policy(const struct policy *policy, const struct request *request,
                   const char *workspace, struct resolution *out, struct error *err)
{
    cleanup(survey_close) struct survey survey = {
        .policy = policy, .request = request, .workspace = workspace, .out = out};
    int rc = caller_enter(&request->caller, err);

    *out = (struct resolution){0};
    if (rc < 0)
        return rc;
    rc = conduct(&survey, err) ?: undeclared_expose(&survey, err);
    if (rc == 0 && (rc = scratch_place_home(&survey)) < 0)
        error_code(err, rc, "files.home");
    caller_leave(&request->caller);
    if (rc < 0)
        resolution_free(out);
    return rc;
}

void resolution_free(struct resolution *resolution)
{
    for (size_t i = 0; i < resolution->program_count; i++) {
        free(resolution->programs[i].path);
        free(resolution->programs[i].alias);
    }
    for (size_t i = 0; i < resolution->exposure_count; i++) {
        free(resolution->exposures[i].path);
        free(resolution->exposures[i].source);
    }
    for (size_t i = 0; i < resolution->substitute_count; i++) {
        free(resolution->substitutes[i].path);
        free(resolution->substitutes[i].text);
    }
    free(resolution->substitutes);
    strings_free(&resolution->variables);
    free(resolution->programs);
    free(resolution->exposures);
    free(resolution->search_path);
    free(resolution->home);
    strings_free(&resolution->kept);
    *resolution = (struct resolution){0};
}

static int find_command(const struct request *request, const char *fixed, const char *name,
                        char path[PATH_MAX])
{
    cleanup(search_close) struct path_search search = {0};
    struct stat status;
    size_t cursor = 0;

    if (!strchr(name, '/'))
        return search_open(&search, request, fixed) ?: search_next(&search, name, &cursor, path);

    const bool home = strncmp(name, "~/", 2) == 0;
    const char *start = home ? request->caller.home : name[0] == '/' ? "" : request->directory;
    if (path_format(path, "%s/%s", start, name + home) < 0 || stat(path, &status) < 0)
        return errno == EACCES ? -EACCES : -ENOENT;
    trail_shorten(path);
    return search_unshim(request, path);
}

int resolve_command_for(const struct policy *policy, const struct request *request,
                        const char *name, char **found, struct error *err)
{
    char path[PATH_MAX];
    int rc = caller_enter(&request->caller, err);

    if (rc < 0)
        return rc;
    errno = 0;
    rc = find_command(request, policy ? policy_getenv(policy, "PATH") : NULL, name, path);
    caller_leave(&request->caller);
    if (rc == -ENOENT)
        return error_set(err, ENOENT, "%.400s: %s", name,
                         strchr(name, '/') ? "no such file" : "command not found");
    if (rc < 0)
        return error_code(err, rc, "%.400s", name);
    *found = strdup(path);
    return *found ? 0 : error_memory(err);
}

int resolve_command(const struct request *request, const char *name, char **found,
                    struct error *err)
{
    return resolve_command_for(NULL, request, name, found, err);
}
