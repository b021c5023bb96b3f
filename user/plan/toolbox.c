#include "plan/toolbox.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "plan/trail.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#define SEPARATORS ": \t\r\n"

enum {
    SETTING_BYTES_MAX = 16384,
    VERSIONS_MAX = 16,
};

bool toolbox_read_setting(const char *directory, const char *name, struct buffer *out)
{
    char path[PATH_MAX];
    struct stat status;

    if (path_format(path, "%s/%s", directory, name) < 0 || stat(path, &status) < 0 ||
        !S_ISREG(status.st_mode))
        return false;
    cleanup_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd >= 0 && file_read_fd(fd, SETTING_BYTES_MAX, out) == 0)
        return true;
    buffer_free(out);
    return false;
}

int toolbox_find_version(const char *versions, const char *wanted, char found[PATH_MAX])
{
    cleanup_closedir DIR *dir = opendir(versions);
    const size_t size = strlen(wanted);
    char best[PATH_MAX] = "";

    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        const char *name = entry->d_name;

        if (name[0] == '.' || strncmp(name, wanted, size) != 0)
            continue;
        if (!name[size])
            return path_format(found, "%s/%s", versions, name);
        if ((size == 0 || name[size] == '.') && strverscmp(name, best) > 0)
            path_format(best, "%s", name);
    }
    return best[0] ? path_format(found, "%s/%s", versions, best) : -ENOENT;
}

static int add_version(const char *versions, const char *wanted, struct strings *out)
{
    char found[PATH_MAX];

    return toolbox_find_version(versions, wanted, found) < 0 ? 0
                                                             : strings_addf(out, "%s/bin", found);
}

bool toolbox_is_shims(const char *directory)
{
    const char *name = strrchr(directory, '/');
    char path[PATH_MAX];

    if (!name || strcmp(name, "/shims") != 0)
        return false;
    /* rbenv and its kin have the same layout, but no shim for Python. */
    return path_format(path, "%s/../versions", directory) == 0 &&
           faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) == 0 &&
           ((path_format(path, "%s/python", directory) == 0 &&
             faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) == 0) ||
            strstr(directory, "pyenv/shims"));
}

/* As pyenv chooses: the variable, the nearest .python-version, then the global file. */
static void read_pyenv_choice(const struct request *request, const char *root, struct buffer *out)
{
    const char *variable = request_getenv(request, "PYENV_VERSION");
    char at[PATH_MAX];

    if (variable && variable[0]) {
        buffer_puts(out, variable);
        return;
    }
    for (path_format(at, "%s", request->directory);; trail_go_up(at)) {
        if (toolbox_read_setting(at, ".python-version", out))
            return;
        if (at[0] != '/' || !at[1])
            break;
    }
    toolbox_read_setting(root, "version", out);
}

int toolbox_add_pyenv(const struct request *request, const char *shims, struct strings *out)
{
    cleanup(buffer_free) struct buffer choice = {0};
    char root[PATH_MAX];
    char versions[PATH_MAX];
    char *rest = NULL;
    int rc = 0;

    path_format(root, "%s", shims);
    trail_go_up(root);
    read_pyenv_choice(request, root, &choice);
    if (choice.failed)
        return -ENOMEM;
    if (!choice.data || path_format(versions, "%s/versions", root) < 0)
        return 0;
    for (char *comment = choice.data; (comment = strchr(comment, '#'));)
        memset(comment, ' ', strcspn(comment, "\n"));
    /* A word is only compared with the names in versions/, so it cannot lead out of there. */
    const char *word = strtok_r(choice.data, SEPARATORS, &rest);
    for (int i = 0; rc == 0 && word && i < VERSIONS_MAX; i++) {
        rc = add_version(versions, word, out);
        word = strtok_r(NULL, SEPARATORS, &rest);
    }
    return rc;
}

int toolbox_find_root(const struct request *request, const char *variable, const char *usual,
                      char root[PATH_MAX])
{
    const char *value = variable ? request_getenv(request, variable) : NULL;

    if (value && value[0] == '/')
        return path_format(root, "%s", value);
    return usual ? path_format(root, "%s/%s", request->caller.home, usual) : -ENOENT;
}

int toolbox_add_usual_pyenv(const struct request *request, struct strings *out)
{
    char root[PATH_MAX];
    char path[PATH_MAX];

    if (toolbox_find_root(request, "PYENV_ROOT", ".pyenv", root) < 0 ||
        path_format(path, "%s/shims", root) < 0)
        return 0;
    const int rc = toolbox_add_pyenv(request, path, out);
    return rc < 0 || path_format(path, "%s/versions", root) < 0 ? rc : add_version(path, "", out);
}

/* The version in use, then the default alias where that is a number, then the newest. */
int toolbox_add_usual_nvm(const struct request *request, struct strings *out)
{
    cleanup(buffer_free) struct buffer alias = {0};
    char root[PATH_MAX];
    char versions[PATH_MAX];
    char wanted[PATH_MAX];

    if (toolbox_find_root(request, "NVM_BIN", NULL, root) == 0 && strings_add(out, root) < 0)
        return -ENOMEM;
    if (toolbox_find_root(request, "NVM_DIR", ".nvm", root) < 0 ||
        path_format(versions, "%s/versions/node", root) < 0)
        return 0;
    if (toolbox_read_setting(root, "alias/default", &alias)) {
        const char *number = alias.data + (alias.data[0] == 'v');

        if (path_format(wanted, "v%.*s", (int)strcspn(number, SEPARATORS), number) == 0 &&
            add_version(versions, wanted, out) < 0)
            return -ENOMEM;
    }
    return add_version(versions, "", out);
}

/* Where `npm install -g` puts commands for those who gave it a prefix of their own. */
static int add_usual_npm(const struct request *request, struct strings *out)
{
    cleanup(buffer_free) struct buffer settings = {0};
    const char *home = request->caller.home;
    char *rest = NULL;

    if (toolbox_read_setting(home, ".npmrc", &settings) && settings.data)
        for (const char *line = strtok_r(settings.data, "\r\n", &rest); line;
             line = strtok_r(NULL, "\r\n", &rest)) {
            if (strncmp(line, "prefix", strlen("prefix")) != 0)
                continue;
            const char *value = line + strlen("prefix");
            value += strspn(value, " =");
            if (value[0] == '/')
                return strings_addf(out, "%s/bin", value);
            if (strncmp(value, "~/", 2) == 0 || strncmp(value, "${HOME}/", strlen("${HOME}/")) == 0)
                return strings_addf(out, "%s%s/bin", home, strchr(value, '/'));
        }
    return strings_addf(out, "%s/.npm-global/bin", home);
}

int toolbox_add_usual(const struct request *request, struct strings *out)
{
    cleanup(globfree) glob_t found = {0};
    char root[PATH_MAX];
    int rc = 0;

    if (toolbox_find_root(request, "VIRTUAL_ENV", NULL, root) == 0)
        rc = strings_addf(out, "%s/bin", root);
    if (rc < 0 || toolbox_add_usual_pyenv(request, out) < 0 ||
        toolbox_add_usual_nvm(request, out) < 0 ||
        strings_addf(out, "%s/.local/bin", request->caller.home) < 0 ||
        strings_addf(out, "%s/.cargo/bin", request->caller.home) < 0 ||
        add_usual_npm(request, out) < 0 ||
        glob("/{usr/local,opt}/*/bin", GLOB_BRACE, NULL, &found) == GLOB_NOSPACE)
        return -ENOMEM;
    for (size_t i = 0; rc == 0 && i < found.gl_pathc; i++)
        rc = strings_add(out, found.gl_pathv[i]);
    return rc;
}
