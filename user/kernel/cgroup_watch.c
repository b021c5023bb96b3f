/* The part of cgroup.h that the monitor does not need. */
#include "kernel/cgroup.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

enum {
    FREEZE_SECONDS = 20
};

bool cgroup_group_has_run(const struct cgroup_group *group, uint64_t *microseconds)
{
    static const char field[] = "usage_usec ";
    cleanup_close int fd = openat(group->fd, "cpu.stat", O_RDONLY | O_CLOEXEC);
    const uint64_t before = *microseconds;
    char text[64] = "";

    if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0 || strncmp(text, field, strlen(field)) != 0)
        return true;
    *microseconds = strtoull(text + strlen(field), NULL, 10);
    return *microseconds != before;
}

int cgroup_await_frozen(int watch)
{
    const uint64_t deadline = clock_boot() + FREEZE_SECONDS * NS_PER_SECOND;

    do {
        char text[128] = "";
        if (pread(watch, text, sizeof(text) - 1, 0) > 0 && strstr(text, "frozen 1"))
            return 0;
        poll(&(struct pollfd){watch, POLLPRI, 0}, 1, 1);
    } while (clock_boot() < deadline);
    return -EBUSY;
}

int cgroup_group_freeze(const struct cgroup_group *group)
{
    cleanup_close int events = cgroup_group_watch(group);
    int rc = events < 0 ? events : file_set(group->fd, "cgroup.freeze", "1");

    rc = rc ?: cgroup_await_frozen(events);
    if (rc == -EBUSY)
        cgroup_group_thaw(group);
    return rc;
}

void cgroup_group_thaw(const struct cgroup_group *group)
{
    file_set(group->fd, "cgroup.freeze", "0");
}
