#include "run/git_settings.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "run/git_filter.h"
#include "workspace/gitconfig.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define SETTINGS_PATH "/etc/gitconfig"

enum {
    RULES_BYTES_MAX = 1 << 20
};

static const struct git named = {.directory = -1, .name = "your settings"};

static bool has_settings(const struct request *request)
{
    cleanup(strings_free) struct strings files = {0};
    bool found = gitconfig_list_files(request, &files) < 0;

    for (size_t i = 0; !found && i < files.count; i++)
        found = faccessat(AT_FDCWD, files.items[i], F_OK, AT_EACCESS) == 0;
    return found;
}

/* A name without a value takes that variable away. */
static int list_variables(const struct request *request, struct strings *out)
{
    static const char *const passed[] = {"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL",
                                         "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"};
    int rc = strings_addf(out, "HOME=%s", request->caller.home);

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(passed); i++) {
        const char *value = request_getenv(request, passed[i]);

        rc = strings_addf(out, "%s%s%s", passed[i], value ? "=" : "", value ?: "");
    }
    return rc;
}

/* The repository decides which conditional includes hold. For root, git runs as the directory's
 * owner, who could not read root's settings. */
static int open_repository(const struct walls *walls)
{
    struct git_directories git;
    struct stat status;
    const bool found = walls->workspace && git_locate(walls->workspace, &git) &&
                       stat(git.own, &status) == 0 && status.st_uid == walls->request->caller.uid;

    return file_open(AT_FDCWD, found ? git.own : "/", O_PATH | O_DIRECTORY, 0);
}

static bool runs_git(const struct walls *walls)
{
    return resolve_runs_system(walls->policy, &walls->resolution) ||
           resolve_runs_one_of(&walls->resolution, RESOLVE_NAMES("git"));
}

int git_settings_begin(struct git_settings *settings, const struct walls *walls, struct error *err)
{
    const struct resolution *resolution = &walls->resolution;
    cleanup(strings_free) struct strings variables = {0};

    settings->wanted =
        runs_git(walls) && !resolve_is_visible(resolution, walls->workspace, SETTINGS_PATH);
    if (!settings->wanted || !has_settings(walls->request))
        return 0;
    if (list_variables(walls->request, &variables) < 0)
        return error_memory(err);

    cleanup_close int directory = open_repository(walls);
    const struct git git = {directory, named.name, (const char *const *)variables.items,
                            &walls->request->caller};
    return git_start(&git, GIT_WORDS("config", "--list", "--show-scope", "--null"), &settings->job,
                     err);
}

/* Where git looks for the rules that `value` names, or without one for those called `usual`. */
static int locate_rules(const struct request *request, const char *value, const char *usual,
                        char path[PATH_MAX])
{
    const char *base = request_getenv(request, "XDG_CONFIG_HOME");

    if (!value && base && base[0] == '/')
        return path_format(path, "%s/git/%s", base, usual);
    if (!value)
        return path_format(path, "%s/.config/git/%s", request->caller.home, usual);
    if (strncmp(value, "~/", 2) == 0)
        return path_format(path, "%s%s", request->caller.home, value + 1);
    return value[0] == '/' ? path_format(path, "%s", value) : -ENOENT;
}

static bool sees_own_settings(const struct walls *walls)
{
    char path[PATH_MAX];

    return path_format(path, "%s/.gitconfig", walls->request->caller.home) == 0 &&
           resolve_is_visible(&walls->resolution, walls->workspace, path);
}

/* Copies one file of rules to /etc/gitUSUAL, and names that under `key`. */
static int add_rules(struct walls *walls, const char *key, const char *value, const char *usual,
                     struct buffer *settings, struct strings *messages)
{
    struct resolution *resolution = &walls->resolution;
    cleanup(buffer_free) struct buffer text = {0};
    char path[PATH_MAX];
    char copy[PATH_MAX];
    int rc = locate_rules(walls->request, value, usual, path);

    rc = rc ?: resolve_read_setting(resolution, walls->workspace, path, RULES_BYTES_MAX, &text);
    if (rc == -ENOENT || rc == -ENOTDIR || rc == -EINVAL || (rc == -EACCES && !value))
        return 0;
    if (rc < 0)
        return strings_addf(messages, "git in the session does not have the rules in %s: %s", path,
                            rc == -EPERM ? "a link on the way lies where a session can write"
                                         : strerror(-rc));
    path_format(copy, "/etc/git%s", usual);
    buffer_printf(settings, "[core]\n\t%s = %s\n", key, copy);
    rc = resolve_add_substitute(resolution, copy, buffer_text(&text));
    /* The caller's own settings, where the policy shows them, name the original. */
    if (rc == 0 && value && value[0] == '~' && !strstr(path, "/..") && sees_own_settings(walls) &&
        !resolve_is_visible(resolution, walls->workspace, path))
        rc = resolve_add_substitute(resolution, path, buffer_text(&text));
    return rc;
}

static int add_choice(struct walls *walls, struct git_choice *choice, struct strings *messages)
{
    struct buffer *text = &choice->settings;
    int rc = add_rules(walls, "excludesFile", choice->ignore, "ignore", text, messages);

    rc = rc ?: add_rules(walls, "attributesFile", choice->attributes, "attributes", text, messages);
    if (rc < 0 || text->failed || text->size == 0)
        return text->failed ? -ENOMEM : rc;
    /* A git that was built for another prefix looks elsewhere. */
    return resolve_add_substitute(&walls->resolution, SETTINGS_PATH, text->data)
               ?: strings_add(&walls->resolution.variables, "GIT_CONFIG_SYSTEM=" SETTINGS_PATH);
}

int git_settings_finish(struct git_settings *settings, struct walls *walls,
                        struct strings *messages, struct error *err)
{
    cleanup(buffer_free) struct buffer listing = {0};
    struct git_choice choice = {0};
    struct error fault;

    if (!settings->wanted)
        return 0;

    int rc = settings->job.pid ? git_finish(&named, "config", &settings->job, &listing, &fault) : 0;
    rc = rc < 0 && rc != -ENOPKG ? strings_addf(messages, "git in the session lacks %s", fault.text)
                                 : 0;
    git_filter(&listing, &choice);
    rc = rc ?: add_choice(walls, &choice, messages);
    buffer_free(&choice.settings);
    /* The listing has the caller's tokens, and processes that are forked later inherit this memory.
     */
    if (listing.data)
        explicit_bzero(listing.data, listing.size);
    return rc < 0 ? error_memory(err) : 0;
}

void git_settings_close(struct git_settings *settings)
{
    if (settings->job.pid)
        git_finish(&named, "config", &settings->job, NULL, &(struct error){0});
}
