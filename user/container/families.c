#include "container/families.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/utsname.h>

#define VIRTIO_VSOCK "0x0013\n"

enum {
    LIST_BYTES_MAX = 64 << 20
};

/* Those that need no capability. */
static const struct family {
    const char *name;
    const char *protocol; /* as /proc/net/protocols names it */
    const char *ways;     /* a pattern in /sys that its devices or transports match; NULL for IP */
    unsigned number;
    bool host_only; /* in a network of its own it finds none of them */
} families[] = {
    {"vsock", "\nAF_VSOCK ",
     "/sys/{class/misc/vmci,bus/vmbus/devices/*,class/misc/vhost-vsock,module/vsock_loopback}",
     AF_VSOCK, false},
    {"RDS", "\nRDS ", NULL, AF_RDS, false},
    {"CAN", "\nCAN", "/sys/module/{can_dev,vcan,vxcan,slcan}", AF_CAN, false},
    {"TIPC", "\nTIPC ", "/sys/module/tipc", AF_TIPC, true},
    {"Bluetooth", "\nHCI ", "/sys/class/bluetooth/*", AF_BLUETOOTH, true},
    /* The socket that carries it is made in the caller's cgroup, unless the host has one already.
     */
    {"RxRPC", "\nRXRPC ", "/sys/module/rxrpc", AF_RXRPC, true},
    {"QRTR", "\nQIPCRTR ", "/sys/module/qrtr_{mhi,smd,tun}", AF_QIPCRTR, false},
    /* Without such a device it is plain TCP. */
    {"SMC", "\nSMC ", "/sys/{class/infiniband/*,module/ism}", AF_SMC, false},
};

static bool matches(const char *pattern)
{
    cleanup(globfree) glob_t found = {0};

    return glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) != GLOB_NOMATCH;
}

static bool file_holds(const char *path, const char *text)
{
    cleanup(buffer_free) struct buffer bytes = {0};

    return file_read(AT_FDCWD, path, LIST_BYTES_MAX, &bytes) == 0 &&
           strstr(buffer_text(&bytes), text);
}

/* By the device, whose driver may not be loaded yet. */
static bool has_virtio_vsock(void)
{
    cleanup(globfree) glob_t devices = {0};
    bool found = glob("/sys/bus/virtio/devices/*/device", 0, NULL, &devices) == GLOB_NOSPACE;

    for (size_t i = 0; !found && i < devices.gl_pathc; i++)
        found = file_holds(devices.gl_pathv[i], VIRTIO_VSOCK);
    return found;
}

/* From Linux 7.0, a network can be made with a vsock of its own, which leads nowhere else. */
static bool has_local_vsock(const struct site *site)
{
    cleanup(site_leave_network) int home = site->own_network ? site_enter_network(site) : -1;

    return home >= 0 && file_holds("/proc/sys/net/vsock/ns_mode", "local");
}

static bool has_a_way(const struct family *family, const struct site *site)
{
    if (family->host_only && site->own_network)
        return false;
    if (family->number == AF_VSOCK)
        return (has_virtio_vsock() || matches(family->ways)) && !has_local_vsock(site);
    return !family->ways || matches(family->ways);
}

/* Whether this kernel has it, or would load it. */
static bool is_offered(const struct family *family)
{
    struct utsname kernel;
    char path[PATH_MAX], alias[32];

    snprintf(alias, sizeof(alias), "alias net-pf-%u ", family->number);
    return access("/proc/net/protocols", R_OK) < 0 ||
           file_holds("/proc/net/protocols", family->protocol) ||
           (uname(&kernel) == 0 &&
            path_format(path, "/lib/modules/%s/modules.alias", kernel.release) == 0 &&
            file_holds(path, alias));
}

uint64_t families_with_a_way(const struct site *site)
{
    uint64_t found = 0;

    for (size_t i = 0; i < ARRAY_SIZE(families); i++)
        if (has_a_way(&families[i], site) && is_offered(&families[i]))
            found |= UINT64_C(1) << families[i].number;
    return found;
}

const char *families_name(unsigned family)
{
    for (size_t i = 0; i < ARRAY_SIZE(families); i++)
        if (families[i].number == family)
            return families[i].name;
    return "such";
}
