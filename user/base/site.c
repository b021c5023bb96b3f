#include "base/site.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>

static int open_in(int root, const char *path, int flags)
{
    return file_open(root, path, flags, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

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
    site.root = open_in(top, root, O_PATH | O_DIRECTORY);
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

int site_open_file(const struct site *site, const char *path, int flags)
{
    return open_in(site->root, path, flags);
}

int site_enter_network(const struct site *site)
{
    cleanup_close int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);

    return home < 0 || setns(site->network, CLONE_NEWNET) < 0 ? -errno : take_fd(&home);
}

/* A process that is stuck in the target's network must not go on. */
void site_leave_network(int *home)
{
    if (*home >= 0 && setns(*home, CLONE_NEWNET) < 0)
        abort();
    closep(home);
}

int site_socket(const struct site *site, int family, int type, int protocol)
{
    const bool visit = site && site->own_network;
    cleanup(site_leave_network) int home = visit ? site_enter_network(site) : -1;

    if (visit && home < 0)
        return home;

    const int fd = socket(family, type | SOCK_CLOEXEC, protocol);
    return fd < 0 ? -errno : fd;
}
