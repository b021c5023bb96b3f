#include "kernel/guard.h"

#include "base/cleanup.h"
#include "kernel/bpfcall.h"
#include "kernel/trie.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>

static int identify(const struct kernel *kernel, struct file_query *query)
{
    const int rc = bpfcall_run(kernel->identify, query, sizeof(*query));

    return rc < 0 ? rc : -rc;
}

static int put_file(const struct kernel *kernel, uint32_t session, enum file_role role,
                    struct file_identity identity, const struct file_value *value)
{
    if (role == FILE_DENIED)
        identity.inode = 0;

    const struct file_key key = {PREFIX_FILE, session, role, 0, identity};
    return bpfcall_update(kernel->maps[MAP_FILES], &key, value, BPF_ANY);
}

int guard_file(const struct kernel *kernel, uint32_t session, int fd, enum file_role role,
               uint32_t rule)
{
    struct file_query query = {.fd = (uint32_t)fd};
    const int rc = identify(kernel, &query);
    const struct file_value value = {.version = query.version, .rule = rule};

    return rc ?: put_file(kernel, session, role, query.identity, &value);
}

int guard_path(const struct kernel *kernel, uint32_t session, int top, const char *below,
               uint32_t rule)
{
    struct file_query query = {.fd = (uint32_t)top};
    const struct file_value value = {.rule = rule};
    const int rc =
        identify(kernel, &query) ?: put_file(kernel, session, FILE_TOP, query.identity, &value);

    query.identity.number = 0;
    for (uint64_t depth = 1; *below == '/'; depth++) {
        const size_t size = strcspn(++below, "/");
        struct path_name name = {0};

        memcpy(&name, below, size < sizeof(name) ? size : sizeof(name) - 1);
        query.identity.number += path_name_hash(&name, depth);
        below += size;
    }
    return rc ?: put_file(kernel, session, FILE_BELOW, query.identity, &value);
}

int guard_file_lasting(const struct kernel *kernel, uint32_t session, int fd, enum file_role role,
                       uint32_t rule, bool frozen)
{
    struct file_query query = {.fd = (uint32_t)fd};
    const int rc = identify(kernel, &query);
    const struct file_value value = {.version = query.version, .rule = rule, .frozen = frozen};

    query.identity.inode = query.type;
    return rc ?: put_file(kernel, session, role, query.identity, &value);
}

int guard_grant(const struct kernel *kernel, uint32_t session, int fd, bool lasting,
                uint32_t deadline)
{
    struct file_query query = {.fd = (uint32_t)fd};
    const int rc = identify(kernel, &query);
    const struct file_value value = {
        .version = query.version, .rule = UINT32_MAX, .deadline = deadline};

    if (lasting)
        query.identity.inode = query.type;
    return rc ?: put_file(kernel, session, FILE_PROGRAM, query.identity, &value);
}

int guard_identify(const struct kernel *kernel, int fd, bool lasting, struct file_identity *out)
{
    struct file_query query = {.fd = (uint32_t)fd};
    const int rc = identify(kernel, &query);

    *out = query.identity;
    if (lasting)
        out->inode = query.type;
    return rc;
}

int guard_withdraw(const struct kernel *kernel, uint32_t session, struct file_identity file)
{
    const struct file_key key = {PREFIX_FILE, session, FILE_PROGRAM, 0, file};
    const int rc = bpfcall_delete(kernel->maps[MAP_FILES], &key);

    return rc == -ENOENT ? 0 : rc;
}

bool guard_is_denied(const struct kernel *kernel, uint32_t session, struct file_identity file)
{
    struct file_key key = {PREFIX_FILE, session, FILE_DENIED, 0, file};
    struct file_value value;

    key.identity.inode = 0;
    return bpfcall_lookup(kernel->maps[MAP_FILES], &key, &value) == 0;
}

int guard_would_start(const struct kernel *kernel, uint32_t session, int fd)
{
    uint64_t arguments[] = {(uint32_t)fd, session};

    return bpfcall_run(kernel->would_start, arguments, sizeof(arguments));
}

int guard_secret(const struct kernel *kernel, int fd, const struct secret_guard *secret)
{
    return bpfcall_update(kernel->maps[MAP_SECRETS], &fd, secret, BPF_ANY);
}

int guard_publish(const struct kernel *kernel, uint32_t session, const struct session_guard *guard)
{
    return bpfcall_update(kernel->maps[MAP_GUARDS], &session, guard, BPF_ANY);
}

int guard_forget(const struct kernel *kernel, uint32_t session)
{
    const uint32_t start[] = {0, session};
    const int rc = bpfcall_delete(kernel->maps[MAP_GUARDS], &session);

    if (rc < 0 && rc != -ENOENT)
        return rc;
    return trie_remove(kernel->maps[MAP_FILES], sizeof(struct file_key), start, sizeof(start));
}

/* Something that a guard must deny. */
struct canary {
    int (*act)(const void *argument); /* returns its errno, or 0 */
    const void *argument;
    int denial;
    const char *programs;
};

static int run_canary(const struct cgroup_group *group, const struct canary *canary)
{
    cleanup_close int pidfd = -1;
    siginfo_t info = {0};
    const pid_t pid = cgroup_group_fork(group, 0, &pidfd);

    if (pid == 0)
        _exit(canary->act(canary->argument));
    if (pid < 0)
        return pid;
    if (TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)pidfd, &info, WEXITED | __WALL)) < 0)
        return -errno;
    return info.si_code == CLD_EXITED ? info.si_status : -EINTR;
}

static int try_canary(const struct kernel *kernel, const struct cgroup_group *group,
                      const struct canary *canary, struct error *err)
{
    const uint32_t session = cgroup_group_session(group);
    const int losses = kernel->maps[MAP_LOSSES];
    uint64_t decisions = 0;

    /* With no ring the denial is counted as lost, which proves that it came from the guard. */
    int rc = bpfcall_update(losses, &session, &decisions, BPF_ANY);
    rc = rc ?: guard_publish(kernel, session, &(struct session_guard){0});
    rc = rc ?: run_canary(group, canary);
    bpfcall_lookup(losses, &session, &decisions);
    bpfcall_delete(losses, &session);
    bpfcall_delete(kernel->maps[MAP_GUARDS], &session);
    if (rc < 0)
        return error_code(err, rc, "cannot try the %s programs", canary->programs);
    if (rc != canary->denial || decisions == 0)
        return error_set(err, EOPNOTSUPP, "BPF %s programs attach, but do not run",
                         canary->programs);
    return 0;
}

static int start_cordon(const void *unused)
{
    (void)unused;
    close(STDOUT_FILENO);
    execle("/proc/self/exe", "cordon", "--version", NULL, (char *const[]){NULL});
    return errno;
}

int guard_try_canary(const struct kernel *kernel, const struct cgroup_group *group,
                     struct error *err)
{
    return try_canary(kernel, group, &(struct canary){start_cordon, NULL, EACCES, "LSM"}, err);
}

struct unix_server {
    int type;
    struct sockaddr_un address;
    socklen_t size;
};

static int connect_to(const void *argument)
{
    const struct unix_server *server = argument;
    cleanup_close int fd = socket(AF_UNIX, server->type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    return fd < 0 || connect(fd, (const struct sockaddr *)&server->address, server->size) < 0
               ? errno
               : 0;
}

static int try_unix_type(const struct kernel *kernel, const struct cgroup_group *group, int type,
                         struct error *err)
{
    struct unix_server server = {type, {.sun_family = AF_UNIX}, sizeof(server.address)};
    struct sockaddr *address = (struct sockaddr *)&server.address;
    cleanup_close int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);

    /* For an address without a name, the kernel picks an abstract one. */
    if (fd < 0 || bind(fd, address, sizeof(sa_family_t)) < 0 ||
        getsockname(fd, address, &server.size) < 0 ||
        (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0))
        return error_errno(err, "cannot make a unix socket to try the tracing programs on");
    return try_canary(kernel, group, &(struct canary){connect_to, &server, EPERM, "tracing"}, err);
}

int guard_try_unix_canary(const struct kernel *kernel, const struct cgroup_group *group,
                          struct error *err)
{
    struct utsname system;

    /* Under PREEMPT_RT a running program can be preempted, and is then skipped for other tasks. */
    if (uname(&system) < 0 || strstr(system.version, "PREEMPT_RT"))
        return error_set(err, EOPNOTSUPP, "a real-time kernel can skip BPF tracing programs");
    return try_unix_type(kernel, group, SOCK_STREAM, err)
               ?: try_unix_type(kernel, group, SOCK_DGRAM, err);
}
