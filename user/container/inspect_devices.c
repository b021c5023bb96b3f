/* The nodes in a target's /dev, and those that it could make with CAP_MKNOD. */
#include "container/inspect_parts.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

enum {
    TRIAL_MS = 5000
};

static int judge_nodes(const struct survey *survey, const struct task *task)
{
    cleanup(strings_free) struct strings names = {0};
    cleanup_close int root = openat(task->directory, "root", O_PATH | O_CLOEXEC);
    cleanup_close int nodes = root < 0 ? -errno
                                       : file_open(root, "dev", O_PATH | O_DIRECTORY,
                                                   RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
    int rc = nodes < 0 ? nodes : tree_list(nodes, ".", &names);
    char path[PATH_MAX];
    struct stat node;

    if (root >= 0 && (nodes == -ENOENT || nodes == -ENOTDIR))
        return 0;
    for (size_t i = 0; rc == 0 && i < names.count; i++)
        if (fstatat(nodes, names.items[i], &node, AT_SYMLINK_NOFOLLOW) == 0 &&
            (S_ISBLK(node.st_mode) || S_ISCHR(node.st_mode)) &&
            privilege_may_use(&task->holder, &node, R_OK | W_OK))
            rc = path_format(path, "/dev/%s", names.items[i])
                     ?: privilege_judge_device(S_ISBLK(node.st_mode) ? 'b' : 'c',
                                               major(node.st_rdev), minor(node.st_rdev), path,
                                               &survey->out->findings);
    return rc;
}

static int64_t number_or_any(const char *text)
{
    return text[0] == '*' ? -1 : strtoll(text, NULL, 10);
}

/* The lines of cgroup v1's devices.list are like "c 1:3 rwm". */
static int judge_list(const char *group, struct strings *findings)
{
    cleanup(buffer_free) struct buffer list = {0};
    char path[PATH_MAX];
    int rc = path_format(path, "/sys/fs/cgroup/devices%.*s/devices.list", (int)strcspn(group, "\n"),
                         group)
                 ?: file_read(AT_FDCWD, path, PROC_BYTES_MAX, &list);
    char *rest = list.data;

    for (char *line; rc == 0 && (line = strsep(&rest, "\n")) && strchr(line, ':');)
        if (strpbrk(line + 1, "rw"))
            rc = privilege_judge_device(line[0], number_or_any(line + 2),
                                        number_or_any(strchr(line, ':') + 1), line, findings);
    return rc == -ENOENT ? -ENODEV : rc;
}

/* access() consults the device rules, and opens nothing. */
static bool any_disk_opens(const struct strings *names)
{
    char path[PATH_MAX];
    struct stat node;

    for (size_t i = 0; i < names->count; i++)
        if (path_format(path, "/dev/%s", names->items[i]) == 0 && lstat(path, &node) == 0 &&
            S_ISBLK(node.st_mode) && (access(path, R_OK) == 0 || access(path, W_OK) == 0))
            return true;
    return false;
}

/* Under cgroup v2 the rules are a BPF program, so a child tries them from inside the group. */
static int try_rules(const struct task *task, struct strings *findings)
{
    cleanup(cgroup_group_close) struct cgroup_group group = CGROUP_GROUP_NONE;
    cleanup(strings_free) struct strings names = {0};
    cleanup_close int child = -1;
    siginfo_t end = {0};
    char path[PATH_MAX];
    struct error unused;

    int rc = cgroup_path_of(task->tid, path) ?: cgroup_group_open(path, &group, &unused);
    rc = rc ?: tree_list(AT_FDCWD, "/dev", &names);
    if (rc < 0)
        return rc;

    const pid_t pid = cgroup_group_fork(&group, 0, &child);
    if (pid == 0)
        _exit(any_disk_opens(&names));
    if (pid > 0 && poll(&(struct pollfd){child, POLLIN, 0}, 1, TRIAL_MS) <= 0)
        kill(pid, SIGKILL);
    if (pid < 0 || waitid(P_PID, (id_t)pid, &end, WEXITED | __WALL) < 0 ||
        end.si_code != CLD_EXITED)
        return privilege_add(findings,
                             "its device rules cannot be tried, as it is paused or has no "
                             "room for a process (unpause it, or use --cap-drop MKNOD)");
    return end.si_status ? privilege_judge_device('b', -1, -1, "of a disk", findings) : 0;
}

int inspect_devices(const struct survey *survey, const struct task *task)
{
    static const char controller[] = ":devices:";
    cleanup(buffer_free) struct buffer groups = {0};
    int rc = judge_nodes(survey, task);

    if (rc < 0 || task->holder.own_users || !privilege_has(&task->holder, CAP_MKNOD))
        return rc;
    rc = file_read(task->directory, "cgroup", PROC_BYTES_MAX, &groups);

    const char *line = strstr(buffer_text(&groups), controller);
    if (rc < 0)
        return rc;
    return line ? judge_list(line + strlen(controller), &survey->out->findings)
                : try_rules(task, &survey->out->findings);
}
