#include "monitor/peer.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "kernel/cgroup.h"
#include "protocol/socket.h"
#include "store/owner.h"
#include "store/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#define SUBORDINATE_IDS "/etc/subuid"

enum {
    FDINFO_BYTES_MAX = 4096,
    SUBORDINATE_BYTES_MAX = 16 << 20,
};

static int read_groups(int line, struct caller *caller)
{
    socklen_t size = 0;

    if (getsockopt(line, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno != ERANGE)
        return -errno;
    caller->groups = malloc(size + sizeof(gid_t));
    if (!caller->groups || getsockopt(line, SOL_SOCKET, SO_PEERGROUPS, caller->groups, &size) < 0)
        return -errno;
    caller->group_count = size / sizeof(gid_t);
    return 0;
}

static bool is_in(const struct caller *caller, gid_t group)
{
    for (size_t i = 0; i < caller->group_count; i++)
        if (caller->groups[i] == group)
            return true;
    return caller->gid == group;
}

/* With newuidmap(1) a member can be any id of its ranges and keep its groups, and each id would
 * have limits of its own. The lines are USER:FIRST:COUNT. */
static int check_not_subordinate(uid_t uid, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    const int rc = file_read(AT_FDCWD, SUBORDINATE_IDS, SUBORDINATE_BYTES_MAX, &text);
    char *rest = text.data;

    if (rc < 0)
        return rc == -ENOENT ? 0 : error_code(err, rc, "the service cannot read " SUBORDINATE_IDS);
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *field = line[0] == '#' ? NULL : strchr(line, ':');
        if (!field)
            continue;

        const unsigned long long first = strtoull(field + 1, &field, 0);
        if (*field == ':' && uid >= first && uid - first < strtoull(field + 1, NULL, 0))
            return error_set(err, EPERM,
                             "the service does not act for the uid %u, which " SUBORDINATE_IDS
                             " lends to a user; call it under your own",
                             uid);
    }
    return 0;
}

int peer_identify(int line, gid_t group, struct caller *caller, pid_t *pid, struct error *err)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (getsockopt(line, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        read_groups(line, caller) < 0)
        return error_errno(err, "the service cannot tell who is calling");
    caller->uid = peer.uid;
    caller->gid = peer.gid;
    *pid = peer.pid;
    /* Root needs no service, and a process with uid 0 but no capabilities must not gain any. */
    if (peer.uid == 0 || peer.uid == RESERVED_ID_READER ||
        (peer.uid >= RESERVED_ID_COMMAND && peer.uid <= RESERVED_ID_SINK) ||
        peer.uid - SUPERVISOR_ID_FIRST < SUPERVISOR_ID_COUNT)
        return error_set(err, EPERM, "the service does not act for the uid %u", peer.uid);
    if (!is_in(caller, group))
        return error_set(err, EPERM, "the service acts only for the group \"" SERVICE_GROUP "\"");
    return check_not_subordinate(peer.uid, err);
}

/* Once its process has ended, a pidfd shows -1. */
static bool is_pidfd_of(int fd, pid_t pid)
{
    cleanup(buffer_free) struct buffer info = {0};
    char path[PATH_MAX];
    char wanted[32];

    if (file_path_of(fd, path) < 0 || strcmp(path, "anon_inode:[pidfd]") != 0)
        return false;
    snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
    snprintf(wanted, sizeof(wanted), "\nPid:\t%d\n", pid);
    return pid > 0 && file_read(AT_FDCWD, path, FDINFO_BYTES_MAX, &info) == 0 &&
           strstr(buffer_text(&info), wanted);
}

static bool is_a_sessions(char *cgroup)
{
    if (!path_is_within(cgroup, "/" CGROUP_PARENT))
        return false;
    for (const char *name; (name = strsep(&cgroup, "/"));)
        if (store_is_id(name))
            return true;
    return false;
}

/* SO_PEERCRED gives a pid, which another process may have by now. The pidfd keeps a session from
 * using that, since it cannot open one for a process outside. */
int peer_check_process(pid_t pid, int pidfd, struct error *err)
{
    char cgroup[PATH_MAX];

    if (cgroup_path_of(pid, cgroup) < 0 || !is_pidfd_of(pidfd, pid))
        return error_set(err, ESRCH, "the service cannot find the process that connected");
    if (is_a_sessions(cgroup))
        return error_set(err, EPERM, "the service does not act for a process inside a session");
    return 0;
}

/* RUN/supervisors/NUMBER is a link whose text is the uid that has SUPERVISOR_ID_FIRST + NUMBER. As
 * a rule, NUMBER is the uid itself. */
int peer_supervisor_id(const struct places *places, uid_t user, uid_t *id, struct error *err)
{
    cleanup_close int area = store_open_area(places->run, "supervisors", true, err);

    for (uid_t number = user % SUPERVISOR_ID_COUNT; area >= 0;
         number = (number + 1) % SUPERVISOR_ID_COUNT) {
        char name[16];
        char wanted[16];
        char holder[16] = "";

        snprintf(name, sizeof(name), "%u", number);
        snprintf(wanted, sizeof(wanted), "%u", user);
        if ((symlinkat(wanted, area, name) < 0 && errno != EEXIST) ||
            readlinkat(area, name, holder, sizeof(holder) - 1) < 0)
            return error_errno(err, "cannot choose an id in %s/supervisors", places->run);
        *id = SUPERVISOR_ID_FIRST + number;
        if (strcmp(holder, wanted) == 0)
            return 0;
    }
    return area;
}
