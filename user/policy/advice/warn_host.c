#include "policy/advice/warn.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "plan/search.h"
#include "policy/rules.h"

#include <string.h>
#include <sys/stat.h>

/* Distributions give a program two or three names. A file with more is many programs in one, like
 * busybox. */
enum {
    NAMES_USUAL_MAX = 3
};

static const char *const multi_call[] = {"busybox", "toybox", "coreutils", "rustup", "snap"};

static const char *const usual_sockets[] = {
    "/run/docker.sock",    "/run/podman/podman.sock",     "/run/containerd/containerd.sock",
    "/run/crio/crio.sock", "/run/dbus/system_bus_socket", "/run/systemd/private",
    "/run/nscd/socket",
};

struct scene {
    const struct policy *policy;
    const struct resolution *resolution;
    const char *workspace;
    struct warnings *out;
};

/* Whether a session can write at `path` or, in a directory, anywhere below it. */
static bool session_can_write(const struct scene *scene, const struct program *program)
{
    const char *workspace =
        scene->policy->workspace == WORKSPACE_READ_ONLY ? NULL : scene->workspace;

    if (workspace && (path_is_within(program->path, workspace) ||
                      (program->directory && path_is_within(workspace, program->path))))
        return true;
    for (size_t i = 0; i < scene->resolution->exposure_count; i++) {
        const struct exposure *exposure = &scene->resolution->exposures[i];

        if (exposure->kind == EXPOSURE_WRITE &&
            (path_is_within(program->path, exposure->path) ||
             (program->directory && path_is_within(exposure->path, program->path))))
            return true;
    }
    return false;
}

static void warn_writable_directory(struct warnings *out, const struct entry *rule)
{
    warn_add(out, &rule->origin, rule->text,
             "covers a writable directory, so whatever a session puts there can run; that is "
             "nearly as wide as \"any\"");
}

static void check_directory(const struct scene *scene, const struct program *program,
                            const struct stat *status)
{
    const struct entry *rule = program->rule;

    if (session_can_write(scene, program))
        warn_writable_directory(scene->out, rule);
    else if (status->st_mode & S_IWOTH)
        warn_add(scene->out, &rule->origin, rule->text,
                 "is writable by every user of the host, so any of them can add a program");
    else if (search_is_system_directory(program->path) || strcmp(program->path, "/usr") == 0)
        warn_add(scene->out, &rule->origin, rule->text,
                 "lets in the system's programs at large, shells and interpreters among them");
}

static void check_file(const struct scene *scene, const struct program *program,
                       const struct stat *status)
{
    const struct entry *rule = program->rule;
    bool toolbox = status->st_nlink > NAMES_USUAL_MAX && !rule->optional;

    for (size_t i = 0; i < ARRAY_SIZE(multi_call); i++)
        toolbox |= strcmp(strrchr(program->path, '/') + 1, multi_call[i]) == 0;
    if (toolbox)
        warn_add(scene->out, &rule->origin, rule->text,
                 "is %s, a multi-call binary, so every command that it holds can run",
                 program->path);
    if (strstr(program->alias, "/ld-musl-") || strstr(program->path, "/ld-linux"))
        warn_add(scene->out, &rule->origin, rule->text,
                 "is the dynamic loader, which starts undeclared programs that it is given");
    if (session_can_write(scene, program))
        warn_add(scene->out, &rule->origin, rule->text,
                 "lies where a session can write, so the file that runs may be an earlier "
                 "session's");
}

/* `vi` and `vim` may be one file, and then a deny of one takes both. */
static void check_denied(const struct scene *scene, const struct program *denied)
{
    for (size_t i = 0; !denied->directory && i < scene->resolution->program_count; i++) {
        const struct program *allowed = &scene->resolution->programs[i];

        if (!allowed->deny && strcmp(allowed->path, denied->path) == 0 &&
            strcmp(strrchr(allowed->alias, '/'), strrchr(denied->alias, '/')) != 0)
            warn_add(scene->out, &denied->rule->origin, denied->rule->text,
                     "is the same file as %s, which is therefore denied too", allowed->alias);
    }
}

static bool is_of_wide_preset(const struct policy *policy, const struct entry *rule)
{
    for (size_t i = 0; rule->origin.preset && i < policy->exec_allow.count; i++) {
        const struct entry *other = &policy->exec_allow.items[i];

        if (other->origin.file == rule->origin.file && strcmp(other->text, RULES_SESSION) == 0)
            return true;
    }
    return false;
}

static void check_programs(const struct scene *scene)
{
    const struct policy *policy = scene->policy;
    struct stat status;

    for (size_t i = 0; i < scene->resolution->program_count; i++) {
        const struct program *program = &scene->resolution->programs[i];

        if (program->deny)
            check_denied(scene, program);
        else if (!policy->exec_any && program->scratch)
            warn_writable_directory(scene->out, program->rule);
        /* What a preset says that it is for needs no warning beside the one above. */
        else if (!policy->exec_any && !is_of_wide_preset(policy, program->rule) &&
                 stat(program->path, &status) == 0)
            (program->directory ? check_directory : check_file)(scene, program, &status);
    }
    if (policy->exec_any && policy->exec_deny.count > 0)
        warn_add(scene->out, &policy->exec_deny.items[0].origin, policy->exec_deny.items[0].text,
                 "stops only that file; under \"any\" a session can bring another that does the "
                 "same");
    if (scene->workspace || policy->exec_any || policy->workspace == WORKSPACE_READ_ONLY)
        return;
    for (size_t i = 0; i < policy->exec_allow.count; i++) {
        const struct entry *rule = &policy->exec_allow.items[i];

        if (strncmp(rule->text, RULES_WORKSPACE, strlen(RULES_WORKSPACE)) == 0 &&
            rule->text[strlen(rule->text) - 1] == '/')
            warn_writable_directory(scene->out, rule);
    }
}

static void check_exposure(const struct scene *scene, const struct exposure *exposure,
                           const char *home)
{
    const char *path = exposure->path;
    const struct strings *files = &scene->policy->files;
    const bool writes = exposure->kind == EXPOSURE_WRITE;

    if (home && path_is_within(home, path))
        warn_add(scene->out, &exposure->origin, path,
                 "exposes the caller's whole home, with its keys and tokens; name what is needed");
    if (writes && (resolve_is_system(path) || path_is_within(path, "/etc")))
        warn_add(scene->out, &exposure->origin, path,
                 "lets a session change the host's own programs or settings");
    for (size_t i = 0; writes && i < files->count; i++)
        if (path_is_within(files->items[i], path))
            warn_add(scene->out, &exposure->origin, path,
                     "lets a session rewrite its own policy, %s", files->items[i]);
    for (size_t i = 0; exposure->kind != EXPOSURE_SOCKET && i < ARRAY_SIZE(usual_sockets); i++)
        if (path_is_within(usual_sockets[i], path))
            warn_add(scene->out, &exposure->origin, path, "is where %s lies, the socket of %s",
                     usual_sockets[i], warn_describe_socket(usual_sockets[i]));
}

/* Only a final slash makes a kept path a directory. Without it the session gets a file, which
 * breaks a program that expects a directory. */
static void check_kept(const struct scene *scene, const char *home)
{
    const struct strings *kept = &scene->policy->home_paths;
    char path[PATH_MAX];
    struct stat status;

    for (size_t i = 0; i < kept->count; i++) {
        const char *text = kept->items[i];

        if (text[strlen(text) - 1] != '/' && path_format(path, "%s%s", home, text + 1) == 0 &&
            stat(path, &status) == 0 && S_ISDIR(status.st_mode))
            warn_add(scene->out, &(struct origin){.file = "files.home"}, text,
                     "is kept as a file, but is a directory in your own home; end it with \"/\"");
    }
}

void warn_host(const struct policy *policy, const struct resolution *resolution,
               const struct request *request, const char *workspace, struct warnings *out)
{
    const struct scene scene = {policy, resolution, workspace, out};
    cleanup_free char *home = realpath(request->caller.home, NULL);

    check_programs(&scene);
    check_kept(&scene, request->caller.home);
    for (size_t i = 0; i < resolution->exposure_count; i++)
        if (resolution->exposures[i].kind != EXPOSURE_LINK)
            check_exposure(&scene, &resolution->exposures[i], home);
}
