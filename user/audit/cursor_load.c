/* The part of cursor.h that reads, which the monitor never does. */
#include "audit/cursor.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <string.h>

off_t cursor_load(int directory, const char *name)
{
    cleanup(buffer_free) struct buffer line = {0};
    char file[PATH_MAX];
    char *end = NULL;

    cleanup_close int fd =
        path_format(file, "cursor.%s", name) ?: file_open_regular(directory, file);
    if (fd < 0 || file_read_fd(fd, CURSOR_SIZE, &line) < 0 || line.size != CURSOR_SIZE ||
        strncmp(line.data, CURSOR_VERSION, strlen(CURSOR_VERSION)) != 0)
        return 0;

    const long long offset = strtoll(line.data + strlen(CURSOR_VERSION), &end, 10);
    return offset > 0 && *end == '\n' ? offset : 0;
}
