#include "attach/memfd.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define SETTING "/proc/sys/vm/memfd_noexec"

bool memfd_can_be_sealed(void)
{
    return access(SETTING, F_OK) == 0;
}

/* The setting is that of the writer's own pid namespace, and only a child can be in another. The
 * target cannot look into that child, which has capabilities that it lacks. */
static int set_in(int theirs, int ours, const char *value)
{
    int status = 0;

    if (setns(theirs, CLONE_NEWPID) < 0)
        return -errno;

    const pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        _exit(-file_set(AT_FDCWD, SETTING, value)); /* NOLINT(clang-analyzer-unix.Vfork) */

    const int rc = child < 0 ? -errno : 0;
    if (setns(ours, CLONE_NEWPID) < 0)
        abort();
    if (rc == 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return -errno;
    return rc ?: WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR;
}

int memfd_seal_namespace(pid_t pid, bool sealed, struct error *err)
{
    struct stat one, other;
    char path[PATH_MAX];

    path_format(path, "/proc/%d/ns/pid", pid);

    cleanup_close int theirs = open(path, O_RDONLY | O_CLOEXEC);
    cleanup_close int ours = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);
    if (theirs < 0 || ours < 0 || fstat(theirs, &one) < 0 || fstat(ours, &other) < 0)
        return error_errno(err, "cannot open the pid namespace of process %d", pid);

    const int rc = one.st_ino == other.st_ino ? 0 : set_in(theirs, ours, sealed ? "2" : "0");
    return rc < 0 ? error_code(err, rc, "cannot set vm.memfd_noexec for the target") : 0;
}
