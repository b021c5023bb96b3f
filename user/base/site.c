#include "base/site.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/socket.h>

int site_open_file(const struct site *site, const char *path, int flags)
{
    return file_open(site->root, path, flags, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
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
