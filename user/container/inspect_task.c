#include "container/inspect_parts.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>

bool task_is_gone(int rc)
{
    return rc == -ENOENT || rc == -ESRCH;
}

void task_free(struct task *task)
{
    closep(&task->directory);
    free(task->ids.groups);
}

/* The kernel escapes a newline in the thread's name, so no line can be forged. */
static char *field(const struct buffer *status, const char *name)
{
    char *at = strstr(buffer_text(status), name);

    return at ? at + strlen(name) : NULL;
}

static int add_groups(char *at, struct caller *ids)
{
    while (*(at += strspn(at, " \t")) >= '0' && *at <= '9') {
        gid_t *group = array_push(&ids->groups, &ids->group_count, sizeof(*group));
        if (!group)
            return -ENOMEM;
        *group = (gid_t)strtoul(at, &at, 10);
    }
    return 0;
}

static int read_namespaces(struct task *task)
{
    const struct {
        const char *name;
        ino_t *number;
    } rows[] = {{"ns/mnt", &task->in.mounts},
                {"ns/net", &task->in.network},
                {"ns/pid", &task->in.pids},
                {"ns/user", &task->in.users}};
    struct stat info;

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (fstatat(task->directory, rows[i].name, &info, 0) < 0)
            return errno == EACCES && faccessat(task->directory, "stat", F_OK, 0) < 0 ? -ESRCH
                                                                                      : -errno;
        *rows[i].number = info.st_ino;
    }
    return 0;
}

/* 1 if a line of uid_map gives the host's uid 0 a number inside. */
static int maps_host_root(const struct task *task)
{
    cleanup(buffer_free) struct buffer map = {0};
    const int rc = file_read(task->directory, "uid_map", PROC_BYTES_MAX, &map);
    char *rest = map.data;

    for (char *line; rc == 0 && (line = strsep(&rest, "\n")) && line[0];) {
        (void)strtoul(line, &line, 10);
        if (strtoul(line, NULL, 10) == 0)
            return 1;
    }
    return rc;
}

/* Without no_new_privs, a setuid program gives it root and the whole bounding set. */
static int read_holder(const struct buffer *status, const struct namespaces *host,
                       struct task *task)
{
    const char *permitted = field(status, "\nCapPrm:");
    const char *inheritable = field(status, "\nCapInh:");
    const char *bounding = field(status, "\nCapBnd:");
    const bool can_gain = !field(status, "\nNoNewPrivs:\t1");
    struct privilege_holder *holder = &task->holder;

    if (!permitted || !inheritable || !bounding)
        return -EPROTO;
    holder->capabilities = strtoull(permitted, NULL, 16);
    if (can_gain)
        holder->capabilities |= strtoull(bounding, NULL, 16) | strtoull(inheritable, NULL, 16);
    holder->own_users = task->in.users != host->users;
    holder->own_network = task->in.network != host->network;

    const bool changes = can_gain || privilege_has(holder, CAP_SETUID);
    const int mapped = holder->own_users ? maps_host_root(task) : 1;
    holder->host_root = changes && mapped > 0;
    holder->ids = changes ? NULL : &task->ids;
    for (size_t i = 0; i < ARRAY_SIZE(task->uids); i++)
        holder->host_root |= task->uids[i] == 0;
    return mapped < 0 ? mapped : 0;
}

int task_read(pid_t tid, const struct namespaces *host, struct task *out)
{
    cleanup(buffer_free) struct buffer status = {0};
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d", tid);
    out->tid = tid;
    out->directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (out->directory < 0)
        return -errno;

    int rc = file_read(out->directory, "status", PROC_BYTES_MAX, &status) ?: read_namespaces(out);
    char *uids = field(&status, "\nUid:");
    char *gids = field(&status, "\nGid:");
    char *groups = field(&status, "\nGroups:");
    if (rc < 0 || !uids || !gids || !groups)
        return rc ?: -EPROTO;
    for (size_t i = 0; i < ARRAY_SIZE(out->uids); i++)
        out->uids[i] = (uid_t)strtoul(uids, &uids, 10);
    out->ids.uid = out->uids[1];
    out->ids.gid = (gid_t)strtoul(gids, NULL, 10);
    out->filtered = field(&status, "\nSeccomp:\t2") != NULL;
    rc = add_groups(gids, &out->ids) ?: add_groups(groups, &out->ids);
    return rc ?: read_holder(&status, host ?: &out->in, out);
}
