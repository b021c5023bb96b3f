/* A mount table names a filesystem and a directory in it. The host's table says where the same
 * directory lies on the host. No path of the target's is opened. */
#include "container/inspect_parts.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>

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

static int read_table(int directory, const char *path, struct table *table)
{
    int rc = file_read(directory, path, PROC_BYTES_MAX, &table->text);
    char *rest = table->text.data;

    for (char *line; rc == 0 && (line = strsep(&rest, "\n")) && line[0];) {
        struct row *row = array_push(&table->rows, &table->count, sizeof(*row));
        rc = row ? parse_row(line, row) : -ENOMEM;
    }
    return rc == -EINVAL ? -ESRCH : rc; /* it has let go of its namespaces */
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

/* A table lists only what lies below the root, and chroot() makes that less than can be reached. */
static int judge_root(const struct view *view)
{
    char root[2] = "";

    if (!privilege_is_root(&view->task->holder) ||
        view->task->in.mounts != view->survey->host.mounts)
        return 0;
    if (readlinkat(view->task->directory, "root", root, sizeof(root)) < 0)
        return -errno;
    return privilege_add(&view->survey->out->findings,
                         "it is or can become root on the host's own files%s (give a service User= "
                         "and NoNewPrivileges=yes)",
                         root[1] ? ", which a chroot does not keep from it" : "");
}

int inspect_mounts(struct survey *survey, const struct task *task)
{
    cleanup(view_free) struct view view = {.survey = survey, .task = task};
    int rc = judge_root(&view) ?: read_table(AT_FDCWD, "/proc/self/mountinfo", &view.host);

    rc = rc ?: read_table(task->directory, "mountinfo", &view.own);
    for (size_t i = 0; rc == 0 && i < view.own.count; i++)
        if (!is_covered(&view.own, &view.own.rows[i], ""))
            rc = judge_row(&view, &view.own.rows[i]);
    return rc;
}
