/* The readers of a developer's own settings. No value can add a line to git's, or empty a version.
 */
#include "base/cleanup.h"
#include "plan/tool_versions.h"
#include "run/git_filter.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_git(const struct buffer *listing)
{
    struct git_choice choice = {0};
    bool section = true;

    git_filter(listing, &choice);
    for (const char *line = buffer_text(&choice.settings); *line; line = strchr(line, '\n') + 1) {
        if (*line != (section ? '[' : '\t') || strncmp(line, "[credential", 11) == 0)
            abort();
        section = !section;
    }
    buffer_free(&choice.settings);
}

static void check_versions(const char *text, bool toml)
{
    cleanup(strings_free) struct strings choices = {0};

    tool_versions_parse(text, toml, &choices);
    for (size_t i = 0; i < choices.count; i++)
        if (choices.items[i][0] == '=' || !strchr(choices.items[i], '=')[1])
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup(buffer_free) struct buffer bytes = {0};

    buffer_add(&bytes, data, size);
    check_git(&bytes);
    check_versions(buffer_text(&bytes), false);
    check_versions(buffer_text(&bytes), true);
    return 0;
}
