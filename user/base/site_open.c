/* The part of site.h that finds a site. The monitor is only handed one. */
#include "base/site.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <sys/stat.h>

static int open_namespace(int process, const char *name, int *fd, bool *differs)
{
    struct stat theirs;
    struct stat ours;
    char own[32];

    snprintf(own, sizeof(own), "/proc/self/%s", name);
    *fd = openat(process, name, O_RDONLY | O_CLOEXEC);
    if (*fd < 0 || fstat(*fd, &theirs) < 0 || stat(own, &ours) < 0)
        return -errno;
    *differs = theirs.st_ino != ours.st_ino;
    return 0;
}

int site_open(pid_t pid, const char *root, struct site *out, struct error *err)
{
    cleanup(site_close) struct site site = SITE_NONE;
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d", pid);

    cleanup_close int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    cleanup_close int top =
        process < 0 ? -1 : openat(process, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        return error_errno(err, "cannot look into process %d", pid);
    site.root = site_open_file(&(struct site){.root = top}, root, O_PATH | O_DIRECTORY);
    if (site.root < 0)
        return error_code(err, site.root, "cannot open %s in process %d", root, pid);

    const int rc = open_namespace(process, "ns/mnt", &site.mounts, &site.own_mounts)
                       ?: open_namespace(process, "ns/net", &site.network, &site.own_network);
    if (rc < 0)
        return error_code(err, rc, "cannot open the namespaces of process %d", pid);
    *out = site;
    site.root = site.mounts = site.network = -1;
    return 0;
}

void site_close(struct site *site)
{
    closep(&site->root);
    closep(&site->mounts);
    closep(&site->network);
}
