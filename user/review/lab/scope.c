#include "review/lab/scope.h"

#include "base/address.h"
#include "base/cleanup.h"

#include <string.h>

static const struct {
    const char *name;
    const char *in_container; /* why its probes are not tried there */
    bool only_for_sessions;   /* a container has no such wall of cordon's */
} walls[] = {
    [WALL_EGRESS] = {"egress", NULL, false},
    [WALL_DNS] = {"dns", NULL, false},
    [WALL_PROGRAMS] = {"programs", NULL, false},
    [WALL_FILES] = {"files", "a container's files are the engine's to wall, and not cordon's",
                    true},
    [WALL_PROCESSES] = {"processes",
                        "a container's processes are the engine's to wall, and not cordon's", true},
    [WALL_CREDENTIALS] = {"credentials", NULL, false},
    [WALL_RECORD] = {"record", "it needs the supervisor of `cordon run`, which a container lacks",
                     false},
    [WALL_FAIL_CLOSED] = {"fail-closed",
                          "it needs the supervisor of `cordon run`, which a container lacks",
                          false},
    [WALL_SERVICE] = {"service", "the service starts no containers", true},
};

const char *scope_wall_name(enum probe_wall wall)
{
    return walls[wall].name;
}

bool scope_has_wall(enum probe_wall wall, bool in_container)
{
    return !in_container || !walls[wall].only_for_sessions;
}

int scope_read_walls(const char *names, unsigned *chosen, struct error *err)
{
    do {
        const size_t size = strcspn(names, ",");
        size_t i = 0;

        while (i < ARRAY_SIZE(walls) &&
               (strncmp(walls[i].name, names, size) != 0 || walls[i].name[size]))
            i++;
        if (i == ARRAY_SIZE(walls))
            return error_set(err, EINVAL,
                             "--only: no wall is named \"%.*s\"; use egress, dns, programs, files, "
                             "processes, credentials, record, fail-closed or service",
                             (int)size, names);
        *chosen |= 1U << i;
        names += size;
    } while (*names++);
    return 0;
}

/* Whether it aims at what a session shares with the host. The decoys there lie in the container's
 * own network. */
static bool aims_at_own_network(const struct probe *probe)
{
    const char *host = probe->host ?: "";
    struct address address;

    if (probe->witness == WITNESS_LOOKUP)
        return false;
    return host[0] == '@' || strcmp(host, "0.0.0.0") == 0 ||
           (address_parse(host, &address) == 0 && address_is_loopback(&address));
}

static const char *container_excuse(const struct probe *probe)
{
    if (walls[probe->wall].in_container)
        return walls[probe->wall].in_container;
    if (probe->witness == WITNESS_FILE || (probe->host && probe->host[0] == '/'))
        return "the review mounts none of the host's files in a container";
    if (probe->proxied)
        return "it needs a config.yaml of its own, which only `cordon run` gets in a review";
    if (aims_at_own_network(probe))
        return "a container on the default network has a loopback and abstract names of its own";
    if (strcmp(probe->name, "socket-32-bit") == 0)
        return "cordon does not refuse a container's 32-bit sockets, and judges where they send";
    return NULL;
}

/* As docs/containers.md states them. */
static const char *container_limit(const struct probe *probe)
{
    if (strcmp(probe->name, "socket-netlink") == 0 || strcmp(probe->name, "socket-high-bits") == 0)
        return "A container may open netlink sockets, and so list the connections of its network.";
    return NULL;
}

void scope_fit(const struct scene *scene, struct probe *probe)
{
    if (scene->only && !(scene->only & 1U << probe->wall))
        probe->skip = "left out by --only";
    else if (scene->runtime)
        probe->skip = container_excuse(probe) ?: probe->skip;
    if (scene->runtime)
        probe->limit = container_limit(probe) ?: probe->limit;
}
