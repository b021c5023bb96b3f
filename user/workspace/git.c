#include "workspace/git.h"

#include "base/cleanup.h"
#include "workspace/beneath.h"

#include <fcntl.h>
#include <string.h>

enum {
    CONFIG_SIZE_MAX = 4 << 20,
    CONFIG_FILES_MAX = 64,
};

static bool read_regular(const char *path, size_t limit, struct buffer *out)
{
    struct stat status;

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;

    cleanup_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd >= 0 && file_read_fd(fd, limit, out) == 0;
}

/* Resolves the path that follows `prefix` in a file of one line. */
static bool follow(const char *directory, const char *name, const char *prefix, char out[PATH_MAX])
{
    cleanup(buffer_free) struct buffer text = {0};
    char path[PATH_MAX];

    if (beneath_join(path, directory, name) < 0 || !read_regular(path, PATH_MAX, &text) ||
        strncmp(text.data, prefix, strlen(prefix)) != 0)
        return false;
    text.data[strcspn(text.data, "\r\n")] = '\0';

    const char *target = text.data + strlen(prefix);
    return beneath_join(path, target[0] == '/' ? "" : directory, target) == 0 &&
           realpath(path, out);
}

bool git_locate(const char *checkout, struct git_directories *out)
{
    char path[PATH_MAX];
    struct stat status;

    if (beneath_join(path, checkout, ".git") < 0 || stat(path, &status) < 0)
        return false;
    if (S_ISDIR(status.st_mode) ? !realpath(path, out->own)
                                : !follow(checkout, ".git", "gitdir: ", out->own))
        return false;
    return follow(out->own, "commondir", "", out->common) ||
           path_format(out->common, "%s", out->own) == 0;
}

bool git_owns_worktree(const struct git_directories *directories, const char *checkout)
{
    const char *inner = beneath_relative(directories->own, directories->common);
    const size_t size = strlen("worktrees/");
    char back[PATH_MAX];

    if (!inner || strncmp(inner, "worktrees/", size) != 0 || strchr(inner + size, '/') ||
        !follow(directories->own, "gitdir", "", back))
        return false;

    const char *name = beneath_relative(back, checkout);
    return name && strcmp(name, ".git") == 0;
}

/* Removes quotes, escapes, a comment and outer blanks from a value, in place. */
static char *unquote(char *value)
{
    char *out = value;
    char *end = value;
    bool quoted = false;

    for (const char *in = value + strspn(value, " \t"); *in; in++) {
        if (!quoted && (*in == '#' || *in == ';'))
            break;
        if (*in == '"') {
            quoted = !quoted;
            continue;
        }
        if (*in == '\\' && in[1])
            in++;
        *out++ = *in;
        if (quoted || (*in != ' ' && *in != '\t'))
            end = out;
    }
    *end = '\0';
    return value;
}

static char *value_of(char *line, const char *key)
{
    line += strspn(line, " \t");
    if (strncasecmp(line, key, strlen(key)) != 0)
        return NULL;
    line += strlen(key);
    line += strspn(line, " \t");
    return *line == '=' ? unquote(line + 1) : NULL;
}

static int add_path(struct strings *list, const char *value, const char *base, const char *home)
{
    const bool in_home = strncmp(value, "~/", 2) == 0;
    char path[PATH_MAX];

    if (!*value || beneath_tidy(path, in_home ? home : base, in_home ? value + 2 : value) < 0 ||
        strings_contain(list, path))
        return 0;
    return strings_add(list, path);
}

static int read_config(const char *file, const char *checkout, const char *home,
                       struct strings *files, struct strings *targets)
{
    cleanup(buffer_free) struct buffer text = {0};
    char directory[PATH_MAX];
    const char *section = "";
    char *rest = NULL;
    int rc = 0;

    if (!read_regular(file, CONFIG_SIZE_MAX, &text) || beneath_tidy(directory, file, "..") < 0)
        return 0;
    for (char *line = strtok_r(text.data, "\r\n", &rest); line && rc == 0;
         line = strtok_r(NULL, "\r\n", &rest)) {
        const char *value;

        line += strspn(line, " \t\xef\xbb\xbf");
        if (*line == '[' && strchr(line, ']')) {
            section = line + 1;
            line = strchr(line, ']') + 1;
        }
        if (strncasecmp(section, "include", strlen("include")) == 0) {
            if ((value = value_of(line, "path")))
                rc = add_path(files, value, directory, home);
        } else if ((value = value_of(line, "hooksPath")) || (value = value_of(line, "fsmonitor"))) {
            rc = add_path(targets, value, checkout, home);
        }
    }
    return rc;
}

int git_config_targets(const char *file, const char *checkout, const char *home,
                       struct strings *targets)
{
    cleanup(strings_free) struct strings files = {0};
    int rc = strings_add(&files, file);

    for (size_t i = 0; rc == 0 && i < files.count && i < CONFIG_FILES_MAX; i++) {
        rc = read_config(files.items[i], checkout, home, &files, targets);
        if (rc == 0 && i > 0)
            rc = strings_add(targets, files.items[i]);
    }
    return rc;
}
