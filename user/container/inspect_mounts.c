/* A mount table names a filesystem and a directory in it. The host's table says where the same
 * directory lies on the host. No path of the target's is opened. */
#include "container/inspect_parts.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "credential/child.h"
#include "walls/mount_table.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

enum {
    TABLE_SECONDS = 10
};

struct view {
    struct survey *survey;
    const struct task *task;
    struct mount_table host;
    struct mount_table own;
};

static void view_free(struct view *view)
{
    mount_table_free(&view->host);
    mount_table_free(&view->own);
}

static int print_table(const void *context)
{
    cleanup(buffer_free) struct buffer text = {0};
    cleanup_close int self = open("/proc/self", O_PATH | O_CLOEXEC);

    if (self < 0 || setns(*(const int *)context, CLONE_NEWNS) < 0)
        return -errno;
    return file_read(self, "mountinfo", PROC_BYTES_MAX, &text)
               ?: file_write_all(STDOUT_FILENO, text.data, text.size);
}

/* A process's own table lists only what lies below its root, and a chroot can be left. So a child
 * reads the table from the top of the namespace. */
static int read_tables(struct view *view)
{
    cleanup_close int mounts = openat(view->task->directory, "ns/mnt", O_RDONLY | O_CLOEXEC);
    const struct child child = {.name = "mountinfo",
                                .who = &(struct caller){0},
                                .body = print_table,
                                .context = &mounts,
                                .seconds = TABLE_SECONDS};
    cleanup(buffer_free) struct buffer text = {0};
    struct error unused;
    const int rc = mounts < 0 ? -errno : mount_table_read(getpid(), &view->host, &unused);

    if (rc < 0 || view->task->in.mounts == view->survey->host.mounts)
        return rc ?: mount_table_read(getpid(), &view->own, &unused);
    return child_run(&child, &text, &unused) ?: mount_table_parse(&text, &view->own);
}

/* Whether another mount lies on the directory `name` of this one; "" is its top. */
static bool is_covered(const struct mount_table *table, const struct mount_row *row,
                       const char *name)
{
    const size_t size = strlen(row->point);

    for (const struct mount_row *other = table->rows; other < ARRAY_END(table->rows, table->count);
         other++)
        if (other != row && other->parent == row->id &&
            strncmp(other->point, row->point, size) == 0 && strcmp(other->point + size, name) == 0)
            return true;
    return false;
}

static bool is_narrowed(const struct view *view, const struct mount_row *row)
{
    if (strcmp(row->type, "cgroup2") == 0)
        return path_is_within(row->root, view->survey->found->group.path);
    if (strcmp(row->type, "cgroup") == 0)
        return strcmp(row->root, "/") != 0;
    /* crun masks a file with the host's /dev/null. */
    if (strcmp(row->type, "devtmpfs") == 0)
        return strcmp(row->root, "/null") == 0;
    if (strcmp(row->type, "proc") != 0)
        return false;
    if (strcmp(row->root, "/") != 0)
        return !path_is_within(row->root, "/sys") && strcmp(row->root, "/sysrq-trigger") != 0;
    /* What covers them has a row of its own, and is judged there. */
    return is_covered(&view->own, row, "/sys") && (is_covered(&view->own, row, "/sysrq-trigger") ||
                                                   access("/proc/sysrq-trigger", F_OK) < 0);
}

/* A move out of the cgroup needs the right to write cgroup.procs in a group above it. */
static bool is_delegated_above(const struct view *view)
{
    const struct cgroup_group *group = &view->survey->found->group;
    cleanup(buffer_free) struct buffer up = {0};
    char path[PATH_MAX];
    struct stat file;

    for (const char *slash = group->path; (slash = strchr(slash, '/')); slash++) {
        buffer_puts(&up, "../");
        if (path_format(path, "%scgroup.procs", buffer_text(&up)) < 0 ||
            fstatat(group->fd, path, &file, 0) < 0 ||
            ((file.st_uid != 0 || (file.st_mode & (S_IWGRP | S_IWOTH))) &&
             privilege_may_use(&view->task->holder, &file, W_OK)))
            return true;
    }
    return false;
}

static int judge(const struct view *view, const struct privilege_mount *mount)
{
    struct survey *survey = view->survey;
    const int rc = privilege_judge_mount(&view->task->holder, mount, &survey->request->places,
                                         &survey->out->findings);

    return rc
               ?: survey->guarded || !mount->source
                  ? 0
                  : inspect_host_sockets(survey, view->task, mount);
}

static int judge_row(const struct view *view, const struct mount_row *row)
{
    /* Only a guard keeps clone3() from entering a cgroup through a read-only mount. */
    const bool enterable = !view->survey->guarded && strcmp(row->type, "cgroup2") == 0;
    struct privilege_mount mount = {.destination = row->point,
                                    .type = row->type,
                                    .writable = row->writable || enterable,
                                    .narrowed = is_narrowed(view, row)};
    char source[PATH_MAX];
    int rc = judge(view, &mount);

    if (rc == 0 && strcmp(row->type, "cgroup2") == 0 && !mount.narrowed &&
        !privilege_is_root(&view->task->holder) && is_delegated_above(view))
        rc = privilege_add(&view->survey->out->findings,
                           "it can leave its cgroup for one above, which its user owns (attach to "
                           "that one)");
    mount.source = source;
    for (size_t i = 0; rc == 0 && i < view->host.count; i++)
        if (mount_row_locate(row, &view->host.rows[i], source))
            rc = judge(view, &mount);
    return rc;
}

int inspect_mounts(struct survey *survey, const struct task *task)
{
    cleanup(view_free) struct view view = {.survey = survey, .task = task};

    if (privilege_is_root(&task->holder) && task->in.mounts == survey->host.mounts)
        return privilege_add(&survey->out->findings,
                             "it is or can become root on the host's own files (give a service "
                             "User= and NoNewPrivileges=yes)");

    int rc = read_tables(&view);
    for (size_t i = 0; rc == 0 && i < view.own.count; i++)
        if (!is_covered(&view.own, &view.own.rows[i], ""))
            rc = judge_row(&view, &view.own.rows[i]);
    return rc;
}
