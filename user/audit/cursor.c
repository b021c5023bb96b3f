#include "audit/cursor.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree.h"

#include <fcntl.h>
#include <string.h>

size_t cursor_count_others(int directory, const char *prefix, const char *name)
{
    cleanup(strings_free) struct strings files = {0};
    char start[PATH_MAX];
    size_t count = 0;

    if (path_format(start, "cursor.%s", prefix) < 0 || tree_list(directory, ".", &files) < 0)
        return SIZE_MAX;
    for (size_t i = 0; i < files.count; i++)
        count += strncmp(files.items[i], start, strlen(start)) == 0 &&
                 strcmp(files.items[i] + strlen("cursor."), name) != 0;
    return count;
}

/* The session's supervisor can make names in the directory too, and must not lead root's write to
 * another file. What it left under this name is removed. */
static int open_own(int directory, const char *file)
{
    const int flags = O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    cleanup_close int fd = openat(directory, file, flags, 0644);
    struct stat status;

    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
        status.st_uid == geteuid() && (status.st_size == 0 || status.st_size == (off_t)CURSOR_SIZE))
        return fchmod(fd, 0644) < 0 ? -errno : take_fd(&fd);
    unlinkat(directory, file, 0);

    const int fresh = openat(directory, file, flags | O_EXCL, 0644);
    return fresh < 0 ? -errno : fresh;
}

int cursor_save(int directory, const char *name, off_t offset, struct error *err)
{
    char file[PATH_MAX];
    char line[CURSOR_SIZE + 1];

    path_format(file, "cursor.%s", name);
    snprintf(line, sizeof(line), CURSOR_VERSION "%020lld\n", (long long)offset);

    cleanup_close int fd = open_own(directory, file);
    const int rc = fd < 0 ? fd : file_write_all(fd, line, CURSOR_SIZE);
    return rc < 0 ? error_code(err, rc, "cannot write %s", file) : 0;
}
