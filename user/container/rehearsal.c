#include "container/rehearsal.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "container/spec.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>

int rehearsal_find(const struct places *places, json_t *spec, char root[PATH_MAX],
                   struct error *err)
{
    json_t *process = spec_at(spec, "process");
    const char *token = spec_getenv(process, REHEARSAL_VARIABLE);

    if (!token)
        return 0;
    if (!token[0] || token[strspn(token, "0123456789abcdef")] ||
        path_format(root, "%s/" REHEARSAL_ROOTS "/%s", places->run, token) < 0 ||
        access(root, F_OK) < 0)
        return error_set(err, ENOENT,
                         REHEARSAL_VARIABLE " names no review that is running; leave the variable "
                                            "to `cordon review`");
    spec_unsetenv(process, REHEARSAL_VARIABLE);
    return 1;
}

int rehearsal_join(const struct places *places, struct error *err)
{
    char link[PATH_MAX];
    struct stat info;

    if (path_format(link, "%s/" REHEARSAL_ARENA, places->run) < 0 ||
        (lstat(link, &info) < 0 && errno == ENOENT))
        return 0;

    cleanup_close int arena = open(link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    cleanup_close int mounts = openat(arena, "mnt", O_RDONLY | O_CLOEXEC);
    if (unshare(CLONE_NEWNET) < 0 || setns(mounts, CLONE_NEWNS) < 0)
        return error_set(err, ESRCH, "cannot enter the review's arena; has the review ended?");
    return 1;
}
