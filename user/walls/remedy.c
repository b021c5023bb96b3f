#include "walls/remedy.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>

#define SESSION_RULE "$SESSION/"

/* Whether a rule can name it: an executable from before the session, that has no other name. */
static bool is_lasting_program(const struct remedy_facts *facts, int directory, const char *path)
{
    cleanup_close int fd = caller_open(facts->caller, directory, path, O_PATH, RESOLVE_NO_SYMLINKS);
    struct stat info;

    return fd >= 0 && fstat(fd, &info) == 0 && info.st_nlink == 1 && (info.st_mode & 0111) &&
           (uint64_t)info.st_ctim.tv_sec * NS_PER_SECOND + (uint64_t)info.st_ctim.tv_nsec <
               facts->started;
}

static bool is_hosts_in_workspace(const struct remedy_facts *facts, const char *path)
{
    const char *below = path + strlen(facts->workspace);

    return is_lasting_program(facts, AT_FDCWD, path) &&
           (*facts->view < 0 || is_lasting_program(facts, *facts->view, below + (*below == '/')));
}

static bool is_in_written_place(const struct resolution *resolution, const char *path)
{
    for (size_t i = 0; i < resolution->exposure_count; i++)
        if (resolution->exposures[i].kind == EXPOSURE_WRITE &&
            path_is_within(path, resolution->exposures[i].path))
            return true;
    return false;
}

const char *remedy_for_program(const struct remedy_facts *facts,
                               const struct resolution *resolution, const char *path, bool library,
                               char storage[PATH_MAX])
{
    const char *name = strrchr(path, '/');

    if (!facts->caller || path[0] != '/' || strncmp(path, "/memfd:", strlen("/memfd:")) == 0)
        return NULL;
    /* One library seldom comes alone. */
    if (facts->workspace && path_is_within(path, facts->workspace))
        return library || !is_hosts_in_workspace(facts, path) ? SESSION_RULE : NULL;
    if (!resolve_is_visible(resolution, NULL, path))
        return SESSION_RULE;
    if (is_in_written_place(resolution, path) &&
        (library || !is_lasting_program(facts, AT_FDCWD, path)))
        return SESSION_RULE;
    return library && path_format(storage, "%.*s/", (int)(name - path), path) == 0 ? storage : NULL;
}
