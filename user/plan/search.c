#include "plan/search.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "plan/toolbox.h"
#include "plan/trail.h"

#include <fcntl.h>
#include <string.h>

bool search_is_program(const struct stat *status)
{
    return S_ISREG(status->st_mode) && (status->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

bool search_directory_has(const char *directory, const char *name, char path[PATH_MAX])
{
    struct stat status;

    return path_format(path, "%s/%s", directory, name) == 0 && stat(path, &status) == 0 &&
           search_is_program(&status);
}

bool search_is_system_directory(const char *directory)
{
    char item[PATH_MAX];

    return !strchr(directory, ':') && path_format(item, ":%s:", directory) == 0 &&
           strstr(":" SEARCH_SYSTEM_PATH ":", item);
}

static int add_directory(struct path_search *search, const char *directory)
{
    struct stat status;

    if (stat(directory, &status) < 0 || !S_ISDIR(status.st_mode))
        return 0;
    for (size_t i = 0; i < search->identity_count; i++)
        if (search->identities[i].st_dev == status.st_dev &&
            search->identities[i].st_ino == status.st_ino)
            return 0;

    struct stat *slot = array_push(&search->identities, &search->identity_count, sizeof(*slot));
    if (!slot)
        return -ENOMEM;
    *slot = status;
    return strings_add(&search->directories, directory);
}

static int add_directories(struct path_search *search, const struct strings *list)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < list->count; i++)
        rc = add_directory(search, list->items[i]);
    return rc;
}

/* A relative entry would mean another place in each directory, so it is left out. */
static int add_path(struct path_search *search, const char *path, bool unshim)
{
    cleanup(strings_free) struct strings list = {0};
    char directory[PATH_MAX];

    while (*path) {
        const size_t size = strcspn(path, ":");

        if (path[0] == '/' && size < PATH_MAX) {
            path_format(directory, "%.*s", (int)size, path);
            trail_shorten(directory);
            if ((unshim && toolbox_is_shims(directory)
                     ? toolbox_add_pyenv(search->request, directory, &list)
                     : strings_add(&list, directory)) < 0)
                return -ENOMEM;
        }
        path += size + (path[size] == ':');
    }
    return add_directories(search, &list);
}

int search_open(struct path_search *search, const struct request *request, const char *fixed)
{
    *search = (struct path_search){.request = request, .complete = fixed != NULL};
    if (fixed)
        return add_path(search, fixed, false);
    return add_path(search, request_getenv(request, "PATH") ?: "", true)
               ?: add_path(search, SEARCH_SYSTEM_PATH, false);
}

int search_open_list(struct path_search *search, const struct request *request,
                     const struct strings *directories)
{
    *search = (struct path_search){.request = request};
    return add_directories(search, directories) ?: add_path(search, SEARCH_SYSTEM_PATH, false);
}

void search_close(struct path_search *search)
{
    strings_free(&search->directories);
    free(take_pointer(&search->identities));
}

int search_next(struct path_search *search, const char *name, size_t *cursor, char found[PATH_MAX])
{
    for (;;) {
        cleanup(strings_free) struct strings usual = {0};

        while (*cursor < search->directories.count)
            if (search_directory_has(search->directories.items[(*cursor)++], name, found))
                return 0;
        if (search->complete)
            return -ENOENT;
        search->complete = true;
        if (toolbox_add_usual(search->request, &usual) < 0 || add_directories(search, &usual) < 0)
            return -ENOMEM;
    }
}

int search_unshim(const struct request *request, char path[PATH_MAX])
{
    char directory[PATH_MAX];
    char name[PATH_MAX];
    size_t cursor = 0;

    path_format(directory, "%s", path);
    trail_go_up(directory);
    if (!toolbox_is_shims(directory) || faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) < 0)
        return 0;

    cleanup(search_close) struct path_search search = {.request = request, .complete = true};
    path_format(name, "%s", strrchr(path, '/') + 1);
    if (add_path(&search, directory, true) < 0 || add_path(&search, SEARCH_SYSTEM_PATH, false) < 0)
        return -ENOMEM;
    return search_next(&search, name, &cursor, path);
}
