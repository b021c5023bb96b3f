/* Where a repository's directories are, and the one way in which cordon runs git. Paths here follow
 * links, so they are for use with the caller's rights. */
#pragma once

#include "base/file.h"
#include "base/request.h"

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
/* Appends a file to `out`, if it is a regular one that can be read and has at most `limit` bytes.
 */
bool git_read_file(const char *path, size_t limit, struct buffer *out);

/* git runs as `user` or, if that is root or NULL, as the owner of `directory`, with no way back. It
 * reads no settings but the repository's own, and runs no hook, fsmonitor, filter or transport.
 * That holds only for the plumbing that works on objects, refs and the index, so use nothing
 * else. */
struct git {
    int directory;                /* a repository's own directory, such as .git; borrowed */
    const char *name;             /* for messages */
    const char *const *variables; /* NAME=VALUE up to a NULL; or NULL */
    const struct caller *user;    /* ignored between caller_enter() and caller_leave() */
};

/* Whom git runs as. It borrows from `git`. */
struct caller git_user(const struct git *git);

#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Feeds git `input` and appends what it prints to `output`; either may be NULL. Returns -ENODATA
 * for exit status 1, which is git's "no", and -ENOPKG if git is not installed. */
int git_run(const struct git *git, const char *const *arguments, const struct buffer *input,
            struct buffer *output, struct error *err);
/* git_run() with no input, in two steps, so that the caller can work meanwhile. */
struct git_job {
    pid_t pid; /* 0 if none runs */
    int output;
    int complaints;
};

int git_start(const struct git *git, const char *const *arguments, struct git_job *job,
              struct error *err);
/* Call it once after each git_start() that succeeded. `command` is for messages, and `output` may
 * be NULL. */
int git_finish(const struct git *git, const char *command, struct git_job *job,
               struct buffer *output, struct error *err);
/* git_run() with descriptors, which are borrowed. `output` may be -1. */
int git_run_files(const struct git *git, const char *const *arguments, int input, int output,
                  struct error *err);
