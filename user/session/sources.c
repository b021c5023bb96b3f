/* A credential's commands run on the host, also while the session does, and its source file holds
 * what the session must not have. So neither may lie within the session's reach. */
#include "session/supervisor.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "policy/trail.h"
#include "workspace/hide.h"

#include <fcntl.h>
#include <string.h>

/* `path` is free of links. */
static bool is_writable(const struct supervisor *supervisor, const char *path)
{
    const struct session_options *options = supervisor->options;
    const struct resolution *resolution = &supervisor->resolution;

    for (size_t i = 0; i < resolution->exposure_count; i++)
        if (resolution->exposures[i].kind == EXPOSURE_WRITE &&
            path_is_within(path, resolution->exposures[i].source))
            return true;
    return options->workspace && options->policy->workspace == WORKSPACE_DIRECT &&
           path_is_within(path, options->workspace);
}

/* Each link on the way counts, and where a missing part would be made. So does a directory that
 * a later ".." leaves again, since a link could be put in its place. */
static bool can_be_changed(const struct supervisor *supervisor, const char *path)
{
    char part[PATH_MAX];
    bool changeable = false;

    for (const char *end = path; *end && !changeable;) {
        cleanup(trail_free) struct trail trail = {0};

        end = strchrnul(end + 1, '/');
        if (path_format(part, "%.*s", (int)(end - path), path) < 0 ||
            trail_follow(part, &trail) == -ENOMEM)
            return true;
        changeable = is_writable(supervisor, trail.real);
        for (size_t i = 0; i < trail.links.count; i++)
            changeable |= is_writable(supervisor, trail.links.items[i]);
    }
    return changeable;
}

static bool is_program(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0;
}

static int check_path(const struct supervisor *supervisor, const char *path, struct error *err)
{
    if (!can_be_changed(supervisor, path))
        return 0;
    return error_set(err, EPERM,
                     "the session could write %.400s, which cordon would use on the host; give the "
                     "path of one outside a direct workspace and files.write",
                     path);
}

/* A name could also be taken by a new file earlier on the PATH. */
static int check_command(const struct supervisor *supervisor, const struct strings *command,
                         struct error *err)
{
    const struct session_options *options = supervisor->options;
    const char *rest = request_getenv(options->request, "PATH") ?: "";
    char path[PATH_MAX];
    int rc = 0;

    if (command->count == 0 ||
        policy_locate(options->policy, options->request, command->items[0], path) < 0)
        return 0;
    if (path[0] == '/')
        return check_path(supervisor, path, err);
    for (bool found = false; rc == 0 && !found && *rest; rest += *rest == ':') {
        const int size = (int)strcspn(rest, ":");

        /* Commands start in the root directory. */
        if (path_format(path, "%s%.*s/%s", *rest == '/' ? "" : "/", size, rest,
                        command->items[0]) == 0) {
            rc = check_path(supervisor, path, err);
            found = is_program(path);
        }
        rest += size;
    }
    return rc;
}

static int is_hidden(const struct session_options *options, const char *path, struct error *err)
{
    cleanup(strings_free) struct strings hidden = {0};

    if (!options->workspace || !path_is_within(path, options->workspace))
        return false;

    cleanup_close int root = open(options->workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const int rc = root < 0
                       ? error_errno(err, "%s", options->workspace)
                       : hide_find(root, options->workspace, &options->policy->hide, &hidden, err);
    for (size_t i = 0; rc == 0 && i < hidden.count; i++)
        if (path_is_within(path + strlen(options->workspace) + 1, hidden.items[i]))
            return true;
    return rc;
}

/* What is wrong with a file that cannot be found is told when it is read. */
static int check_file(const struct supervisor *supervisor, const char *spelled, struct error *err)
{
    const struct session_options *options = supervisor->options;
    char path[PATH_MAX];
    char real[PATH_MAX];

    if (!spelled || policy_locate(options->policy, options->request, spelled, path) < 0)
        return 0;
    if (!realpath(path, real) ||
        !resolve_is_visible(&supervisor->resolution, options->workspace, real))
        return check_path(supervisor, path, err);

    const int hidden = is_hidden(options, real, err);
    if (hidden != 0)
        return hidden < 0 ? hidden : check_path(supervisor, path, err);
    return error_set(err, EPERM,
                     "the session could read the secret in %.400s; move the file, or if it is in "
                     "the workspace add it to files.hide",
                     real);
}

int supervisor_check_sources(const struct supervisor *supervisor, struct error *err)
{
    const struct policy *policy = supervisor->options->policy;
    const struct caller *caller = &supervisor->options->request->caller;

    if (policy->credential_count == 0)
        return 0;

    int rc = caller_enter(caller, err);
    if (rc < 0)
        return rc;
    for (size_t i = 0; rc == 0 && i < policy->credential_count; i++) {
        const struct credential_spec *spec = &policy->credentials[i];

        rc = check_file(supervisor, spec->from.file, err);
        rc = rc ?: check_command(supervisor, &spec->from.command, err);
        rc = rc ?: check_command(supervisor, &spec->revoke, err);
        policy_blame(&spec->origin, rc, err);
    }
    caller_leave(caller);
    return rc;
}
