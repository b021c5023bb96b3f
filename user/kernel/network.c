#include "kernel/network.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/bpfcall.h"
#include "kernel/hooks.h"
#include "kernel/trie.h"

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

/* A network or a pattern that is known keeps its number. The ports that follow go under it. */
static int number_hosts(struct network *network, int trie, const void *key, struct rule_value fresh)
{
    struct rule_value known = {0};
    const int rc = bpfcall_lookup(trie, key, &known);

    network->hosts = rc == 0 && known.prefix == fresh.prefix ? known.number : fresh.number;
    if (rc == -ENOENT || (rc == 0 && known.prefix != fresh.prefix))
        return bpfcall_update(trie, key, &fresh, BPF_ANY);
    return rc;
}

/* Leaves the entry if another rule has replaced it. */
static int drop_entry(int trie, const struct rule_key *key, struct rule_value wanted)
{
    struct rule_value value;
    const int rc = bpfcall_lookup(trie, key, &value);

    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    return value.number == wanted.number && value.prefix == wanted.prefix
               ? bpfcall_delete(trie, key)
               : 0;
}

/* Every key begins with the session's number, and its prefix must cover that. */
int network_change(struct network *network, const struct rule_entry *entry, const char *reversed)
{
    const int rules = network->kernel->maps[MAP_RULES];
    const struct rule_value value = {entry->number, entry->key.prefix};
    struct name_key name = {.prefix = entry->key.prefix, .session = network->settings.session};
    struct rule_key key = entry->key;

    if (key.prefix <= PREFIX_SESSION)
        return -EINVAL;
    key.session = network->settings.session;
    if (key.table == TABLE_PORTS)
        key.subject.words[0] = network->hosts;
    switch (entry->action) {
    case ENTRY_PUT:
        return bpfcall_update(rules, &key, &value, BPF_ANY);
    case ENTRY_DROP:
        return drop_entry(rules, &key, value);
    case ENTRY_CLEAR:
        return trie_remove(rules, sizeof(key), &key, offsetof(struct rule_key, protocol));
    case ENTRY_NETWORK:
        return number_hosts(network, rules, &key, value);
    case ENTRY_NAME:
        memcpy(name.reversed, reversed, strnlen(reversed, sizeof(name.reversed)));
        return number_hosts(network, network->kernel->maps[MAP_NAMES], &name, value);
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

int network_forget(const struct kernel *kernel, uint32_t session, struct error *err)
{
    const uint32_t start[] = {0, session};
    const int rc =
        trie_remove(kernel->maps[MAP_RULES], sizeof(struct rule_key), start, sizeof(start))
            ?: trie_remove(kernel->maps[MAP_NAMES], sizeof(struct name_key), start, sizeof(start));

    return rc < 0 ? error_code(err, rc, "cannot remove the session's network rules") : 0;
}
