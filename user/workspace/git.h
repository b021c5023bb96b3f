/* Just enough of git's layout to find a repository's directories and what its settings point at.
 * git itself is never run, since a repository's settings can make it run anything. Everything
 * here follows links, so it is for use with the caller's rights. */
#pragma once

#include "base/file.h"

/* Real paths. The two differ only for a linked worktree. */
struct git_directories {
    char own[PATH_MAX];
    char common[PATH_MAX];
};

/* Follows `checkout`/.git, be it a directory, a link or a file. */
bool git_locate(const char *checkout, struct git_directories *out);
/* Whether the repository names `checkout` as one of its linked worktrees. A .git file alone
 * proves nothing: whoever wrote the checkout chose it. */
bool git_owns_worktree(const struct git_directories *directories, const char *checkout);
/* Adds the absolute paths that a configuration file has git run or read as more configuration:
 * core.hooksPath, core.fsmonitor and includes, whatever their conditions. */
int git_config_targets(const char *file, const char *checkout, const char *home,
                       struct strings *targets);
