#include "kernel/hooks.h"

#include "base/cleanup.h"
#include "base/lock.h"
#include "kernel/bpfcall.h"
#include "kernel/kernel.h"

#include <cordon/session.h>
#include <fcntl.h>
#include <string.h>

enum {
    PROGRAMS_MAX = 1024, /* the kernel allows 64 at each level */
    MAPS_MAX = 64,
};

/* Programs that redirect come before the packet filters, so a running target loses no lookup. */
static const struct hook {
    const char *program;
    enum bpf_attach_type type;
    uint32_t needless; /* with any of these flags */
} hooks[] = {
    {"recvmsg4", BPF_CGROUP_UDP4_RECVMSG, 0},
    {"recvmsg6", BPF_CGROUP_UDP6_RECVMSG, 0},
    {"getsockname4", BPF_CGROUP_INET4_GETSOCKNAME, NETWORK_AUDIT | NETWORK_TARGET},
    {"getsockname6", BPF_CGROUP_INET6_GETSOCKNAME, NETWORK_AUDIT | NETWORK_TARGET},
    {"getpeername4", BPF_CGROUP_INET4_GETPEERNAME, 0},
    {"getpeername6", BPF_CGROUP_INET6_GETPEERNAME, 0},
    {"bind4", BPF_CGROUP_INET4_BIND, NETWORK_AUDIT | NETWORK_OWN_STACK},
    {"bind6", BPF_CGROUP_INET6_BIND, NETWORK_AUDIT | NETWORK_OWN_STACK},
    {"socket_create", BPF_CGROUP_INET_SOCK_CREATE, 0},
    {"socket_option", BPF_CGROUP_SETSOCKOPT, NETWORK_AUDIT},
    {"connect4", BPF_CGROUP_INET4_CONNECT, 0},
    {"connect6", BPF_CGROUP_INET6_CONNECT, 0},
    {"sendmsg4", BPF_CGROUP_UDP4_SENDMSG, 0},
    {"sendmsg6", BPF_CGROUP_UDP6_SENDMSG, 0},
    {"ingress", BPF_CGROUP_INET_INGRESS, 0},
    {"egress", BPF_CGROUP_INET_EGRESS, 0},
    {"relay_option", BPF_CGROUP_GETSOCKOPT, 0}, /* last: only hooks_attach_relay() attaches it */
};

static int attach(const struct cgroup_group *group, const struct hook *hook, struct error *err)
{
    cleanup_close int program = kernel_open_program(hook->program);
    const int rc = program < 0 ? program : bpfcall_attach(program, group->fd, hook->type);

    return rc < 0 ? error_code(err, rc, "cannot attach the %s program to the cgroup", hook->program)
                  : 0;
}

int hooks_attach_first(const struct cgroup_group *group, struct error *err)
{
    return attach(group, &hooks[0], err);
}

int hooks_attach_rest(const struct cgroup_group *group, uint32_t flags, struct error *err)
{
    int rc = 0;

    for (size_t i = 1; rc == 0 && i < ARRAY_SIZE(hooks) - 1; i++)
        if (!(hooks[i].needless & flags))
            rc = attach(group, &hooks[i], err);
    return rc;
}

static bool holds_settings(uint32_t id)
{
    cleanup_close int map = bpfcall_open_map(id);
    struct bpf_map_info info = {0};

    return map >= 0 && bpfcall_describe(map, &info, sizeof(info)) == 0 &&
           info.type == BPF_MAP_TYPE_CGROUP_STORAGE && strcmp(info.name, "networks") == 0;
}

static bool is_cordons(int program, const struct hook *hook)
{
    uint32_t maps[MAPS_MAX];
    struct bpf_prog_info info = {.nr_map_ids = MAPS_MAX, .map_ids = (uintptr_t)maps};

    if (bpfcall_describe(program, &info, sizeof(info)) < 0 || strcmp(info.name, hook->program) != 0)
        return false;
    for (size_t i = 0; i < info.nr_map_ids && i < MAPS_MAX; i++)
        if (holds_settings(maps[i]))
            return true;
    return false;
}

/* Returns the descriptor of cordon's program at that hook, or -ENOENT. */
static int find(const struct cgroup_group *group, const struct hook *hook, uint32_t query)
{
    uint32_t ids[PROGRAMS_MAX] = {0};
    const int count = bpfcall_list_attached(group->fd, hook->type, query, ids, PROGRAMS_MAX);

    for (int i = 0; i < count; i++) {
        cleanup_close int program = bpfcall_open_program(ids[i]);
        if (program < 0 && program != -ENOENT)
            return program;
        if (program >= 0 && is_cordons(program, hook))
            return take_fd(&program);
    }
    return count < 0 ? count : -ENOENT;
}

int hooks_attach_relay(const struct cgroup_group *group, struct error *err)
{
    const struct hook *hook = &hooks[ARRAY_SIZE(hooks) - 1];
    cleanup_close int earlier = find(group, hook, 0);

    return earlier < 0 ? attach(group, hook, err) : 0;
}

int hooks_claim(const struct cgroup_group *group, struct error *err)
{
    cleanup_close int lock = openat(group->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    /* No waiting: the target can open its own cgroup, and hold the lock for ever. */
    if (lock < 0 || lock_try(lock) < 0)
        return errno == EWOULDBLOCK
                   ? error_set(err, EEXIST, "the cgroup %s is locked, or being walled", group->path)
                   : error_errno(err, "cannot lock the cgroup %s", group->path);

    cleanup_close int program = find(group, &hooks[0], BPF_F_QUERY_EFFECTIVE);
    if (program >= 0)
        return error_set(err, EEXIST, "the cgroup %s is walled already", group->path);
    if (program != -ENOENT)
        return error_code(err, program, "cannot list the programs on the cgroup %s", group->path);
    return take_fd(&lock);
}

int hooks_detach(const struct cgroup_group *group, struct error *err)
{
    for (size_t i = ARRAY_SIZE(hooks); i-- > 0;) {
        cleanup_close int program = find(group, &hooks[i], 0);
        const int rc = program < 0 ? program : bpfcall_detach(program, group->fd, hooks[i].type);

        if (rc < 0 && rc != -ENOENT)
            return error_code(err, rc, "cannot take the %s program off the cgroup %s",
                              hooks[i].program, group->path);
    }
    return 0;
}
