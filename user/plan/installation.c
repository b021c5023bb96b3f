#include "plan/installation.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "plan/toolbox.h"
#include "plan/trail.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

static bool has(const char *directory, const char *name)
{
    char path[PATH_MAX];

    return path_format(path, "%s/%s", directory, name) == 0 &&
           faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) == 0;
}

static bool is_venv(const char *directory)
{
    return has(directory, "pyvenv.cfg");
}

static bool is_managed_version(const char *directory)
{
    char parent[PATH_MAX];

    path_format(parent, "%s", directory);
    trail_go_up(parent);
    if (!has(directory, "bin"))
        return false;
    if (fnmatch("*/versions", parent, 0) == 0)
        return fnmatch("*pyenv/versions", parent, 0) == 0 || has(parent, "../shims/python");
    return fnmatch("*/versions/node", parent, 0) == 0;
}

/* Python itself finds its prefix by os.py. */
static bool is_python(const char *directory)
{
    char path[PATH_MAX];
    cleanup_closedir DIR *dir = path_format(path, "%s/lib", directory) < 0 ? NULL : opendir(path);

    for (const struct dirent *entry; dir && (entry = readdir(dir));)
        if (strncmp(entry->d_name, "python", strlen("python")) == 0 &&
            path_format(path, "lib/%s/os.py", entry->d_name) == 0 && has(directory, path))
            return true;
    return false;
}

static bool is_node(const char *directory)
{
    return has(directory, "bin/node") && has(directory, "lib/node_modules/npm");
}

static bool is_opt_package(const char *directory)
{
    return fnmatch("/opt/?*", directory, FNM_PATHNAME) == 0 && strcmp(directory, "/opt/bin") != 0 &&
           has(directory, "./");
}

static const struct {
    bool (*fits)(const char *directory);
    enum installation_kind kind;
} shapes[] = {
    {is_managed_version, INSTALLATION_RUNTIME}, {is_venv, INSTALLATION_PRIVATE},
    {is_python, INSTALLATION_RUNTIME},          {is_node, INSTALLATION_RUNTIME},
    {is_opt_package, INSTALLATION_PRIVATE},
};

bool installation_is_shared(const char *directory, const char *home)
{
    return path_is_within(home, directory) || !strchr(directory + 1, '/') ||
           fnmatch("/home/*", directory, FNM_PATHNAME) == 0 ||
           fnmatch("*/.local", directory, 0) == 0;
}

/* The outermost one, since a package's dependencies lie below it. */
static bool find_npm_package(const char *path, char root[PATH_MAX])
{
    const char *name = strstr(path, "/node_modules/");

    if (!name)
        return false;
    name += strlen("/node_modules/");
    const char *end = strchrnul(name, '/');
    if (name[0] == '@' && *end)
        end = strchrnul(end + 1, '/');
    return path_format(root, "%.*s", (int)(end - path), path) == 0 && has(root, "package.json");
}

enum installation_kind installation_find(const char *path, const char *home, char root[PATH_MAX])
{
    for (path_format(root, "%s", path); !installation_is_shared(root, home); trail_go_up(root))
        for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
            if (shapes[i].fits(root))
                return shapes[i].kind;
    return find_npm_package(path, root) && !installation_is_shared(root, home)
               ? INSTALLATION_PRIVATE
               : INSTALLATION_NONE;
}

/* As after `python3 -m venv .`: to show the environment would show the project, and its secrets. */
static bool is_project(const char *directory)
{
    static const char *const marks[] = {".git", ".env", "pyproject.toml", "setup.py",
                                        "requirements.txt"};

    for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
        if (has(directory, marks[i]))
            return true;
    return false;
}

bool installation_is_toolchain(const char *directory, const char *home)
{
    static const char *const marks[] = {"conda-meta", "pkg/tool", "lib/rustlib", "lib/jvm.cfg",
                                        "bin/m2.conf"};

    if (installation_is_shared(directory, home))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
        if (has(directory, marks[i]))
            return true;
    if (is_venv(directory))
        return !is_project(directory);
    return is_node(directory) || is_python(directory);
}

int installation_find_base(const char *directory, char base[PATH_MAX])
{
    cleanup(buffer_free) struct buffer settings = {0};
    char *rest = NULL;

    if (!toolbox_read_setting(directory, "pyvenv.cfg", &settings))
        return -ENOENT;
    for (const char *line = strtok_r(settings.data, "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest)) {
        if (strncmp(line, "home", strlen("home")) != 0)
            continue;
        const char *value = line + strlen("home");
        value += strspn(value, " =");
        if (value[0] == '/')
            return path_format(base, "%s", value);
    }
    return -ENOENT;
}
