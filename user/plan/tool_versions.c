/* A session may have written these files. A version is only compared with the names that are
 * installed, so it cannot lead anywhere else. */
#include "plan/tool_versions.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree.h"
#include "plan/toolbox.h"
#include "plan/trail.h"

#include <fcntl.h>
#include <string.h>

#define BLANKS " \t"
#define BOM    "\xef\xbb\xbf"

/* In each directory, the first counts most. */
static const char *const files[] = {"mise.local.toml", "mise.toml", ".mise.toml",
                                    ".config/mise/config.toml", ".tool-versions"};

/* asdf and mise name these two differently, and mise reads both. */
static const char *canonical_name(const char *tool)
{
    return strcmp(tool, "nodejs") == 0 ? "node" : strcmp(tool, "golang") == 0 ? "go" : tool;
}

/* The first quoted text of `"1.2"`, `["1.2", "1.3"]` or `{ version = "1.2" }`. */
static const char *find_quoted(const char *value)
{
    const char *key = strchr(value, '{') ? strstr(value, "version") : value;
    const char *quote = key ? strpbrk(key, "\"'") : NULL;

    return quote ? quote + 1 : "";
}

static int add_choice(char *line, bool toml, struct strings *choices)
{
    char *name = line + strspn(line, "\"'");
    char *end = name + strcspn(name, BLANKS "=\"'");
    const char *value = toml ? find_quoted(strchr(end, '=') ?: "") : end + strspn(end, BLANKS);
    const int size = value == end ? 0 : (int)strcspn(value, BLANKS "\"'");

    *end = '\0';
    return name[0] && size ? strings_addf(choices, "%s=%.*s", canonical_name(name), size, value)
                           : 0;
}

int tool_versions_parse(const char *text, bool toml, struct strings *choices)
{
    cleanup_free char *copy = strdup(text + (strncmp(text, BOM, strlen(BOM)) ? 0 : strlen(BOM)));
    bool in_tools = !toml;
    char *rest = NULL;
    int rc = copy ? 0 : -ENOMEM;

    for (char *line = copy ? strtok_r(copy, "\r\n", &rest) : NULL; rc == 0 && line;
         line = strtok_r(NULL, "\r\n", &rest)) {
        line += strspn(line, BLANKS);
        line[strcspn(line, "#")] = '\0';
        if (toml && line[0] == '[')
            in_tools = strncmp(line, "[tools]", strlen("[tools]")) == 0;
        else if (in_tools)
            rc = add_choice(line, toml, choices);
    }
    return rc;
}

static int read_directory(const char *directory, struct strings *choices)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(files); i++) {
        cleanup(buffer_free) struct buffer text = {0};

        if (toolbox_read_setting(directory, files[i], &text))
            rc = tool_versions_parse(buffer_text(&text), strstr(files[i], ".toml"), choices);
    }
    return rc;
}

static int read_choices(const struct request *request, struct strings *choices)
{
    char at[PATH_MAX];
    int rc = path_format(at, "%s", request->directory);

    for (; rc == 0 && at[0] == '/' && at[1]; trail_go_up(at))
        rc = read_directory(at, choices);
    return rc == -ENOMEM ? rc : read_directory(request->caller.home, choices);
}

static bool has_bin(const char *prefix, char bin[PATH_MAX])
{
    return path_format(bin, "%s/bin", prefix) == 0 &&
           faccessat(AT_FDCWD, bin, F_OK, AT_EACCESS) == 0;
}

static int add_tool(const char *installs, const char *tool, const char *wanted, struct strings *out)
{
    char inner[PATH_MAX];
    char versions[PATH_MAX];
    char version[PATH_MAX];
    char path[PATH_MAX];

    if (strcmp(wanted, "system") == 0 || path_format(versions, "%s/%s", installs, tool) < 0 ||
        (toolbox_find_version(versions, wanted, version) < 0 &&
         toolbox_find_version(versions, "", version) < 0))
        return 0;
    if (has_bin(version, path) ||
        (path_format(inner, "%s/go", version) == 0 && has_bin(inner, path)))
        return strings_add(out, path);
    /* An archive that was unpacked with its top directory, as Maven's is. */
    if (toolbox_find_version(version, "", inner) == 0 && has_bin(inner, path))
        return strings_add(out, path);
    return strings_add(out, version);
}

int tool_versions_add(const struct request *request, const char *installs, struct strings *out)
{
    cleanup(strings_free) struct strings choices = {0};
    cleanup(strings_free) struct strings tools = {0};
    char real[PATH_MAX];
    int rc = realpath(installs, real) && tree_list(AT_FDCWD, real, &tools) == -ENOMEM
                 ? -ENOMEM
                 : read_choices(request, &choices);

    for (size_t i = 0; rc == 0 && i < tools.count; i++)
        rc = add_tool(installs, tools.items[i],
                      strings_value(&choices, canonical_name(tools.items[i])) ?: "", out);
    return rc;
}
