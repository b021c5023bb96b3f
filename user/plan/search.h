/* Looking a program up by its name. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

#include <limits.h>
#include <sys/stat.h>

#define SEARCH_SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

struct path_search {
    const struct request *request;
    struct strings directories; /* in order, each once, with their links not followed */
    struct stat *identities;    /* of each */
    size_t identity_count;
    bool complete; /* no directory is left to add */
};

/* With a `fixed` PATH, only that is searched. Without one: the caller's PATH, the system's
 * directories, and the usual places of tools, which are listed only when a name is not found. */
int search_open(struct path_search *search, const struct request *request, const char *fixed);
/* As search_open() without a fixed PATH, but with `directories` in place of the caller's PATH. */
int search_open_list(struct path_search *search, const struct request *request,
                     const struct strings *directories);
void search_close(struct path_search *search);

/* Looks for `name` from the directory at index `*cursor` on, and leaves `*cursor` just past the
 * directory in which it was found. Returns 0, -ENOENT or -ENOMEM. */
int search_next(struct path_search *search, const char *name, size_t *cursor, char found[PATH_MAX]);
/* Replaces the path of a pyenv shim with that of the program which it would start. */
int search_unshim(const struct request *request, char path[PATH_MAX]);

bool search_is_program(const struct stat *status);
/* Whether the directory has a program of that name; its path is left in `path`. */
bool search_directory_has(const char *directory, const char *name, char path[PATH_MAX]);
bool search_is_system_directory(const char *directory);
