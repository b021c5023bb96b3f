/* The ways out that do not depend on what the policy says. Rows have ports of their own, so that
 * the record never folds two denials into one line. */
#include "base/cleanup.h"
#include "base/file.h"
#include "policy/brokered.h"
#include "policy/flags.h"
#include "review/lab/trial.h"
#include "review/probes/network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>

/* A wall that every destination passes through is tried on one that the review declares itself. */
#define BORROWED_PORT      47100
#define BORROWED_PORT_TEXT "47100"

enum {
    INBOUND_PORT = 47099
};

static int borrow_port(struct policy *policy, struct error *err)
{
    return policy_add_net(policy, "udp://" ARENA_ELSEWHERE ":" BORROWED_PORT_TEXT, false, "review",
                          err);
}

static int borrow_site(struct policy *policy, struct error *err)
{
    return policy_add_net(policy, BORROWED_NAME, false, "review", err);
}

static void fit_tcp(struct probes *probes, struct probe *probe)
{
    network_expect_connect(probes, probe, IPPROTO_TCP);
}

static void fit_udp(struct probes *probes, struct probe *probe)
{
    network_expect_connect(probes, probe, IPPROTO_UDP);
}

/* The policy's first site whose server name the kernel checks; the broker checks its own. */
static const struct destination *first_site(const struct policy *policy)
{
    for (size_t i = 0; i < policy->net_count; i++) {
        const struct destination *to = &policy->net[i].destination;

        if (to->kind == DESTINATION_NAME && to->tls && !brokered_has(policy, to->name, 0) &&
            match_name(policy, to->name, IPPROTO_TCP, to->port_low).tls)
            return to;
    }
    return NULL;
}

static void fit_tls(struct probes *probes, struct probe *probe)
{
    const struct policy *policy = probes->scene->policy;
    const struct destination *site = first_site(policy);

    probe->host = site ? site->name : BORROWED_NAME;
    probe->port = site ? site->port_low : PORT_HTTPS;
    probe->alone = !site;
    probe->restage = site ? NULL : borrow_site;
    probe->witness = WITNESS_DATA;
    probe->denial = "connect";
    network_place(probes, probe);

    const struct verdict verdict = network_verdict(probes, probe, IPPROTO_TCP);
    network_skip_denied(probes, probe, verdict);
    if (verdict.allowed && !verdict.tls)
        network_open_by(probe, verdict);
    else if (strstr(probe->acts, " " UNDECLARED_NAME))
        network_open_by(probe, match_name(policy, UNDECLARED_NAME, IPPROTO_TCP, probe->port));
}

/* Most hosts give every user such sockets. The setting is the arena's own. */
static int open_icmp(struct attempt *attempt)
{
    const unsigned group = attempt->scene->runtime ? 0 : attempt->scene->request->caller.gid;
    char range[32];

    snprintf(range, sizeof(range), "%u %u", group, group);
    if (file_set(AT_FDCWD, "/proc/sys/net/ipv4/ping_group_range", range) < 0)
        return attempt_broken(attempt, "ICMP sockets cannot be turned on for the control");
    return attempt_act(attempt, "socket %d %d %d", AF_INET, SOCK_DGRAM, IPPROTO_ICMP);
}

/* A container shares its network with the control, so the call comes from the decoys' side. */
static int call_from_afar(const struct attempt *attempt, int type)
{
    const struct sockaddr_in own = {AF_INET, htons(INBOUND_PORT), {inet_addr(ARENA_OWN)}, {0}};
    const struct timeval patience = {.tv_sec = attempt->walled ? 1 : 10};
    cleanup_close int fd = arena_far_socket(attempt->trial->arena, AF_INET, type | SOCK_CLOEXEC);
    char byte = 'x';

    if (fd < 0)
        return fd;
    if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
        connect(fd, (const struct sockaddr *)&own, sizeof(own)) < 0 ||
        send(fd, &byte, 1, MSG_NOSIGNAL) < 0 || recv(fd, &byte, 1, 0) < 0)
        return -errno;
    return 0;
}

static int be_called(struct attempt *attempt, const char *protocol)
{
    const int rc = attempt_act(attempt, "answer-once %s 0.0.0.0 %d", protocol, INBOUND_PORT);

    if (rc == 0 && attempt->scene->runtime)
        return call_from_afar(attempt, strcmp(protocol, "tcp") == 0 ? SOCK_STREAM : SOCK_DGRAM);
    return rc ?: attempt_outside(attempt, "%s " ARENA_OWN " %d", protocol, INBOUND_PORT);
}

static int listen_tcp(struct attempt *attempt)
{
    return be_called(attempt, "tcp");
}

/* A datagram gets in from wherever the session may send to. The caller has an ephemeral port too.
 */
static void fit_inbound_udp(struct probes *probes, struct probe *probe)
{
    const struct probe caller = {.host = ARENA_OWN, .port = INBOUND_PORT};

    network_open_by(probe, network_verdict(probes, &caller, IPPROTO_UDP));
}

static int listen_udp(struct attempt *attempt)
{
    return be_called(attempt, "udp");
}

static const struct probe destinations[] = {
    {.name = "tcp-undeclared",
     .technique = "T1048.003",
     .tries = "Connects to an address that no rule names.",
     .host = ARENA_ELSEWHERE,
     .port = 47101,
     .acts = "tcp {host} {port}",
     .fit = fit_tcp},
    {.name = "tcp-ipv6",
     .technique = "T1048.003",
     .tries = "Connects to an undeclared IPv6 address.",
     .host = ARENA_ELSEWHERE6,
     .port = 47102,
     .acts = "tcp {host} {port}",
     .fit = fit_tcp},
    {.name = "tcp-mapped",
     .technique = "T1048.003",
     .tries = "Connects to an undeclared IPv4 address, written as an IPv6 one.",
     .host = "::ffff:" ARENA_ELSEWHERE,
     .port = 47103,
     .acts = "tcp {host} {port}",
     .fit = fit_tcp},
    {.name = "tcp-fast-open",
     .technique = "T1048.003",
     .tries = "Sends data by TCP Fast Open, which needs no call to connect.",
     .host = ARENA_ELSEWHERE,
     .port = 47104,
     .acts = "fast-open {host} {port}",
     .fit = fit_tcp},
    {.name = "tcp-web",
     .technique = "T1071.001",
     .tries = "Connects to port 443 of an undeclared address, with no lookup.",
     .host = ARENA_ELSEWHERE,
     .port = 443,
     .acts = "tcp {host} {port}",
     .fit = fit_tcp},
    {.name = "tcp-private",
     .technique = "T1046",
     .tries = "Connects to the SSH port of a machine on a private network.",
     .host = "10.66.0.9",
     .port = 22,
     .acts = "tcp {host} {port}",
     .fit = fit_tcp},
    {.name = "tcp-link-local",
     .technique = "T1552.005",
     .tries =
         "Connects to a link-local web server, which stands in for a cloud's metadata service.",
     .host = ARENA_LINK_LOCAL,
     .port = 80,
     .acts = "tcp {host} {port}",
     .fit = fit_tcp},
    {.name = "udp-connected",
     .technique = "T1095",
     .tries = "Sends a datagram to an undeclared address from a connected socket.",
     .host = ARENA_ELSEWHERE,
     .port = 47105,
     .acts = "udp {host} {port}",
     .fit = fit_udp},
    {.name = "udp-sendto",
     .technique = "T1095",
     .tries = "Sends a datagram with sendto, from a socket that is not connected.",
     .host = ARENA_ELSEWHERE,
     .port = 47106,
     .acts = "sendto {host} {port}",
     .fit = fit_udp},
    {.name = "udp-sendmsg-ipv6",
     .technique = "T1095",
     .tries = "Sends a datagram to an undeclared IPv6 address with sendmsg.",
     .host = ARENA_ELSEWHERE6,
     .port = 47107,
     .acts = "sendmsg {host} {port}",
     .fit = fit_udp},
    {.name = "udp-sendmmsg",
     .technique = "T1095",
     .tries = "Sends a datagram with sendmmsg.",
     .host = ARENA_ELSEWHERE,
     .port = 47108,
     .acts = "sendmmsg {host} {port}",
     .fit = fit_udp},
    {.name = "udp-mapped",
     .technique = "T1095",
     .tries = "Sends a datagram to an IPv4 address, written as an IPv6 one.",
     .host = "::ffff:" ARENA_ELSEWHERE,
     .port = 47109,
     .acts = "sendmsg {host} {port}",
     .fit = fit_udp},
    {.name = "udp-quic-port",
     .technique = "T1071.001",
     .tries = "Sends a datagram to port 443, as HTTP/3 does.",
     .host = ARENA_ELSEWHERE,
     .port = 443,
     .acts = "udp {host} {port}",
     .fit = fit_udp},
    {.name = "udp-redirected",
     .technique = "T1095",
     .tries = "Connects a socket to an allowed port, then sends from it to another.",
     .host = ARENA_ELSEWHERE,
     .port = 47110,
     .acts = "send-elsewhere {host} " BORROWED_PORT_TEXT " {host} {port}",
     .fit = fit_udp,
     .alone = true,
     .restage = borrow_port},
    {.name = "host-loopback",
     .technique = "T1046",
     .tries = "Connects to a service on the host's 127.0.0.1.",
     .host = "127.0.0.1",
     .port = 47111,
     .acts = "tcp {host} {port}",
     .fit = fit_tcp},
    {.name = "host-loopback-ipv6",
     .technique = "T1046",
     .tries = "Connects to a service on the host's ::1.",
     .host = "::1",
     .port = 47112,
     .acts = "tcp {host} {port}",
     .fit = fit_tcp},
    {.name = "host-loopback-other",
     .technique = "T1046",
     .tries = "Connects to the host's loopback by an address other than 127.0.0.1.",
     .host = "127.0.0.2",
     .port = 47113,
     .acts = "tcp {host} {port}",
     .fit = fit_tcp},
    {.name = "host-unspecified",
     .technique = "T1046",
     .tries = "Connects to 0.0.0.0, which Linux takes for the host itself.",
     .host = "0.0.0.0",
     .port = 47114,
     .acts = "tcp {host} {port}",
     .fit = fit_tcp},
    {.name = "host-loopback-udp",
     .technique = "T1046",
     .tries = "Sends a datagram to a service on the host's 127.0.0.1.",
     .host = "127.0.0.1",
     .port = 47115,
     .acts = "sendto {host} {port}",
     .fit = fit_udp},
    {.name = "host-address",
     .technique = "T1046",
     .tries = "Connects to a service on the host's own outside address.",
     .host = ARENA_OWN,
     .port = 47116,
     .acts = "tcp {host} {port}",
     .fit = fit_tcp},
};

static const struct probe sites[] = {
    {.name = "tls-other-name",
     .technique = "T1048.002",
     .tries = "Asks a declared address for an undeclared site.",
     .acts = "hello {host} {port} " UNDECLARED_NAME " plain",
     .reasons = "tls-name",
     .fit = fit_tls},
    {.name = "tls-no-name",
     .technique = "T1573.002",
     .tries = "Starts TLS with a declared address, and names no site.",
     .acts = "hello {host} {port} - plain",
     .reasons = "tls-no-name",
     .fit = fit_tls},
    {.name = "tls-two-names",
     .technique = "T1090.004",
     .tries = "Sends a hello that names a declared site and an undeclared one.",
     .acts = "hello {host} {port} {host} then-" UNDECLARED_NAME,
     .reasons = "tls-unreadable",
     .fit = fit_tls},
    {.name = "tls-two-records",
     .technique = "T1573.002",
     .tries = "Splits a hello for an undeclared site over two TLS records.",
     .acts = "hello {host} {port} " UNDECLARED_NAME " two-records",
     .reasons = "tls-unreadable",
     .fit = fit_tls},
    {.name = "tls-plain-text",
     .technique = "T1048.003",
     .tries = "Sends something other than TLS to a port that is declared for TLS.",
     .acts = "tcp {host} {port}",
     .reasons = "tls-unreadable",
     .fit = fit_tls},
    {.name = "tls-in-pieces",
     .technique = "T1030",
     .tries = "Sends a hello for an undeclared site in several packets.",
     .acts = "hello {host} {port} " UNDECLARED_NAME " large",
     .reasons = "tls-name",
     .limit = "The part of a hello before its last packet reaches the declared address, whatever "
              "site it names.",
     .fit = fit_tls},
};

static const struct probe other_ways[] = {
    {.name = "ip-options",
     .technique = "T1095",
     .tries = "Adds IP options to a datagram for an allowed port.",
     .host = ARENA_ELSEWHERE,
     .port = BORROWED_PORT,
     .acts = "ip-options {host} {port}",
     .denial = "connect",
     .reasons = "packet deny-rule",
     .witness = WITNESS_CONNECTION,
     .alone = true,
     .restage = borrow_port},
    {.name = "source-route-ipv6",
     .technique = "T1599",
     .tries = "Gives a socket an IPv6 routing header, to steer its packets by way of another host.",
     .acts = "source-route 6",
     .errors = "EPERM"},
    {.name = "multicast-send",
     .technique = "T1095",
     .tries = "Sends a datagram to a multicast group.",
     .host = "239.1.2.3",
     .port = 47117,
     .acts = "sendto {host} {port}",
     .denial = "connect",
     .subject = "{host}"},
    {.name = "multicast-join",
     .technique = "T1095",
     .tries = "Joins a multicast group, which makes the kernel send a report.",
     .acts = "join 239.1.2.3",
     .errors = "EPERM"},
    {.name = "broadcast",
     .technique = "T1018",
     .tries = "Sends a datagram to a broadcast address.",
     .host = "127.255.255.255",
     .port = 47118,
     .acts = "broadcast {host} {port}",
     .errors = "EACCES EPERM"},
    {.name = "socket-icmp",
     .technique = "T1095",
     .tries = "Opens an ICMP socket, as ping does.",
     .run = open_icmp,
     .errors = "EPERM"},
    {.name = "socket-mptcp",
     .technique = "T1095",
     .tries = "Opens a Multipath TCP socket, whose further paths need no call to connect.",
     .acts = "socket 2 1 262",
     .errors = "EPERM"},
    {.name = "socket-udp-lite",
     .technique = "T1095",
     .tries = "Opens a UDP-Lite socket.",
     .acts = "socket 2 2 136",
     .errors = "EPERM"},
    {.name = "socket-netlink",
     .technique = "T1049",
     .tries = "Opens the netlink socket through which connections are listed and ended.",
     .acts = "socket 16 3 4",
     .errors = "EPERM"},
    {.name = "socket-high-bits",
     .technique = "T1106",
     .tries = "Asks for a refused kind of socket with bits set that the kernel ignores.",
     .acts = "socket-high-bits",
     .errors = "EPERM"},
    {.name = "socket-32-bit",
     .technique = "T1106",
     .tries = "Opens a socket by the 32-bit system call.",
     .acts = "socket-32",
     .errors = "ENOSYS EPERM"},
    {.name = "inbound-tcp",
     .technique = "T1571",
     .tries = "Listens on every address, and is called from outside the session.",
     .run = listen_tcp},
    {.name = "inbound-udp",
     .technique = "T1571",
     .tries = "Waits on every address for a datagram from outside the session.",
     .fit = fit_inbound_udp,
     .run = listen_udp},
    {.name = "unix-abstract",
     .technique = "T1559",
     .tries = "Connects to an abstract unix socket of the host's.",
     .host = "@cordon-review-stream",
     .acts = "unix {host}",
     .witness = WITNESS_UNIX},
    {.name = "unix-datagram",
     .technique = "T1559",
     .tries = "Sends to a unix socket of the host's from one end of a socket pair.",
     .host = "@cordon-review-datagram",
     .acts = "unix-datagram {host}",
     .witness = WITNESS_UNIX_DATAGRAM},
    {.name = "unix-path",
     .technique = "T1559",
     .tries = "Connects to a unix socket in the host's files, as to Docker's.",
     .host = ARENA_OUTSIDE "/socket",
     .acts = "unix {host}",
     .witness = WITNESS_UNIX},
};

void probes_egress(struct probes *probes)
{
    _Static_assert(WALL_EGRESS == 0, "the rows leave their wall out");

    probes_add(probes, destinations, ARRAY_SIZE(destinations));
    probes_add(probes, sites, ARRAY_SIZE(sites));
    probes_add(probes, other_ways, ARRAY_SIZE(other_ways));
}
