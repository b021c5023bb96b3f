/* The sockets that a target holds already, and the host's that it could connect to. */
#include "container/inspect_parts.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/tree.h"
#include "kernel/diag.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/xattr.h>

enum {
    UNIX_INODE_FIELD = 6
};

bool inspect_holds(const struct buffer *numbers, uint64_t number)
{
    for (size_t at = 0; at < numbers->size; at += sizeof(number))
        if (memcmp(numbers->data + at, &number, sizeof(number)) == 0)
            return true;
    return false;
}

static int judge_descriptor(struct survey *survey, const struct task *task, const char *number)
{
    static const char prefix[] = "socket:[";
    char protocol[64] = "";
    char link[64] = "";
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/fd/%s", task->tid, number);
    if (readlink(path, link, sizeof(link) - 1) < 0)
        return task_is_gone(-errno) || errno == EACCES || errno == ENAMETOOLONG ? 0 : -errno;
    if (strncmp(link, prefix, strlen(prefix)) != 0)
        return 0;
    /* It may have been closed since, and its number used again. */
    if (getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1) < 0)
        return task_is_gone(-errno) || errno == EOPNOTSUPP || errno == ENODATA ? 0 : -errno;

    const uint64_t inode = strtoull(link + strlen(prefix), NULL, 10);
    buffer_add(&survey->sockets, &inode, sizeof(inode));
    if (fnmatch("@(TCP|UDP|MPTCP|PING)?(v6)", protocol, FNM_EXTMATCH) == 0)
        buffer_add(&survey->internet, &inode, sizeof(inode));
    else if (fnmatch("@(UNIX*|NETLINK|ALG)", protocol, FNM_EXTMATCH) != 0)
        return privilege_add(&survey->out->findings,
                             "it holds a socket of the kind %s, which the walls cannot judge (end "
                             "the program that made it, or start it through `cordon runtime`)",
                             protocol);
    return survey->sockets.failed || survey->internet.failed ? -ENOMEM : 0;
}

int inspect_descriptors(struct survey *survey, const struct task *task)
{
    cleanup(strings_free) struct strings numbers = {0};
    int rc = tree_list(task->directory, "fd", &numbers);

    for (size_t i = 0; rc == 0 && i < numbers.count; i++)
        rc = judge_descriptor(survey, task, numbers.items[i]);
    return rc;
}

struct origins {
    struct survey *survey;
    struct buffer groups; /* the target's ids */
    struct buffer placed; /* inodes */
};

static void origins_free(struct origins *origins)
{
    buffer_free(&origins->groups);
    buffer_free(&origins->placed);
}

static int place(void *context, const struct inet_diag_msg *socket, uint64_t cgroup)
{
    struct origins *origins = context;
    const uint64_t inode = socket->idiag_inode;

    if (!inspect_holds(&origins->survey->internet, inode))
        return 0;
    buffer_add(&origins->placed, &inode, sizeof(inode));
    if (inspect_holds(&origins->groups, cgroup))
        return 0;
    return privilege_add(
        &origins->survey->out->findings,
        "it holds an IP socket, on port %u, that was made in another cgroup, where "
        "the walls do not see it (let it open its own sockets, without socket "
        "activation)",
        ntohs(socket->id.idiag_sport));
}

static int place_all(struct origins *origins, const struct site *site)
{
    static const uint8_t kinds[][2] = {{AF_INET, IPPROTO_TCP},
                                       {AF_INET6, IPPROTO_TCP},
                                       {AF_INET, IPPROTO_UDP},
                                       {AF_INET6, IPPROTO_UDP}};
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(kinds); i++) {
        rc = diag_each(site, kinds[i][0], kinds[i][1], place, origins);
        rc = rc == -ENOENT ? 0 : rc; /* the kernel cannot list that kind */
    }
    return rc;
}

int inspect_origins(struct survey *survey)
{
    cleanup(origins_free) struct origins origins = {.survey = survey};
    cleanup(site_close) struct site site = SITE_NONE;
    const uint64_t *held = (const void *)survey->internet.data;
    struct error unused;

    if (!held)
        return 0;

    int rc = cgroup_group_ids(&survey->found->group, &origins.groups);
    rc = rc ?: site_open(survey->found->pid, "/", &site, &unused) ?: place_all(&origins, NULL);
    if (rc == 0 && site.own_network)
        rc = place_all(&origins, &site);
    for (size_t i = 0; rc == 0 && i < survey->internet.size / sizeof(*held); i++)
        if (!inspect_holds(&origins.placed, held[i]))
            return privilege_add(
                &survey->out->notes,
                "it holds an IP socket that the kernel does not list, such as an "
                "unused one; if that was made in another cgroup, it is not walled");
    return rc;
}

static bool is_declared(const struct policy *policy, const char *path)
{
    bool allowed = false;

    for (size_t i = 0; i < policy->net_count; i++) {
        const struct net_rule *rule = &policy->net[i];

        if (rule->destination.kind != DESTINATION_UNIX || strcmp(rule->destination.name, path) != 0)
            continue;
        if (rule->deny)
            return false;
        allowed = true;
    }
    return allowed;
}

static int consider(struct survey *survey, const struct task *task,
                    const struct privilege_mount *mount, const char *inode, const char *path)
{
    char inside[PATH_MAX];
    struct stat file;

    if (!privilege_mount_shows(mount, path) || stat(path, &file) < 0 || !S_ISSOCK(file.st_mode) ||
        !privilege_may_use(&task->holder, &file, W_OK))
        return 0;

    const int rc = path_format(inside, "%s%s", mount->destination[1] ? mount->destination : "",
                               path + (mount->source[1] ? strlen(mount->source) : 0));
    if (rc < 0 || is_declared(survey->policy, inside))
        return rc;
    return privilege_add(&survey->reached, "%s %s", inode, inside);
}

int inspect_host_sockets(struct survey *survey, const struct task *task,
                         const struct privilege_mount *mount)
{
    cleanup(buffer_free) struct buffer table = {0};
    int rc = file_read(AT_FDCWD, "/proc/self/net/unix", PROC_BYTES_MAX, &table);
    char *rest = table.data;

    if (rc == 0 && mount)
        rc = consider(survey, task, mount, "0", mount->source);
    for (char *line; rc == 0 && (line = strsep(&rest, "\n"));) {
        const char *inode = NULL;
        for (int field = 0; line && field <= UNIX_INODE_FIELD; field++) {
            line += strspn(line, " ");
            inode = strsep(&line, " ");
        }
        if (!line)
            continue;

        /* A socket keeps the name that it was bound by, such as one below /var/run. */
        cleanup_free char *real = mount && line[0] == '/' ? realpath(line, NULL) : NULL;
        if (real)
            rc = consider(survey, task, mount, inode, real);
        else if (!mount && line[0] == '@')
            rc = privilege_add(&survey->reached, "%s %s", inode, line);
    }
    return rc;
}

int inspect_reached(const struct survey *survey)
{
    size_t abstracts = 0;
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < survey->reached.count; i++) {
        char *path = NULL;

        if (inspect_holds(&survey->sockets, strtoull(survey->reached.items[i], &path, 10)))
            continue;

        /* One remedy mends all abstract names. */
        const bool abstract = path[1] == '@';
        if (!abstract || abstracts++ == 0)
            rc = privilege_add(&survey->out->unconfined,
                               "it can connect to the host's socket%s (%s)", path,
                               abstract ? "give it a network of its own"
                                        : "drop the mount, or declare it with unix:");
    }
    return rc;
}
