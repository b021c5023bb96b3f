#include "run/alias.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "protocol/place.h"
#include "workspace/beneath.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>

/* The link must not lie in a tree of the host, which has its own links, nor above another entry. */
static bool is_free(const char *path)
{
    cleanup(strings_free) struct strings paths = {0};
    cleanup(buffer_free) struct buffer kinds = {0};
    struct error ignored;
    bool vacant = place_ask_entries(&paths, &kinds, &ignored) == 0;

    for (size_t i = 0; vacant && i < paths.count; i++)
        vacant = !path_is_within(paths.items[i], path) &&
                 (((const uint32_t *)kinds.data)[i] == LAYOUT_SCRATCH ||
                  !path_is_within(path, paths.items[i]));
    return vacant;
}

static bool leads_to(const struct caller *caller, const char *path, const char *workspace)
{
    cleanup_close int fd = caller_open(caller, AT_FDCWD, path, O_PATH, RESOLVE_NO_MAGICLINKS);
    char real[PATH_MAX];

    return fd >= 0 && file_path_of(fd, real) == 0 && strcmp(real, workspace) == 0;
}

int alias_add(const struct request *request, const char *given, const char *workspace,
              struct error *err)
{
    const char *logical = request_getenv(request, "PWD");
    const char *const starts[] = {logical, request->directory}; /* $PWD may be out of date */
    char path[PATH_MAX];

    for (size_t i = !logical || *logical != '/'; i < ARRAY_SIZE(starts); i++)
        if (beneath_tidy(path, starts[i], given) == 0 && strcmp(path, workspace) != 0 &&
            leads_to(&request->caller, path, workspace) && is_free(path))
            return place_ask_entry(LAYOUT_LINK, path, workspace, err);
    return 0;
}

int alias_add_usual(const char *workspace, struct error *err)
{
    static const char *const paths[] = {"/workspace", "/home/user"};
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(paths); i++)
        rc = is_free(paths[i]) ? place_ask_entry(LAYOUT_LINK, paths[i], workspace, err) : 0;
    return rc;
}
