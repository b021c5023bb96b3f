#include "monitor/settings.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "protocol/settings.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#define CERTIFICATE_BEGIN "-----BEGIN CERTIFICATE-----"
#define CERTIFICATE_END   "-----END CERTIFICATE-----"

enum {
    SETTING_BYTES_MAX = 16 << 20
};

/* Opens one step of a path, if only root can change what it leads to. Root made a link in such a
 * directory, so it is followed. */
static int open_step(int directory, const char *name)
{
    cleanup_close int fd =
        strcmp(name, "..") == 0 ? -EACCES : file_open(directory, name, O_PATH, 0);
    struct stat status;

    if (fd < 0)
        return fd;
    if (fstat(fd, &status) < 0 || status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) ||
        !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
        return -EACCES;
    return take_fd(&fd);
}

static int open_below(const char *etc, const char *relative)
{
    char steps[PATH_MAX];
    char *rest = steps;
    cleanup_close int fd = path_format(steps, "%s", relative) ?: open_step(AT_FDCWD, etc);

    for (const char *name; fd >= 0 && (name = strsep(&rest, "/"));) {
        cleanup_close int directory = take_fd(&fd);

        fd = open_step(directory, name[0] ? name : ".");
    }
    return fd < 0 ? fd : file_reopen(fd, O_RDONLY);
}

/* A private key may lie in the same file. */
static int copy_certificates(const char *text)
{
    cleanup(buffer_free) struct buffer found = {0};

    for (const char *end; (text = strstr(text, CERTIFICATE_BEGIN)); text = end) {
        end = text + strlen(CERTIFICATE_BEGIN);
        end += strcspn(end, "-");
        if (strncmp(end, CERTIFICATE_END, strlen(CERTIFICATE_END)) == 0)
            buffer_printf(&found, "%.*s" CERTIFICATE_END "\n", (int)(end - text), text);
    }
    return found.failed ? -ENOMEM : found.size ? file_in_memory(found.data, found.size) : -EACCES;
}

int settings_find_password(const struct places *places, const char *path)
{
    return path_is_within(path, places->etc) && settings_names_password(path)
               ? open_below(places->etc, path + strlen(places->etc))
               : -EACCES;
}

int settings_copy(const struct places *places, const char *path)
{
    cleanup(wipe_buffer) struct buffer bytes = {0};

    if (!path_is_within(path, places->etc))
        return -EACCES;

    const char *relative = path + strlen(places->etc);
    cleanup_close int fd = open_below(places->etc, relative);
    const int rc = fd < 0 ? fd : file_read_fd(fd, SETTING_BYTES_MAX, &bytes);
    if (rc < 0)
        return rc;

    const bool whole = strcmp(relative, "/allowed_signers") == 0 ||
                       fnmatch("*.y?(a)ml", relative, FNM_EXTMATCH) == 0;
    return whole ? file_in_memory(buffer_text(&bytes), bytes.size)
                 : copy_certificates(buffer_text(&bytes));
}
