#include "protocol/settings.h"

#include "base/file.h"
#include "protocol/ask.h"

#include <fcntl.h>

int settings_open(const char *path)
{
    const int fd = file_open(AT_FDCWD, path, O_RDONLY | O_NOCTTY, 0);
    struct error ignored;

    if (fd != -EACCES || !caller_is_supervised())
        return fd;
    return monitor_ask_fd(OP_READ_SETTING, &(struct ask){ASK_TEXTS(path)}, &ignored);
}

int settings_open_password(const char *path)
{
    struct error ignored;

    return geteuid() == 0
               ? file_open(AT_FDCWD, path, O_RDONLY | O_NOCTTY | O_NONBLOCK, 0)
               : monitor_ask_fd(OP_OPEN_PASSWORD, &(struct ask){ASK_TEXTS(path)}, &ignored);
}

int settings_read(const char *path, size_t limit, struct buffer *out)
{
    cleanup_close int fd = settings_open(path);

    return fd < 0 ? fd : file_read_fd(fd, limit, out);
}
