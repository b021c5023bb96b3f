#include "walls/mount_table.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "plan/trail.h"

#include <fcntl.h>
#include <string.h>

enum {
    TABLE_BYTES_MAX = 64 << 20,
    FIXED_FIELDS = 6,
};

/* The kernel writes a space, tab, newline or backslash as a backslash and three octal digits. */
static const char *unescape(char *text)
{
    char *to = text;

    for (const char *from = text; *from; to++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)strtoul((char[]){from[1], from[2], from[3], '\0'}, NULL, 8);
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return text;
}

static bool parse_row(char *line, struct mount_row *row)
{
    char *fields[FIXED_FIELDS];

    for (size_t i = 0; i < FIXED_FIELDS; i++)
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    *row = (struct mount_row){
        .id = strtoul(fields[0], NULL, 10),
        .parent = strtoul(fields[1], NULL, 10),
        .device = fields[2],
        .root = unescape(fields[3]),
        .point = unescape(fields[4]),
        .writable = strncmp(fields[5], "rw", 2) == 0,
        .noexec = strstr(fields[5], ",noexec") != NULL,
    };
    for (const char *tag; (tag = strsep(&line, " ")) && strcmp(tag, "-") != 0;) {
        if (strncmp(tag, "shared:", strlen("shared:")) == 0)
            row->peers = strtoul(tag + strlen("shared:"), NULL, 10);
        if (strncmp(tag, "master:", strlen("master:")) == 0)
            row->master = strtoul(tag + strlen("master:"), NULL, 10);
    }
    row->type = strsep(&line, " ");
    return row->type != NULL;
}

int mount_table_parse(struct buffer *text, struct mount_table *out)
{
    *out = (struct mount_table){.text = text->data};
    *text = (struct buffer){0};
    for (char *rest = out->text, *line; (line = strsep(&rest, "\n")) && *line;) {
        struct mount_row *row = array_push(&out->rows, &out->count, sizeof(*row));

        if (!row || !parse_row(line, row))
            return row ? -EPROTO : -ENOMEM;
    }
    return 0;
}

int mount_table_read(pid_t pid, struct mount_table *out, struct error *err)
{
    cleanup(buffer_free) struct buffer text = {0};
    char path[48];

    snprintf(path, sizeof(path), "/proc/%d/mountinfo", pid);

    const int rc =
        file_read(AT_FDCWD, path, TABLE_BYTES_MAX, &text) ?: mount_table_parse(&text, out);
    return rc < 0 ? error_code(err, rc, "cannot read %s", path) : 0;
}

void mount_table_free(struct mount_table *table)
{
    free(table->rows);
    free(table->text);
    *table = (struct mount_table){0};
}

const struct mount_row *mount_table_find(const struct mount_table *table, int fd)
{
    struct statx status;

    if (statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &status) < 0)
        return NULL;
    for (size_t i = 0; i < table->count; i++)
        if (table->rows[i].id == status.stx_mnt_id)
            return &table->rows[i];
    return NULL;
}

/* The mount of the file, or of the nearest directory above it that exists. */
static const struct mount_row *find_nearest(const struct mount_table *table, const char *path)
{
    char part[PATH_MAX];

    for (snprintf(part, sizeof(part), "%s", path);; trail_go_up(part)) {
        cleanup_close int fd = open(part, O_PATH | O_NOFOLLOW | O_CLOEXEC);

        if (fd >= 0 || strcmp(part, "/") == 0)
            return mount_table_find(table, fd);
    }
}

/* `path`, which lies within `from`, as the same place within `to`. */
static int rebase(const char *path, const char *from, const char *to, char out[PATH_MAX])
{
    const char *rest = path + strlen(from);

    rest += *rest == '/';
    return path_format(out, "%s%s%s", to, *rest && strcmp(to, "/") != 0 ? "/" : "", rest);
}

int mount_table_bind(const struct mount_table *table, const char *path, struct mount_row *out,
                     char root[PATH_MAX])
{
    const struct mount_row *home = find_nearest(table, path);

    if (!home || !path_is_within(path, home->point))
        return -ENOENT;
    *out = *home;
    out->root = root;
    return rebase(path, home->point, home->root, root);
}

bool mount_row_locate(const struct mount_row *row, const struct mount_row *other,
                      char out[PATH_MAX])
{
    if (strcmp(row->device, other->device) != 0)
        return false;
    if (path_is_within(other->root, row->root))
        return path_format(out, "%s", other->point) == 0;
    return path_is_within(row->root, other->root) &&
           rebase(row->root, other->root, other->point, out) == 0;
}

static bool is_covered(const struct mount_table *table, const struct mount_row *row,
                       const char *path)
{
    for (const struct mount_row *other = table->rows; other < ARRAY_END(table->rows, table->count);
         other++)
        if (other != row && other->parent == row->id && path_is_within(path, other->point))
            return true;
    return false;
}

int mount_table_shows(const struct mount_table *ours, const char *path,
                      const struct mount_table *theirs, const char *top, bool writable,
                      char seen[PATH_MAX])
{
    struct mount_row home;
    char inner[PATH_MAX];
    char there[PATH_MAX];
    int rc = mount_table_bind(ours, path, &home, inner);

    for (size_t i = 0; rc == 0 && i < theirs->count; i++) {
        const struct mount_row *row = &theirs->rows[i];

        if (strcmp(row->device, home.device) != 0 || !path_is_within(inner, row->root) ||
            (writable && !row->writable))
            continue;
        rc = rebase(inner, row->root, row->point, there);
        if (rc == 0 && path_is_within(there, top) && !is_covered(theirs, row, there))
            rc = rebase(there, top, "/", seen) ?: 1;
    }
    return rc;
}
