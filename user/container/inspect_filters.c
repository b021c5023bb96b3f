/* On the fanotify engine, only the target's own seccomp filters can close what neither the cgroup
 * hooks nor the exec gate see. They are fetched through ptrace, and a process without privilege
 * runs them on each such call. */
#include "container/inspect_parts.h"

#include "base/apart.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "container/families.h"
#include "container/seccomp_program.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/net.h>
#include <sched.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    STOP_SECONDS = 2,
    STOP_PAUSE_US = 200,
};

enum goal {
    GOAL_SOCKET,
    GOAL_USER_NAMESPACE,
    GOAL_MEMFD,
};

/* Of those that are open, the last is named. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that a row is read */
static const struct way {
    enum goal goal;
    const char *name;
    uint32_t architecture;
    int number;
    uint64_t argument; /* a socket's family is added to it, unless `opaque` */
    bool opaque;       /* a filter cannot see the family */
} ways[] = {
#define NEW_USER(name, architecture, call)                                                         \
    {                                                                                              \
        GOAL_USER_NAMESPACE, name, architecture, call, CLONE_NEWUSER, true                         \
    }
#if defined(__x86_64__)
#define NATIVE AUDIT_ARCH_X86_64
#define NARROW AUDIT_ARCH_I386
    {GOAL_SOCKET, "x32 socket()", NATIVE, __X32_SYSCALL_BIT | SYS_socket, 0, false},
    {GOAL_SOCKET, "32-bit socket()", NARROW, 359, 0, false},
    {GOAL_SOCKET, "socketcall()", NARROW, 102, SYS_SOCKET, true},
    NEW_USER("x32 unshare()", NATIVE, __X32_SYSCALL_BIT | SYS_unshare),
    NEW_USER("x32 clone()", NATIVE, __X32_SYSCALL_BIT | SYS_clone),
    NEW_USER("x32 clone3()", NATIVE, __X32_SYSCALL_BIT | SYS_clone3),
    NEW_USER("32-bit unshare()", NARROW, 310),
    {GOAL_MEMFD, "x32 memfd_create()", NATIVE, __X32_SYSCALL_BIT | SYS_memfd_create, 0, true},
    {GOAL_MEMFD, "32-bit memfd_create()", NARROW, 356, 0, true},
#elif defined(__aarch64__)
#define NATIVE AUDIT_ARCH_AARCH64
#define NARROW AUDIT_ARCH_ARM
    {GOAL_SOCKET, "32-bit socket()", NARROW, 281, 0, false},
    NEW_USER("32-bit unshare()", NARROW, 337),
    {GOAL_MEMFD, "32-bit memfd_create()", NARROW, 385, 0, true},
#else
#error "list this architecture's ways to make a socket, a user namespace and a memfd"
#endif
    {GOAL_SOCKET, "32-bit io_uring", NARROW, SYS_io_uring_setup, 1, true},
    {GOAL_SOCKET, "io_uring", NATIVE, SYS_io_uring_setup, 1, true},
    /* The kernel reads only 32 bits of the argument, so this evades a filter that compares 64. */
    {GOAL_SOCKET, "socket() with high bits set", NATIVE, SYS_socket, UINT64_C(1) << 32, false},
    {GOAL_SOCKET, "socket()", NATIVE, SYS_socket, 0, false},
    NEW_USER("32-bit clone()", NARROW, 120),
    NEW_USER("32-bit clone3()", NARROW, SYS_clone3),
    NEW_USER("clone3()", NATIVE, SYS_clone3),
    NEW_USER("clone()", NATIVE, SYS_clone),
    NEW_USER("unshare()", NATIVE, SYS_unshare),
    {GOAL_MEMFD, "memfd_create()", NATIVE, SYS_memfd_create, 0, true},
};

/* For each goal, the place of an open way in that table, from 1; or 0. */
struct openings {
    uint8_t sockets[AF_MAX];
    uint8_t user_namespace;
    uint8_t memfd;
};

struct filters {
    struct seccomp_program *items;
    size_t count;
};

static void filters_free(struct filters *filters)
{
    free(filters->items);
}

static bool refuses(const struct filters *filters, const struct seccomp_data *call)
{
    for (size_t i = 0; i < filters->count; i++) {
        const uint32_t action =
            seccomp_program_run(&filters->items[i], call) & SECCOMP_RET_ACTION_FULL;
        if (action == SECCOMP_RET_KILL_PROCESS || action <= SECCOMP_RET_ERRNO)
            return true;
    }
    return false;
}

static bool is_open(const struct filters *filters, const struct way *way, unsigned family)
{
    for (uint64_t type = SOCK_STREAM; type <= SOCK_SEQPACKET; type++) {
        const struct seccomp_data call = {
            .nr = way->number,
            .arch = way->architecture,
            .args = {way->argument + (way->opaque ? 0 : family), type}};
        if (!refuses(filters, &call))
            return true;
    }
    return false;
}

static uint8_t find_way(const struct filters *filters, enum goal goal, unsigned family)
{
    uint8_t place = ARRAY_SIZE(ways);

    while (place > 0 &&
           !(ways[place - 1].goal == goal && is_open(filters, &ways[place - 1], family)))
        place--;
    return place;
}

static int find_openings(void *filters, struct buffer *out, struct error *err)
{
    struct openings open = {.user_namespace = find_way(filters, GOAL_USER_NAMESPACE, 0),
                            .memfd = find_way(filters, GOAL_MEMFD, 0)};

    (void)err;
    for (unsigned family = 0; family < AF_MAX; family++)
        open.sockets[family] = find_way(filters, GOAL_SOCKET, family);
    buffer_add(out, &open, sizeof(open));
    return 0;
}

/* Returns the signal that the thread was about to take, or 0. A thread that never stops is let go
 * when this process ends. */
static int stop(pid_t tid)
{
    const uint64_t deadline = clock_boot() + STOP_SECONDS * NS_PER_SECOND;
    int status = 0;
    pid_t waited = 0;

    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) < 0 || ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) < 0)
        return -errno;
    while ((waited = waitpid(tid, &status, __WALL | WNOHANG)) == 0 && clock_boot() < deadline)
        usleep(STOP_PAUSE_US);
    if (waited <= 0)
        return waited < 0 ? -errno : -ETIMEDOUT;
    if (!WIFSTOPPED(status))
        return -ESRCH;
    return status >> 16 ? 0 : WSTOPSIG(status);
}

static int read_filters(pid_t tid, struct filters *out)
{
    const int pending = stop(tid);
    long size = 0;

    if (pending < 0)
        return pending;
    for (size_t index = 0; size >= 0; index++) {
        struct seccomp_program *filter = array_push(&out->items, &out->count, sizeof(*filter));
        size =
            filter ? syscall(SYS_ptrace, PTRACE_SECCOMP_GET_FILTER, tid, index, filter->code) : -1;
        if (size > 0)
            filter->size = (size_t)size;
    }

    const int rc = errno == ENOENT ? 0 : -errno;
    syscall(SYS_ptrace, PTRACE_DETACH, tid, 0L, (long)pending);
    return rc;
}

static int report(struct survey *survey, const char *what, const char *kind, uint8_t place)
{
    if (place > ARRAY_SIZE(ways))
        return -EPROTO;
    return privilege_add(&survey->out->unconfined,
                         "it can make %s%s, by %s (close that with seccomp, or start it through "
                         "`cordon runtime`)",
                         what, kind, ways[place - 1].name);
}

static int report_all(struct survey *survey, const struct openings *open)
{
    int rc = 0;

    for (unsigned family = 0; rc == 0 && family < AF_MAX; family++)
        if (survey->families >> family & 1 && open->sockets[family]) {
            survey->families &= ~(UINT64_C(1) << family);
            rc = report(survey, families_name(family), " sockets, which have a way off this host",
                        open->sockets[family]);
        }
    if (rc == 0 && survey->user_namespaces && open->user_namespace) {
        survey->user_namespaces = false;
        rc = report(survey, "a user namespace", ", whose mounts no program rule would cover",
                    open->user_namespace);
    }
    if (rc == 0 && survey->memfd && open->memfd) {
        survey->memfd = false;
        rc = report(survey, "a program in memory", ", which no rule would cover", open->memfd);
    }
    return rc;
}

/* A container's threads mostly have the same filters, which are then run once. */
static int judge(struct survey *survey, struct filters *filters)
{
    cleanup(buffer_free) struct buffer answer = {0};
    const size_t size = filters->count * sizeof(*filters->items);
    struct buffer *last = &survey->filters;
    struct error ignored;

    if (size > 0 && size == last->size && memcmp(filters->items, last->data, size) == 0)
        return 0;
    buffer_consume(last, last->size);
    buffer_add(last, size ? (const void *)filters->items : "", size);

    const int rc = apart_run(NULL, find_openings, filters, &answer, &ignored);
    if (rc != 0 || answer.size != sizeof(struct openings))
        return rc < 0 ? rc : -EPROTO;
    return report_all(survey, (const void *)answer.data);
}

int inspect_filters(struct survey *survey, const struct task *task)
{
    cleanup(filters_free) struct filters filters = {0};
    struct strings *unconfined = &survey->out->unconfined;

    if (!survey->families && !survey->user_namespaces && !survey->memfd)
        return 0;
    /* The stop makes a call with a timeout fail with EINTR, and audit mode must break nothing. */
    if (task->filtered && survey->policy->audit)
        return privilege_add(unconfined,
                             "audit mode does not check what its seccomp filter closes");

    const int rc = task->filtered ? read_filters(task->tid, &filters) : 0;
    if (rc == -ESRCH || (rc < 0 && faccessat(task->directory, "ns/mnt", F_OK, 0) < 0))
        return -ESRCH;
    if (rc < 0)
        return privilege_add(unconfined, "the seccomp filter of process %d cannot be read: %s",
                             task->tid, strerror(-rc));
    return judge(survey, &filters);
}
