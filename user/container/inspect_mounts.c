/* A mount table names a filesystem and a directory in it. The host's table says where the same
 * directory lies on the host. No path of the target's is opened. */
#include "container/inspect_parts.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "credential/child.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

enum {
    TABLE_SECONDS = 10
};

struct row {
    const char *id;
    const char *parent;
    const char *device;
    const char *root;
    const char *point;
    const char *type;
    bool writable;
};

struct table {
    struct buffer text;
    struct row *rows;
    size_t count;
};

struct view {
    struct survey *survey;
    const struct task *task;
    struct table host;
    struct table own;
};

static void view_free(struct view *view)
{
    buffer_free(&view->host.text);
    free(view->host.rows);
    buffer_free(&view->own.text);
    free(view->own.rows);
}

/* The kernel writes a space, a tab, a newline and a backslash as \OOO. */
static const char *unescape(char *text)
{
    char *out = text;

    for (const char *in = text; *in; out++) {
        const bool escaped = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
        *out = escaped ? (char)((in[1] & 3) << 6 | (in[2] & 7) << 3 | (in[3] & 7)) : *in;
        in += escaped ? 4 : 1;
    }
    *out = '\0';
    return text;
}

static int parse_row(char *line, struct row *row)
{
    char *fields[6];

    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        fields[i] = strsep(&line, " ");
    while (line && strcmp(strsep(&line, " "), "-") != 0)
        continue;
    if (!line)
        return -EPROTO;
    *row = (struct row){.id = fields[0],
                        .parent = fields[1],
                        .device = fields[2],
                        .root = unescape(fields[3]),
                        .point = unescape(fields[4]),
                        .type = strsep(&line, " "),
                        .writable = strncmp(fields[5], "rw", 2) == 0};
    return 0;
}

static int parse_table(struct table *table)
{
    char *rest = table->text.data;
    int rc = 0;

    for (char *line; rc == 0 && (line = strsep(&rest, "\n")) && line[0];) {
        struct row *row = array_push(&table->rows, &table->count, sizeof(*row));
        rc = row ? parse_row(line, row) : -ENOMEM;
    }
    return rc;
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
    struct error unused;
    int rc = mounts < 0
                 ? -errno
                 : file_read(AT_FDCWD, "/proc/self/mountinfo", PROC_BYTES_MAX, &view->host.text);

    if (rc == 0 && view->task->in.mounts == view->survey->host.mounts)
        buffer_puts(&view->own.text, buffer_text(&view->host.text));
    else if (rc == 0)
        rc = child_run(&child, &view->own.text, &unused);
    if (rc < 0 || view->own.text.failed)
        return rc ?: -ENOMEM;
    return parse_table(&view->host) ?: parse_table(&view->own);
}

/* Whether another mount lies on the directory `name` of this one; "" is its top. */
static bool is_covered(const struct table *table, const struct row *row, const char *name)
{
    const size_t size = strlen(row->point);

    for (const struct row *other = table->rows; other < table->rows + table->count; other++)
        if (other != row && strcmp(other->parent, row->id) == 0 &&
            strncmp(other->point, row->point, size) == 0 && strcmp(other->point + size, name) == 0)
            return true;
    return false;
}

static bool is_narrowed(const struct view *view, const struct row *row)
{
    if (strcmp(row->type, "cgroup2") == 0)
        return path_is_within(row->root, view->survey->found->group.path);
    if (strcmp(row->type, "cgroup") == 0)
        return strcmp(row->root, "/") != 0;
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
               ?: survey->lsm || !mount->source ? 0
                                                : inspect_host_sockets(survey, view->task, mount);
}

/* Where the host's mount shows what `row` shows, or a part of that. */
static bool locate(const struct row *row, const struct row *host, char out[PATH_MAX])
{
    if (strcmp(row->device, host->device) != 0)
        return false;
    if (path_is_within(host->root, row->root))
        return path_format(out, "%s", host->point) == 0;
    return path_is_within(row->root, host->root) &&
           path_format(out, "%s%s", host->point[1] ? host->point : "",
                       row->root + (host->root[1] ? strlen(host->root) : 0)) == 0;
}

static int judge_row(const struct view *view, const struct row *row)
{
    struct privilege_mount mount = {.destination = row->point,
                                    .type = row->type,
                                    .writable = row->writable,
                                    .narrowed = is_narrowed(view, row)};
    char source[PATH_MAX];
    int rc = judge(view, &mount);

    if (rc == 0 && strcmp(row->type, "cgroup2") == 0 && mount.writable && !mount.narrowed &&
        !privilege_is_root(&view->task->holder) && is_delegated_above(view))
        rc = privilege_add(&view->survey->out->findings,
                           "it can leave its cgroup for one above, which its user owns (attach to "
                           "that one)");
    mount.source = source;
    for (size_t i = 0; rc == 0 && i < view->host.count; i++)
        if (locate(row, &view->host.rows[i], source))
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
