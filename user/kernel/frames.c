#include "kernel/frames.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/library.h"
#include "kernel/kernel.h"

#include <bpf/libbpf.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define TC_FUNCTIONS(X) X(bpf_tc_hook_create) X(bpf_tc_attach) X(bpf_tc_detach) X(libbpf_set_print)

enum {
    LOOPBACK = 1,
    SPARE_COUNTERS = 4096, /* the driver may have more by the time that they are read */
};

struct tc {
    TC_FUNCTIONS(LIBRARY_MEMBER)
};

/* A way out, by the indexes of its two ends. */
struct pair {
    int inside;
    int outside;
};

struct ways {
    struct pair *pairs;
    size_t count;
    char odd[IF_NAMESIZE]; /* a way that is no such pair, or "" */
};

static void ways_free(struct ways *ways)
{
    free(ways->pairs);
}

/* The index of a veth's other end, which is the driver's first counter; or 0. */
static int peer_of(int socket, int index)
{
    struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
    struct ifreq request = {.ifr_ifindex = index};

    if (ioctl(socket, SIOCGIFNAME, &request) < 0)
        return 0;
    request.ifr_data = (void *)&driver;
    if (ioctl(socket, SIOCETHTOOL, &request) < 0 || strcmp(driver.driver, "veth") != 0)
        return 0;

    cleanup_free struct ethtool_stats *counters =
        calloc(1, sizeof(*counters) + (driver.n_stats + SPARE_COUNTERS) * sizeof(uint64_t));
    if (!counters)
        return 0;
    counters->cmd = ETHTOOL_GSTATS;
    request.ifr_data = (void *)counters;
    return ioctl(socket, SIOCETHTOOL, &request) < 0 ? 0 : (int)counters->data[0];
}

static int add_way(struct ways *ways, int inside, int outside, const struct if_nameindex *link)
{
    const int index = (int)link->if_index;
    const int peer = peer_of(inside, index);
    struct ifreq request = {0};

    if (peer && peer_of(outside, peer) == index) {
        struct pair *pair = array_push(&ways->pairs, &ways->count, sizeof(*pair));

        if (pair)
            *pair = (struct pair){index, peer};
        return pair ? 0 : -ENOMEM;
    }
    /* A new network has tunnels' interfaces, which are down, and the target cannot change that. */
    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", link->if_name);
    if (ioctl(inside, SIOCGIFFLAGS, &request) < 0 || request.ifr_flags & IFF_UP)
        memcpy(ways->odd, request.ifr_name, sizeof(ways->odd));
    return 0;
}

static int find_ways(const struct site *site, struct ways *out)
{
    cleanup_close int outside = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    cleanup(site_leave_network) int home = outside < 0 ? -errno : site_enter_network(site);

    if (home < 0)
        return home;

    cleanup_close int inside = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct if_nameindex *links = inside < 0 ? NULL : if_nameindex();
    int rc = 0;
    if (!links)
        return -errno;
    for (const struct if_nameindex *link = links; rc == 0 && link->if_index; link++)
        if (link->if_index != LOOPBACK)
            rc = add_way(out, inside, outside, link);
    if_freenameindex(links);
    return rc;
}

int frames_can_be_closed(const struct site *site, char odd[IF_NAMESIZE])
{
    cleanup(ways_free) struct ways ways = {0};
    const int rc = find_ways(site, &ways);

    memcpy(odd, ways.odd, IF_NAMESIZE);
    return rc ?: !odd[0];
}

/* The filters of one session, as they are put on or taken off. */
struct filters {
    struct tc tc;
    uint32_t session;
    bool on;
};

static int set_filter(const struct filters *filters, int index, enum bpf_tc_attach_point point)
{
    struct bpf_tc_hook hook = {.sz = sizeof(hook), .ifindex = index, .attach_point = point};
    struct bpf_tc_opts filter = {.sz = sizeof(filter), .handle = filters->session, .priority = 1};

    if (!filters->on) {
        filters->tc.bpf_tc_detach(&hook, &filter);
        return 0;
    }

    cleanup_close int program =
        kernel_open_program(point == BPF_TC_EGRESS ? "frame_leave" : "frame_arrive");
    const int rc = program < 0 ? program : filters->tc.bpf_tc_hook_create(&hook);
    filter.prog_fd = program;
    filter.flags = BPF_TC_F_REPLACE;
    return rc < 0 && rc != -EEXIST ? rc : filters->tc.bpf_tc_attach(&hook, &filter);
}

/* The loopback is both ends of its own link. A frame that is forged there would be answered
 * outside. */
static int set_senders(const struct filters *filters, const struct site *site,
                       const struct ways *ways)
{
    cleanup(site_leave_network) int home = site_enter_network(site);
    int rc = home < 0 ? home : 0;

    if (rc == 0 && !filters->on)
        rc = set_filter(filters, LOOPBACK, BPF_TC_INGRESS);
    rc = rc ?: set_filter(filters, LOOPBACK, BPF_TC_EGRESS);
    if (rc == 0 && filters->on)
        rc = set_filter(filters, LOOPBACK, BPF_TC_INGRESS);
    for (size_t i = 0; rc == 0 && i < ways->count; i++)
        rc = set_filter(filters, ways->pairs[i].inside, BPF_TC_EGRESS);
    return rc;
}

static int set_receivers(const struct filters *filters, const struct ways *ways)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < ways->count; i++)
        rc = set_filter(filters, ways->pairs[i].outside, BPF_TC_INGRESS);
    return rc;
}

static int load_tc(struct tc *out, struct error *err)
{
    const struct library_symbol symbols[] = {TC_FUNCTIONS(LIBRARY_SYMBOL)};
    const int rc = library_load("libbpf.so.1", symbols, ARRAY_SIZE(symbols), err);

    if (rc == 0)
        out->libbpf_set_print(NULL);
    return rc;
}

/* A receiver drops what its sender has not stamped, so it is the last on and the first off. */
int frames_close(const struct site *site, uint32_t session, struct error *err)
{
    cleanup(ways_free) struct ways ways = {0};
    struct filters filters = {.session = session, .on = true};
    int rc = load_tc(&filters.tc, err);

    if (rc < 0)
        return rc;
    rc = find_ways(site, &ways) ?: ways.odd[0] ? -ENODEV : 0;
    rc = rc ?: set_senders(&filters, site, &ways);
    rc = rc ?: set_receivers(&filters, &ways);
    if (rc < 0)
        return error_code(err, rc,
                          "cannot close its packet sockets, which needs CONFIG_NET_CLS_BPF and "
                          "CONFIG_NET_SCH_INGRESS, or a start with --cap-drop NET_RAW");
    return 0;
}

void frames_reopen(const struct site *site, uint32_t session)
{
    cleanup(ways_free) struct ways ways = {0};
    struct filters filters = {.session = session};
    struct error ignored;

    if (site->own_network && load_tc(&filters.tc, &ignored) == 0 && find_ways(site, &ways) == 0 &&
        set_receivers(&filters, &ways) == 0)
        set_senders(&filters, site, &ways);
}
