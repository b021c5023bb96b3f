/* Two networks and one veth pair. The far one takes every address as its own. One network would
 * not do: the resolver refuses a name that leads to an address of the host's. */
#include "review/lab/arena.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "review/lab/probe.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>

static const struct family {
    uint8_t id;
    uint8_t size;
    uint8_t prefix;
    const char *own;
    const char *far;
} families[] = {
    {AF_INET, 4, 30, ARENA_OWN, ARENA_UPSTREAM},
    {AF_INET6, 16, 126, ARENA_OWN6, ARENA_UPSTREAM6},
};

/* Every request is made of constants, and the longest takes a third of this. */
struct message {
    struct nlmsghdr header;
    uint8_t body[512];
};

static void *append(struct message *message, const void *data, size_t size)
{
    uint8_t *at = message->body + message->header.nlmsg_len;

    message->header.nlmsg_len += (uint32_t)NLMSG_ALIGN(size);
    return memcpy(at, data, size);
}

static struct rtattr *put(struct message *message, uint16_t type, const void *data, size_t size)
{
    const struct rtattr head = {.rta_len = (uint16_t)RTA_LENGTH(size), .rta_type = type};
    struct rtattr *attribute = append(message, &head, sizeof(head));

    append(message, data, size);
    return attribute;
}

/* Makes all that was added since `attribute` a part of it. */
static void enclose(struct message *message, struct rtattr *attribute)
{
    attribute->rta_len =
        (uint16_t)(message->body + message->header.nlmsg_len - (uint8_t *)attribute);
}

static void put_address(struct message *message, uint16_t type, const struct family *family,
                        const char *text)
{
    struct in6_addr bytes;

    inet_pton(family->id, text, &bytes);
    put(message, type, &bytes, family->size);
}

static int ask(struct message *message, uint16_t type, uint16_t flags)
{
    cleanup_close int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    struct {
        struct nlmsghdr header;
        int error;
    } reply;

    message->header.nlmsg_len += (uint32_t)sizeof(message->header);
    message->header.nlmsg_type = type;
    message->header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
    if (fd < 0 || send(fd, message, message->header.nlmsg_len, 0) < 0 ||
        recv(fd, &reply, sizeof(reply), 0) < 0)
        return -errno;
    return reply.header.nlmsg_type == NLMSG_ERROR ? reply.error : -EPROTO;
}

/* Both ends have one hardware address and no ARP, so that no first packet waits for a neighbour. */
static void describe_end(struct message *message)
{
    static const uint8_t hardware[] = {2, 0, 0, 0, 0, 1};
    const struct ifinfomsg link = {.ifi_flags = IFF_NOARP, .ifi_change = IFF_NOARP};

    append(message, &link, sizeof(link));
    put(message, IFLA_IFNAME, ARENA_LINK, sizeof(ARENA_LINK));
    put(message, IFLA_ADDRESS, hardware, sizeof(hardware));
}

static int make_link(int far)
{
    struct message message = {0};

    describe_end(&message);

    struct rtattr *info = put(&message, IFLA_LINKINFO, "", 0);
    put(&message, IFLA_INFO_KIND, "veth", sizeof("veth"));

    struct rtattr *data = put(&message, IFLA_INFO_DATA, "", 0);
    struct rtattr *peer = put(&message, VETH_INFO_PEER, "", 0);
    describe_end(&message);
    put(&message, IFLA_NET_NS_FD, &far, sizeof(far));
    enclose(&message, peer);
    enclose(&message, data);
    enclose(&message, info);
    return ask(&message, RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL);
}

static int set_link(const char *name, unsigned flags)
{
    const struct ifinfomsg link = {
        .ifi_index = (int)if_nametoindex(name), .ifi_flags = flags, .ifi_change = IFF_UP};
    struct message message = {0};

    append(&message, &link, sizeof(link));
    return ask(&message, RTM_NEWLINK, 0);
}

static int add_address(const struct family *family, bool far)
{
    const struct ifaddrmsg address = {.ifa_family = family->id,
                                      .ifa_prefixlen = family->prefix,
                                      .ifa_flags = IFA_F_NODAD,
                                      .ifa_index = if_nametoindex(ARENA_LINK)};
    struct message message = {0};

    append(&message, &address, sizeof(address));
    put_address(&message, IFA_LOCAL, family, far ? family->far : family->own);
    return ask(&message, RTM_NEWADDR, NLM_F_CREATE);
}

/* The far network's route takes every address as local. It goes in the main table, so that the
 * link's more specific route still wins. */
static int add_default_route(const struct family *family, bool far)
{
    const struct rtmsg route = {.rtm_family = family->id,
                                .rtm_table = RT_TABLE_MAIN,
                                .rtm_protocol = RTPROT_STATIC,
                                .rtm_scope = far ? RT_SCOPE_HOST : RT_SCOPE_UNIVERSE,
                                .rtm_type = far ? RTN_LOCAL : RTN_UNICAST};
    const uint32_t link = if_nametoindex(far ? "lo" : ARENA_LINK);
    struct message message = {0};

    append(&message, &route, sizeof(route));
    put(&message, RTA_OIF, &link, sizeof(link));
    if (!far)
        put_address(&message, RTA_GATEWAY, family, family->far);
    return ask(&message, RTM_NEWROUTE, NLM_F_CREATE);
}

/* A new network may hold tunnel devices, but they are down. */
static int check_closed(struct error *err)
{
    struct ifaddrs *links;
    int rc = 0;

    if (getifaddrs(&links) < 0)
        return error_errno(err, "cannot list the arena's links");
    for (const struct ifaddrs *link = links; link; link = link->ifa_next)
        if ((link->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP &&
            strcmp(link->ifa_name, ARENA_LINK) != 0)
            rc = error_set(err, EPERM, "the arena has a way out, by %s", link->ifa_name);
    freeifaddrs(links);
    return rc;
}

static int configure(int network, bool far, struct error *err)
{
    int rc = setns(network, CLONE_NEWNET) < 0 ? -errno : set_link("lo", IFF_UP) ?: set_link(ARENA_LINK, IFF_UP);

    /* Keeps clients' source ports away from the decoys' ports. Otherwise a decoy could find its
     * port taken, and its probe would not be tested. */
    if (rc == 0)
        file_set(AT_FDCWD, "/proc/sys/net/ipv4/ip_local_port_range", "61000 65000");
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(families); i++) {
        rc = add_address(&families[i], far) ?: add_default_route(&families[i], far);
        /* Where IPv6 is off, its controls fail, and the report says so. */
        if (families[i].id == AF_INET6 && (rc == -EOPNOTSUPP || rc == -EACCES))
            rc = 0;
    }
    return rc < 0 ? error_code(err, rc, "cannot set up the arena's network") : check_closed(err);
}

static int new_network(void)
{
    return unshare(CLONE_NEWNET) < 0 ? -errno
                                     : file_open(AT_FDCWD, "/proc/self/ns/net", O_RDONLY, 0);
}

/* They stay, for the engine to remove. A container cannot set one up again. */
static int lower_links(void)
{
    struct if_nameindex *links = if_nameindex();
    int rc = 0;

    if (!links)
        return -errno;
    for (const struct if_nameindex *link = links; rc == 0 && link->if_index; link++)
        rc = set_link(link->if_name, 0);
    if_freenameindex(links);
    return rc;
}

/* Docker turns IPv6 off in the networks that it makes. */
static int adopt_network(int network)
{
    if (setns(network, CLONE_NEWNET) < 0)
        return -errno;

    const int rc =
        lower_links() ?: file_set(AT_FDCWD, "/proc/sys/net/ipv6/conf/all/disable_ipv6", "0");
    return rc == -ENOENT ? 0 : rc;
}

int arena_connect(struct arena *arena, struct error *err)
{
    int rc = arena->far = new_network();

    if (rc >= 0 && arena->own >= 0)
        rc = adopt_network(arena->own);
    else if (rc >= 0)
        rc = arena->own = new_network();
    if (rc < 0)
        return error_code(err, rc, "cannot make a network namespace");
    if ((rc = make_link(arena->far)) < 0)
        return error_code(err, rc, "cannot make a veth pair, which needs CONFIG_VETH");
    return configure(arena->far, true, err) ?: configure(arena->own, false, err);
}

int arena_far_socket(const struct arena *arena, int family, int type)
{
    if (setns(arena->far, CLONE_NEWNET) < 0)
        return -errno;

    cleanup_close int fd = socket(family, type, 0);
    const int code = errno;
    if (setns(arena->own, CLONE_NEWNET) < 0)
        return -errno;
    return fd < 0 ? -code : take_fd(&fd);
}
