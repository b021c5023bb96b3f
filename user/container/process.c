#include "container/process.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    FILE_BYTES_MAX = 1 << 20,
    STAT_FLAGS_FIELD = 9,
    STAT_START_FIELD = 22,
    FLAG_FORKED_ONLY = 0x40, /* the kernel's PF_FORKNOEXEC */
};

static int read_file(pid_t pid, const char *name, struct buffer *out)
{
    char path[PATH_MAX];

    return path_format(path, "/proc/%d/%s", pid, name)
               ?: file_read(AT_FDCWD, path, FILE_BYTES_MAX, out);
}

/* A number in /proc/PID/stat. False for a process that is gone or a zombie. */
static bool read_field(pid_t pid, int wanted, uint64_t *out)
{
    cleanup(buffer_free) struct buffer text = {0};

    if (read_file(pid, "stat", &text) < 0)
        return false;

    /* The second field is a name of the process's choosing. */
    const char *at = strrchr(buffer_text(&text), ')');
    if (!at || strncmp(at, ") Z", 3) == 0)
        return false;
    for (int field = 2; at && field < wanted; field++)
        at = strchr(at + 1, ' ');
    if (at)
        *out = strtoull(at, NULL, 10);
    return at != NULL;
}

uint64_t process_start_time(pid_t pid)
{
    uint64_t ticks;

    if (!read_field(pid, STAT_START_FIELD, &ticks))
        return UINT64_MAX;
    return ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

bool process_is_only_forked(pid_t pid)
{
    uint64_t flags;

    return read_field(pid, STAT_FLAGS_FIELD, &flags) && (flags & FLAG_FORKED_ONLY);
}

bool process_has_own_pids(pid_t pid)
{
    char path[PATH_MAX];
    struct stat theirs;
    struct stat ours;

    return path_format(path, "/proc/%d/ns/pid", pid) == 0 && stat(path, &theirs) == 0 &&
           stat("/proc/self/ns/pid", &ours) == 0 && theirs.st_ino != ours.st_ino;
}

bool process_is_roots(pid_t pid)
{
    cleanup(buffer_free) struct buffer text = {0};

    return read_file(pid, "status", &text) == 0 && strstr(buffer_text(&text), "\nUid:\t0\t");
}
