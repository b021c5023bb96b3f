/* A version manager keeps tokens in its own directory, and programs one level below. So only that
 * lower part is named here. toolchain_view.c covers the settings that lie within a version. */
#include "plan/toolchains.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree.h"
#include "plan/installation.h"
#include "plan/resolution.h"
#include "plan/tool_versions.h"
#include "plan/toolbox.h"
#include "plan/trail.h"

#include <fcntl.h>
#include <string.h>

enum {
    VERSIONS_MAX = 1024 /* of one manager; with more, it is left out */
};

/* What a login shell has on its PATH from a manager. */
enum usual_path {
    USUAL_NONE,
    USUAL_ITSELF,
    USUAL_PYENV,
    USUAL_NVM,
    USUAL_CURRENT, /* TOOL/current/bin */
    USUAL_CHOSEN,  /* by .tool-versions or mise.toml */
};

static const struct manager {
    const char *variable; /* names its directory */
    const char *usual;    /* or else that is this, in the home */
    const char *part;     /* of that directory, which holds the programs */
    unsigned depth;       /* how far below that its versions lie, or 0 */
    enum usual_path path;
} managers[] = {
    {"CARGO_HOME", ".cargo", "bin", 0, USUAL_ITSELF},
    {"RUSTUP_HOME", ".rustup", "toolchains", 0, USUAL_NONE},
    {"GOPATH", "go", "bin", 0, USUAL_ITSELF},
    {"PYENV_ROOT", ".pyenv", "versions", 1, USUAL_PYENV},
    {"NVM_DIR", ".nvm", "versions/node", 1, USUAL_NVM},
    {"SDKMAN_DIR", ".sdkman", "candidates", 2, USUAL_CURRENT},
    {"ASDF_DATA_DIR", ".asdf", "installs", 2, USUAL_CHOSEN},
    {"MISE_DATA_DIR", ".local/share/mise", "installs", 2, USUAL_CHOSEN},
    {"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", ".", 1, USUAL_NONE},
    {NULL, ".conda", "envs", 1, USUAL_NONE},
    {"MAMBA_ROOT_PREFIX", "micromamba", "envs", 1, USUAL_NONE},
    {NULL, ".local/bin", "uv", 0, USUAL_NONE},
    {NULL, ".local/bin", "uvx", 0, USUAL_NONE},
};

/* Toolchains that have no manager above them: by a variable, and else in the home or on the host.
 * Each counts only if its files show that it is one. */
static const char *const prefix_variables[] = {"VIRTUAL_ENV", "CONDA_PREFIX", "GOROOT",
                                               "JAVA_HOME"};
static const char *const usual_prefixes[] = {
    "~/miniforge3", "~/miniconda3", "~/mambaforge", "~/anaconda3", "/opt/conda", "/usr/local/go",
};

struct finder {
    const struct request *request;
    const char *home;
    struct toolchains *out;
    struct strings usual; /* what a login shell would have on its PATH */
};

static int add_once(struct strings *list, const char *text)
{
    return strings_contain(list, text) ? 0 : strings_add(list, text);
}

static int list_directory(const char *directory, struct strings *paths)
{
    cleanup(strings_free) struct strings names = {0};
    int rc = tree_list(AT_FDCWD, directory, &names);

    if (rc == -ENOENT || rc == -ENOTDIR || rc == -ELOOP)
        return 0;
    for (size_t i = 0; rc == 0 && i < names.count; i++)
        rc = strings_addf(paths, "%s/%s", directory, names.items[i]);
    return rc == 0 && paths->count > VERSIONS_MAX ? -E2BIG : rc;
}

/* Notes a version, and the prefixes within it: its environments or, if it has no bin directory,
 * whatever an archive was unpacked to. */
static int add_version(struct finder *finder, const char *version)
{
    struct strings *prefixes = &finder->out->prefixes;
    cleanup(strings_free) struct strings inner = {0};
    char path[PATH_MAX];
    int rc = path_format(path, "%s/bin", version);

    if (rc == 0 && faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) < 0)
        rc = list_directory(version, &inner);
    rc = rc ?: path_format(path, "%s/envs", version);
    rc = rc ?: list_directory(path, &inner);
    rc = rc ?: strings_add(prefixes, version);
    for (size_t i = 0; rc == 0 && i < inner.count; i++)
        rc = strings_add(prefixes, inner.items[i]);
    return rc;
}

/* Notes the versions that lie one or two levels below `tree`. If they cannot all be listed, their
 * settings cannot be covered, and this fails. */
static int add_versions(struct finder *finder, const char *tree, unsigned depth)
{
    cleanup(strings_free) struct strings tools = {0};
    cleanup(strings_free) struct strings versions = {0};
    int rc = list_directory(tree, depth == 1 ? &versions : &tools);

    for (size_t i = 0; rc == 0 && i < tools.count; i++)
        rc = list_directory(tools.items[i], &versions);
    for (size_t i = 0; rc == 0 && i < versions.count; i++)
        rc = add_version(finder, versions.items[i]);
    return rc;
}

static int add_current(const char *candidates, struct strings *out)
{
    cleanup(strings_free) struct strings tools = {0};
    int rc = list_directory(candidates, &tools) == -ENOMEM ? -ENOMEM : 0;

    for (size_t i = 0; rc == 0 && i < tools.count; i++)
        rc = strings_addf(out, "%s/current/bin", tools.items[i]);
    return rc;
}

static int add_usual(struct finder *finder, const struct manager *manager, const char *tree)
{
    switch (manager->path) {
    case USUAL_ITSELF:
        return strings_add(&finder->usual, tree);
    case USUAL_PYENV:
        return toolbox_add_usual_pyenv(finder->request, &finder->usual);
    case USUAL_NVM:
        return toolbox_add_usual_nvm(finder->request, &finder->usual);
    case USUAL_CURRENT:
        return add_current(tree, &finder->usual);
    case USUAL_CHOSEN:
        return tool_versions_add(finder->request, tree, &finder->usual);
    default:
        return 0;
    }
}

static int add_manager(struct finder *finder, const struct manager *manager)
{
    char root[PATH_MAX];
    char tree[PATH_MAX];
    char real[PATH_MAX];

    if (toolbox_find_root(finder->request, manager->variable, manager->usual, root) < 0)
        return 0;
    root[strcspn(root, ":")] = '\0'; /* GOPATH is a list */
    if (path_format(tree, "%s/%s", root, manager->part) < 0 ||
        faccessat(AT_FDCWD, tree, F_OK, AT_EACCESS) < 0)
        return 0;
    trail_shorten(tree);
    /* With GOPATH=$HOME, the directory is ~/bin, where scripts may hold passwords. */
    if (manager->path == USUAL_ITSELF &&
        (!realpath(root, real) || installation_is_shared(real, finder->home)))
        return 0;

    const int rc = manager->depth ? add_versions(finder, tree, manager->depth) : 0;
    if (rc < 0)
        return rc == -ENOMEM ? rc : 0;
    return add_once(&finder->out->paths, tree) ?: add_usual(finder, manager, tree);
}

static bool is_found(const struct toolchains *found, const char *path)
{
    for (size_t i = 0; i < found->paths.count; i++)
        if (path_is_within(path, found->paths.items[i]))
            return true;
    return false;
}

/* Returns 1 if `prefix` is a toolchain, which is then noted. */
static int add_prefix(struct finder *finder, const char *prefix)
{
    char real[PATH_MAX];

    if (is_found(finder->out, prefix))
        return 1;
    if (!realpath(prefix, real) || !installation_is_toolchain(real, finder->home))
        return 0;

    const int rc = add_version(finder, real);
    if (rc < 0)
        return rc == -ENOMEM ? rc : 0;
    return strings_add(&finder->out->paths, prefix) ?: 1;
}

static int add_usual_prefix(struct finder *finder, char prefix[PATH_MAX])
{
    trail_shorten(prefix);

    const int rc = add_prefix(finder, prefix);
    return rc > 0 ? strings_addf(&finder->usual, "%s/bin", prefix) : rc;
}

static int add_managed_and_named(struct finder *finder)
{
    const char *home = finder->request->caller.home;
    char path[PATH_MAX];
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(managers); i++)
        rc = add_manager(finder, &managers[i]);
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(usual_prefixes); i++) {
        const char *usual = usual_prefixes[i];

        if (path_format(path, "%s%s", usual[0] == '~' ? home : "", usual + (usual[0] == '~')) == 0)
            rc = add_usual_prefix(finder, path);
    }
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(prefix_variables); i++)
        if (toolbox_find_root(finder->request, prefix_variables[i], NULL, path) == 0)
            rc = add_usual_prefix(finder, path);
    return rc;
}

/* A toolchain that was unpacked in /opt is often put on the PATH by links in /usr/local/bin. */
static int add_linked(struct finder *finder)
{
    cleanup(strings_free) struct strings links = {0};
    int rc = list_directory("/usr/local/bin", &links) == -ENOMEM ? -ENOMEM : 0;

    for (size_t i = 0; rc >= 0 && i < links.count; i++) {
        char target[PATH_MAX] = "";

        if (readlink(links.items[i], target, sizeof(target) - 1) < 0 ||
            !path_is_within(target, "/opt"))
            continue;
        trail_go_up(target);
        trail_go_up(target);
        rc = add_prefix(finder, target);
    }
    return rc < 0 ? rc : 0;
}

/* Adds one directory of the caller's PATH to the search. Shims start their manager, which reads
 * settings that may hold tokens, so the versions that they would choose take their place. */
static int add_searched(struct finder *finder, const char *directory)
{
    struct strings *search = &finder->out->search;
    const char *name = strrchr(directory, '/') + 1;
    char parent[PATH_MAX];
    char installs[PATH_MAX];

    path_format(parent, "%s", directory);
    trail_go_up(parent);
    if (toolbox_is_shims(directory))
        return toolbox_add_pyenv(finder->request, directory, search);
    if (strcmp(name, "shims") == 0 && path_format(installs, "%s/installs", parent) == 0 &&
        is_found(finder->out, installs))
        return tool_versions_add(finder->request, installs, search);
    if (strcmp(name, "bin") == 0 && !resolve_is_system(directory) && add_prefix(finder, parent) < 0)
        return -ENOMEM;
    return strings_add(search, directory);
}

static int add_callers_path(struct finder *finder)
{
    cleanup_free char *copy = strdup(request_getenv(finder->request, "PATH") ?: "");
    char directory[PATH_MAX];
    char *rest = NULL;
    int rc = copy ? 0 : -ENOMEM;

    for (const char *at = copy ? strtok_r(copy, ":", &rest) : NULL; rc == 0 && at;
         at = strtok_r(NULL, ":", &rest))
        if (at[0] == '/' && path_format(directory, "%s", at) == 0) {
            trail_shorten(directory);
            rc = add_searched(finder, directory);
        }
    return rc;
}

/* sudo resets PATH, and a login shell would have had the toolchains first. Otherwise the caller's
 * own order stands, and what it lacks comes last. */
static int join_usual(struct finder *finder)
{
    struct strings *search = &finder->out->search;
    bool reset = request_getenv(finder->request, "SUDO_UID") != NULL;
    int rc = 0;

    for (size_t i = 0; reset && i < search->count; i++)
        reset = !is_found(finder->out, search->items[i]);
    if (reset) {
        const struct strings system = *search;

        *search = finder->usual;
        finder->usual = system;
    }
    for (size_t i = 0; rc == 0 && i < finder->usual.count; i++)
        rc = strings_add(search, finder->usual.items[i]);
    return rc;
}

int toolchains_find(const struct request *request, const char *home, struct toolchains *out)
{
    struct finder finder = {.request = request, .home = home, .out = out};
    int rc = add_managed_and_named(&finder);

    rc = rc ?: add_linked(&finder);
    rc = rc ?: add_callers_path(&finder);
    rc = rc ?: join_usual(&finder);
    strings_free(&finder.usual);
    return rc;
}

void toolchains_free(struct toolchains *toolchains)
{
    strings_free(&toolchains->paths);
    strings_free(&toolchains->prefixes);
    strings_free(&toolchains->search);
}
