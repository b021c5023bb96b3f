#include "api/program/reaper.h"

#include "api/program/registry.h"
#include "api/program/sessions.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#include <poll.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    LOOK_SECONDS = 60, /* the wall clock can jump */
    SWEEP_SECONDS = 3600,
    GATHER_MS = 200, /* so that many new sandboxes cost one look */
};

/* Returns the next end, or a negative errno. */
static time_t end_overdue(const struct server *server, time_t now)
{
    cleanup(strings_free) struct strings ids = {0};
    time_t next = now + LOOK_SECONDS;
    int rc = registry_list(server, REGISTRY_SANDBOXES, &ids);

    for (size_t i = 0; i < ids.count; i++) {
        char path[PATH_MAX];
        struct stat status;
        struct error ignored;

        path_format(path, REGISTRY_SANDBOXES "/%s", ids.items[i]);
        if (fstatat(server->state, path, &status, 0) < 0)
            continue;
        if (status.st_mtime > now)
            next = MIN(next, status.st_mtime);
        else
            rc = sessions_kill(server, ids.items[i], &ignored) ?: rc;
    }
    return rc ?: next;
}

void reaper_run(const struct server *server)
{
    cleanup_close int changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    char events[4096];
    char path[PATH_MAX];
    struct error ignored;

    path_format(path, "%s/" REGISTRY_SANDBOXES, server->state_path);

    /* Without a watch, it looks every second. */
    const bool watched = inotify_add_watch(changes, path, IN_MOVED_TO | IN_ATTRIB | IN_MODIFY) >= 0;
    for (time_t swept = 0; server_reach_service(server, &ignored) == 0;) {
        const time_t now = (time_t)(clock_wall() / NS_PER_SECOND);
        const time_t next = end_overdue(server, now);

        if (next < 0)
            return;
        if (now >= swept + SWEEP_SECONDS) {
            sessions_sweep_workspaces(server);
            swept = now;
        }

        const int64_t left = next * 1000 - (int64_t)(clock_wall() / NS_PER_MS) + 1;
        if (poll(&(struct pollfd){changes, POLLIN, 0}, 1,
                 (int)MAX(watched ? left : MIN(left, 1000), 0)) > 0)
            poll(NULL, 0, GATHER_MS);
        while (read(changes, events, sizeof(events)) > 0)
            continue;
    }
}
