#include "plan/toolchain_view.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "plan/toolbox.h"

#include <fcntl.h>
#include <string.h>

enum {
    RUSTUP_SETTINGS_MAX = 1 << 20
};

/* Where an installed version may hold a token, a password, or an address with one in it. A file
 * gets this text in place of its own, since tools fail on settings that they cannot read. */
static const struct {
    const char *name;
    const char *text;
} settings[] = {
    {"etc/npmrc", ""},
    {"lib/node_modules/npm/npmrc", ""},
    {"etc/gemrc", ""},
    {"etc/gitconfig", ""},
    {"pip.conf", ""},
    {"bin/activate", ""},
    {"bin/activate.csh", ""},
    {"bin/activate.fish", ""},
    {"bin/postactivate", ""},
    {"conf/settings.xml", "<settings/>\n"},
    {"gradle.properties", ""},
    {"init.d", NULL},
    {".env", ""},
    {".condarc", ""},
    {"condarc", ""},
    {".mambarc", ""},
    {"condarc.d", NULL},
    {"conda-meta", NULL},
    {"etc/conda", NULL},
    {"pkgs", NULL},
};

/* Passed on if they name a directory that the session has. */
static const char *const passed[] = {"RUSTUP_HOME", "GOROOT",       "JAVA_HOME",
                                     "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PYTHON_INSTALL_DIR"};

/* Whether the session sees `path` only as part of a tool. `files` has the last word. */
static bool is_only_tool(const struct survey *survey, const char *path)
{
    bool tool = false;

    for (size_t i = 0; i < survey->out->exposure_count; i++) {
        const struct exposure *exposure = &survey->out->exposures[i];

        if (!path_is_within(path, exposure->path))
            continue;
        if (exposure->kind != EXPOSURE_TOOL)
            return false;
        tool = true;
    }
    return tool && !survey_is_present(survey, path);
}

static int cover_settings(struct survey *survey, const char *prefix)
{
    char path[PATH_MAX];
    char real[PATH_MAX];
    struct stat status;
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(settings); i++)
        if (path_format(path, "%s/%s", prefix, settings[i].name) == 0 && stat(path, &status) == 0 &&
            realpath(path, real) && is_only_tool(survey, real) &&
            (settings[i].text ? S_ISREG(status.st_mode) : S_ISDIR(status.st_mode)))
            rc = resolve_add_substitute(survey->out, real, settings[i].text);
    return rc;
}

static bool is_seen(const struct survey *survey, const char *directory, const char *name)
{
    char path[PATH_MAX];
    char real[PATH_MAX];

    return path_format(path, "%s/%s", directory, name) == 0 && realpath(path, real) &&
           resolve_is_visible(survey->out, survey->workspace, real);
}

/* It names the default toolchain, and has no key for a secret. */
static int copy_rustup_settings(struct survey *survey)
{
    cleanup(buffer_free) struct buffer text = {0};
    char root[PATH_MAX];
    char real[PATH_MAX];
    char path[PATH_MAX];

    if (toolbox_find_root(survey->request, "RUSTUP_HOME", ".rustup", root) < 0 ||
        !is_seen(survey, root, "toolchains") || !realpath(root, real) ||
        path_format(path, "%s/settings.toml", real) < 0 ||
        resolve_is_visible(survey->out, survey->workspace, path) ||
        resolve_read_setting(survey->out, survey->workspace, path, RUSTUP_SETTINGS_MAX, &text) < 0)
        return 0;

    const int rc = resolve_add_substitute(survey->out, path, buffer_text(&text));
    /* rustup insists on this directory, which outside the home it could not make. */
    if (rc < 0 || path_is_within(real, survey->home) ||
        path_format(path, "%s/update-hashes/.keep", real) < 0)
        return rc;
    return resolve_add_substitute(survey->out, path, "");
}

static int add_variables(struct survey *survey)
{
    struct strings *out = &survey->out->variables;
    const char *home = survey->session_home;
    char path[PATH_MAX];
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(passed); i++)
        if (toolbox_find_root(survey->request, passed[i], NULL, path) == 0 &&
            (is_seen(survey, path, ".") || is_seen(survey, path, "toolchains")))
            rc = strings_addf(out, "%s=%s", passed[i], path);
    /* The caller's own directories of programs are read-only, so new ones go beside them. */
    if (rc == 0 && is_seen(survey, home, "go/bin"))
        rc = strings_addf(out, "GOBIN=%s/.local/bin", home);
    if (rc == 0 && is_seen(survey, home, ".cargo/bin"))
        rc = strings_addf(out, "CARGO_INSTALL_ROOT=%s/.local", home);
    return rc;
}

int toolchain_view_finish(struct survey *survey)
{
    const struct strings *prefixes = &survey->toolchains.prefixes;
    int rc = 0;

    if (!survey->has_toolchains && !survey->has_rustup)
        return 0;
    for (size_t i = 0; rc == 0 && i < prefixes->count; i++)
        rc = cover_settings(survey, prefixes->items[i]);
    rc = rc ?: copy_rustup_settings(survey);
    return rc ?: add_variables(survey);
}
