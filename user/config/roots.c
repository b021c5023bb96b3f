#include "config/roots.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#ifndef ROOTS_OF_TLS_LIBRARY
#define ROOTS_OF_TLS_LIBRARY ""
#endif

const char *const config_system_bundles[] = {
    ROOTS_OF_TLS_LIBRARY,
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    NULL,
};

static const char *const directories[] = {"/etc/ssl/certs", "/etc/pki/tls/certs"};

/* OpenSSL trusts only the files there that are named for a hash, such as 3513523f.0. */
static void add_directory(const char *path, struct buffer *out)
{
    cleanup_closedir DIR *directory = opendir(path);

    for (const struct dirent *entry;
         directory && out->size < ROOTS_BYTES_MAX && (entry = readdir(directory));)
        if (fnmatch("????????.[0-9]*", entry->d_name, 0) == 0 &&
            file_read(dirfd(directory), entry->d_name, ROOTS_BYTES_MAX, out) == 0)
            buffer_puts(out, "\n");
}

int config_open_system_roots(const char **place, struct error *err)
{
    cleanup(buffer_free) struct buffer pem = {0};
    struct stat status;

    for (const char *const *path = config_system_bundles; *path; path++) {
        cleanup_close int fd = open(*path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

        *place = *path;
        if (fd < 0 && errno != ENOENT && errno != ENOTDIR)
            return error_errno(err, "cannot read %s", *path);
        if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0)
            return take_fd(&fd);
    }
    for (size_t i = 0; i < ARRAY_SIZE(directories) && pem.size == 0; i++) {
        add_directory(directories[i], &pem);
        *place = pem.size > 0 ? directories[i] : NULL;
    }

    const int fd = pem.failed ? -ENOMEM : file_in_memory(buffer_text(&pem), pem.size);
    return fd < 0 ? error_code(err, fd, "cannot gather the system's roots") : fd;
}

int config_read_system_roots(struct buffer *out, struct error *err)
{
    const char *place = NULL;
    cleanup_close int fd = config_open_system_roots(&place, err);

    if (fd < 0 || !place)
        return fd < 0 ? fd : 0;

    const int rc = file_read_fd(fd, ROOTS_BYTES_MAX, out);
    /* The file's last line may lack its newline. */
    buffer_puts(out, "\n");
    return rc < 0        ? error_code(err, rc, "cannot read %s", place)
           : out->failed ? error_memory(err)
                         : 0;
}
