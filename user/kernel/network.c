#include "kernel/network.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/bpfcall.h"
#include "kernel/hooks.h"
#include "kernel/trie.h"
#include "policy/policy.h"

#include <arpa/inet.h>
#include <cordon/rules.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>

void network_init(struct network *network, const struct kernel *kernel,
                  const struct cgroup_group *group)
{
    /* Four addresses of 127.128.0.0/9. Should two live sessions ever get the same ones, their
     * ports could clash, but neither could reach the other. */
    const uint32_t session = cgroup_group_session(group);
    const uint32_t first = 0x7f800000U | (session & 0x1fffff) << 2;

    *network = (struct network){
        .kernel = kernel,
        .group = group,
        .settings = {.session = session,
                     .resolver = htonl(first),
                     .own_v4 = htonl(first + 1),
                     .own_v6 = htonl(first + 2),
                     .broker = htonl(first + 3)},
    };
}

static struct rule_key key_for(const struct network *network, enum rule_table table,
                               const struct address *subject)
{
    struct rule_key key = {
        .prefix = PREFIX_PORT, .session = network->settings.session, .table = table};

    if (subject)
        memcpy(&key.subject, subject, sizeof(key.subject));
    return key;
}

/* What is done to each entry of a rule. */
typedef int entry_action(int trie, const struct rule_key *key, uint32_t rule);

static int put_entry(int trie, const struct rule_key *key, uint32_t rule)
{
    return bpfcall_update(trie, key, &(struct rule_value){rule, key->prefix}, BPF_ANY);
}

/* Leaves the entry if another rule has replaced it. */
static int drop_entry(int trie, const struct rule_key *key, uint32_t rule)
{
    struct rule_value value;
    const int rc = bpfcall_lookup(trie, key, &value);

    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    return value.number == rule && value.prefix == key->prefix ? bpfcall_delete(trie, key) : 0;
}

/* A range of ports is the few aligned blocks that make it up. */
static int each_block(const struct network *network, struct rule_key key, uint32_t low,
                      uint32_t high, uint32_t rule, entry_action *act)
{
    while (low <= high) {
        unsigned bits = low ? (unsigned)__builtin_ctz(low) : 16;
        while (low + (1U << bits) - 1 > high)
            bits--;
        key.port = htons((uint16_t)low);
        key.prefix = PREFIX_PORT - bits;

        const int rc = act(network->kernel->maps[MAP_RULES], &key, rule);
        if (rc < 0)
            return rc;
        low += 1U << bits;
    }
    return 0;
}

static int put_ports(const struct network *network, struct rule_key key, uint32_t low,
                     uint32_t high, uint32_t rule)
{
    return each_block(network, key, low, high, rule, put_entry);
}

/* Stores the rule's ports under the number of the network or pattern `key`. A known key keeps its
 * number, and a new one gets `number`. */
static int put_hosts(const struct network *network, enum kernel_map map, const void *key,
                     uint32_t number, const struct net_rule *rule, uint32_t index,
                     entry_action *act)
{
    const struct destination *destination = &rule->destination;
    const uint32_t prefix = *(const uint32_t *)key;
    const int trie = network->kernel->maps[map];
    struct rule_value hosts = {0};
    int rc = bpfcall_lookup(trie, key, &hosts);

    if (rc == -ENOENT || (rc == 0 && hosts.prefix != prefix)) {
        hosts = (struct rule_value){number, prefix};
        rc = bpfcall_update(trie, key, &hosts, BPF_ANY);
    }

    struct rule_key ports = key_for(network, TABLE_PORTS, NULL);
    ports.subject.words[0] = hosts.number;
    ports.effect = rule->deny ? EFFECT_DENY : EFFECT_ALLOW;
    ports.protocol = IPPROTO_TCP;
    if (rc == 0 && (destination->protocols & PROTOCOL_TCP))
        rc = each_block(network, ports, destination->port_low, destination->port_high, index, act);
    ports.protocol = IPPROTO_UDP;
    if (rc == 0 && (destination->protocols & PROTOCOL_UDP))
        rc = each_block(network, ports, destination->port_low, destination->port_high, index, act);
    return rc;
}

static int put_network(const struct network *network, const struct address *address,
                       unsigned prefix, const struct net_rule *rule, uint32_t index,
                       entry_action *act)
{
    const bool v4 = address_is_v4(address);
    struct rule_key key = key_for(network, v4 ? TABLE_NETWORK_V4 : TABLE_NETWORK_V6, address);

    key.prefix = PREFIX_TABLE + prefix;
    return put_hosts(network, MAP_RULES, &key, 2 * index + v4, rule, index, act);
}

static int put_name(const struct network *network, uint32_t number, const struct net_rule *rule,
                    uint32_t index, entry_action *act)
{
    const char *name = rule->destination.name;
    struct name_key key = {.session = network->settings.session};
    size_t size = 0;

    for (size_t left = strlen(name); left > 0 && size < NAME_KEY_SIZE;)
        key.reversed[size++] = (uint8_t)name[--left];
    if (size < NAME_KEY_SIZE)
        key.reversed[size++] = rule->destination.kind == DESTINATION_WILDCARD ? '.' : '\0';
    key.prefix = PREFIX_SESSION + 8 * (uint32_t)size;
    return put_hosts(network, MAP_NAMES, &key, number, rule, index, act);
}

static int put_rule(const struct network *network, const struct net_rule *rule, uint32_t index,
                    entry_action *act)
{
    static const struct address v4 = {{[10] = 0xff, 0xff, 127, 0, 0, 1}};
    static const struct address v6 = {{[15] = 1}};
    const struct destination *destination = &rule->destination;

    switch (destination->kind) {
    case DESTINATION_NAME:
    case DESTINATION_WILDCARD:
        return put_name(network, 2 * index, rule, index, act);
    case DESTINATION_NETWORK:
        return put_network(network, &destination->network, destination->prefix, rule, index, act);
    case DESTINATION_LOCALHOST:
        return put_network(network, &v4, 128, rule, index, act)
                   ?: put_network(network, &v6, 128, rule, index, act);
    case DESTINATION_UNIX:
        break;
    }
    return 0;
}

/* The name is denied as a TLS server name, or the address of another declared name that shares its
 * servers would be a way round the broker. */
static int put_brokered(const struct network *network, struct net_rule direct, uint32_t index)
{
    const uint16_t port = direct.destination.port_low;
    struct rule_key key = key_for(network, TABLE_BROKER, NULL);

    key.protocol = IPPROTO_TCP;
    direct.destination.kind = DESTINATION_NAME;
    direct.destination.protocols = PROTOCOL_TCP;
    direct.destination.port_high = port;
    direct.deny = true;
    if (index == UINT32_MAX)
        return -EINVAL;
    /* The name has a rule of its own, and so a number, which it keeps. */
    return put_ports(network, key, port, port, 0)
               ?: put_name(network, UINT32_MAX, &direct, index, put_entry);
}

static int put_direct(const struct network *network, const struct rule_change *change)
{
    struct rule_key key = key_for(network, TABLE_DIRECT, &change->network);

    key.prefix = PREFIX_TABLE + change->prefix;
    return put_entry(network->kernel->maps[MAP_RULES], &key, 0);
}

static int put_deadline(const struct network *network, uint32_t index, uint32_t deadline)
{
    struct rule_key key = key_for(network, TABLE_DEADLINES, NULL);

    key.subject.words[0] = index;
    return deadline ? put_ports(network, key, 0, 0, deadline) : 0;
}

int network_change(const struct network *network, const struct rule_change *change,
                   const char *name)
{
    const struct net_rule rule = {.destination = {.kind = change->kind,
                                                  .protocols = change->protocols,
                                                  .name = (char *)name,
                                                  .network = change->network,
                                                  .prefix = change->prefix,
                                                  .port_low = change->port_low,
                                                  .port_high = change->port_high},
                                  .deny = change->deny != 0};
    struct rule_key listen = key_for(network, TABLE_LISTEN, NULL);

    listen.protocol = IPPROTO_TCP;
    if (change->prefix > 8 * sizeof(struct address))
        return -EINVAL;
    switch (change->action) {
    case RULE_PUT:
        return put_deadline(network, change->index, change->deadline)
                   ?: put_rule(network, &rule, change->index, put_entry);
    case RULE_DROP:
        return put_rule(network, &rule, change->index, drop_entry);
    case RULE_LISTEN:
        return put_ports(network, listen, change->port_low, change->port_low, change->index);
    case RULE_BROKER:
        return put_brokered(network, rule, change->index);
    case RULE_DIRECT:
        return put_direct(network, change);
    default:
        return -EINVAL;
    }
}

static int publish(const struct network *network, struct error *err)
{
    const int rc = bpfcall_update(network->kernel->maps[MAP_NETWORKS], &network->group->id,
                                  &network->settings, BPF_EXIST);

    return rc < 0 ? error_code(err, rc, "cannot publish the session's network") : 0;
}

int network_raise(struct network *network, struct error *err)
{
    struct session_network *settings = &network->settings;
    cleanup_close int lock = -1;

    if (settings->flags & NETWORK_TARGET) {
        settings->wall = (uint32_t)(clock_boot() / NS_PER_MS) | 1;
        lock = hooks_claim(network->group, err);
        if (lock < 0)
            return lock;
    }

    int rc = hooks_attach_first(network->group, err);
    rc = rc ?: publish(network, err);
    return rc ?: hooks_attach_rest(network->group, settings->flags, err);
}

int network_resume(struct network *network, struct error *err)
{
    struct session_network *settings = &network->settings;
    struct session_network before;
    const int rc =
        bpfcall_lookup(network->kernel->maps[MAP_NETWORKS], &network->group->id, &before);

    if (rc < 0)
        return error_code(err, rc, "cannot read the session's network");
    settings->flags = (before.flags & ~(uint32_t)NETWORK_PROXY) | (settings->flags & NETWORK_PROXY);
    settings->name_server = before.name_server;
    settings->wall = before.wall;
    settings->generation = before.generation;
    return publish(network, err);
}

/* A socket belongs to the cgroup in which it was made, whoever holds it later. */
int network_make_own_socket(const struct network *network)
{
    cleanup_close int fd = open("/", O_PATH | O_CLOEXEC); /* the number that it will have */
    cleanup_close int child = -1;
    siginfo_t end = {0};
    const pid_t pid = fd < 0 ? -errno : cgroup_group_fork(network->group, CLONE_FILES, &child);

    if (pid == 0) {
        const int made = site_socket(network->site, AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
        if (made < 0)
            _exit(-made);
        _exit(dup3(made, fd, O_CLOEXEC) < 0 || close(made) < 0 ? errno : 0);
    }
    if (pid < 0 || TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)pid, &end, WEXITED | __WALL)) < 0)
        return pid < 0 ? pid : -errno;
    if (end.si_code != CLD_EXITED || end.si_status != 0)
        return end.si_code == CLD_EXITED ? -end.si_status : -ECHILD;
    return take_fd(&fd);
}

/* Not on a port of network.listen, where the host would be let in. */
static int listen_inside(const struct network *network, const uint16_t *ports, size_t count,
                         __be16 *port)
{
    for (size_t tries = 0; tries <= count; tries++) {
        struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        socklen_t size = sizeof(name);
        cleanup_close int fd = network_make_own_socket(network);
        bool published = false;

        if (fd < 0 || bind(fd, (struct sockaddr *)&name, size) < 0 ||
            getsockname(fd, (struct sockaddr *)&name, &size) < 0)
            return fd < 0 ? fd : -errno;
        for (size_t i = 0; i < count; i++)
            published |= ports[i] == ntohs(name.sin_port);
        *port = name.sin_port;
        if (!published)
            return listen(fd, SOMAXCONN) < 0 ? -errno : take_fd(&fd);
    }
    return -EADDRINUSE;
}

int network_open_broker(struct network *network, const uint16_t *published, size_t count,
                        struct error *err)
{
    cleanup_close int fd = listen_inside(network, published, count, &network->settings.broker_port);

    if (fd < 0)
        return error_code(err, fd, "cannot make the broker's socket");
    return publish(network, err) ?: take_fd(&fd);
}

int network_open_relay(struct network *network, const uint16_t *published, size_t count,
                       struct error *err)
{
    cleanup_close int fd = listen_inside(network, published, count, &network->settings.relay_port);

    if (fd < 0)
        return error_code(err, fd, "cannot make the socket of cordon-proxy");
    return hooks_attach_relay(network->group, err) ?: publish(network, err) ?: take_fd(&fd);
}

int network_guard_resolver(int listener, int type)
{
    cleanup_close int filter =
        kernel_open_program(type == SOCK_STREAM ? "resolver_tcp" : "resolver_udp");

    if (filter < 0)
        return filter;
    return setsockopt(listener, SOL_SOCKET, SO_ATTACH_BPF, &filter, sizeof(filter)) < 0 ? -errno
                                                                                        : 0;
}

int network_rejudge(struct network *network, struct error *err)
{
    network->settings.generation++;
    return publish(network, err);
}

int network_open_address(const struct network *network, const struct resolved_address *resolved,
                         struct error *err)
{
    struct rule_key key = key_for(network, TABLE_RESOLVED, &resolved->address);
    int rc = put_ports(network, key, 0, 0, resolved->rule); /* marks it as answered */

    key.protocol = (uint8_t)resolved->protocol;
    key.effect = resolved->tls ? EFFECT_ALLOW_TLS : EFFECT_ALLOW;
    rc = rc ?: put_ports(network, key, resolved->port_low, resolved->port_high, resolved->rule);
    return rc < 0 ? error_code(err, rc, "cannot open a resolved address") : 0;
}

int network_close_address(const struct network *network, const struct address *address,
                          struct error *err)
{
    const struct rule_key key = key_for(network, TABLE_RESOLVED, address);
    const int rc = trie_remove(network->kernel->maps[MAP_RULES], sizeof(key), &key,
                               offsetof(struct rule_key, protocol));

    return rc < 0 ? error_code(err, rc, "cannot close a resolved address") : 0;
}

int network_forget(const struct kernel *kernel, uint32_t session, struct error *err)
{
    const uint32_t start[] = {0, session};
    const int rc =
        trie_remove(kernel->maps[MAP_RULES], sizeof(struct rule_key), start, sizeof(start))
            ?: trie_remove(kernel->maps[MAP_NAMES], sizeof(struct name_key), start, sizeof(start));

    return rc < 0 ? error_code(err, rc, "cannot remove the session's network rules") : 0;
}
