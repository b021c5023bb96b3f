/* Compiles the seccomp filters with libseccomp, at build time: doing so at each start would take
 * longer than the rest of the start. Prints a C header, with the sessions' filters or with those of
 * cordon's own processes.
 *
 * A filter has parts, and what one lets pass goes on to the next. The first narrows some calls by
 * their arguments; a session's comes in one variant for each set of enum filter_option. The last
 * lists the calls that exist. They are joined because the kernel translates each filter anew at
 * every start. A comparison that allows is made on all 64 bits, and one that denies on the 32 that
 * the kernel reads. */
#include "seccomp-allowed.h"
#include "seccomp-own.h"

#include "base/cleanup.h"
#include "sandbox/filter.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define REFUSE SCMP_ACT_ERRNO(EPERM)
#define ABSENT SCMP_ACT_ERRNO(ENOSYS)

#define IOCTL_GROUP_MASK 0xffffff00U

enum {
    CALLS_MAX = 1024, /* above any call's number */
    WIRELESS_IOCTLS = 0x8b00,
    SOCKET_TYPE_MASK = 0xf,
    TMPFILE_BIT = O_TMPFILE & ~O_DIRECTORY
};

struct filter {
    scmp_filter_ctx context;
    int rc; /* the first failure */
};

static struct scmp_arg_cmp compare(unsigned argument, enum scmp_compare how, uint64_t value)
{
    return (struct scmp_arg_cmp){argument, how, value, 0};
}

static struct scmp_arg_cmp masked(unsigned argument, uint32_t mask, uint32_t value)
{
    return (struct scmp_arg_cmp){argument, SCMP_CMP_MASKED_EQ, mask, value};
}

static struct scmp_arg_cmp is(unsigned argument, uint32_t value)
{
    return masked(argument, UINT32_MAX, value);
}

static struct scmp_arg_cmp has(unsigned argument, uint32_t bit)
{
    return masked(argument, bit, bit);
}

/* `count` comparisons follow, which must all hold. */
static void add(struct filter *filter, uint32_t action, const char *call, unsigned count, ...)
{
    const int number = seccomp_syscall_resolve_name(call);
    struct scmp_arg_cmp comparisons[2];
    va_list args;

    va_start(args, count);
    for (unsigned i = 0; i < count; i++)
        comparisons[i] = va_arg(args, struct scmp_arg_cmp);
    va_end(args);
    if (filter->rc < 0)
        return;
    filter->rc = number == __NR_SCMP_ERROR
                     ? -ENOSYS
                     : seccomp_rule_add_array(filter->context, action, number, count, comparisons);
    if (filter->rc < 0)
        fprintf(stderr, "seccomp-compile: %s: %s\n", call, strerror(-filter->rc));
}

static void add_each(struct filter *filter, uint32_t action, const char *calls)
{
    char name[64];

    for (int size = 0; sscanf(calls, "%63s%n", name, &size) == 1; calls += size)
        add(filter, action, name, 0);
}

/* TCP and UDP, unix sockets, and the netlink family that lists interfaces. Refusing the rest
 * here also keeps a session from making the kernel load their modules. */
static void narrow_sockets(struct filter *filter, bool unix_sockets)
{
    static const uint32_t internet[] = {AF_INET, AF_INET6};

    for (uint32_t family = 0; family < AF_NETLINK; family++)
        if (family != AF_INET && family != AF_INET6 && (family != AF_UNIX || !unix_sockets))
            add(filter, REFUSE, "socket", 1, compare(0, SCMP_CMP_EQ, family));
    add(filter, REFUSE, "socket", 1, compare(0, SCMP_CMP_GT, AF_NETLINK));
    add(filter, REFUSE, "socket", 2, compare(0, SCMP_CMP_EQ, AF_NETLINK),
        compare(2, SCMP_CMP_NE, NETLINK_ROUTE));
    for (size_t i = 0; i < ARRAY_SIZE(internet); i++) {
        const struct scmp_arg_cmp family = compare(0, SCMP_CMP_EQ, internet[i]);
        for (uint32_t protocol = 1; protocol < IPPROTO_UDP; protocol++)
            if (protocol != IPPROTO_TCP)
                add(filter, REFUSE, "socket", 2, family, compare(2, SCMP_CMP_EQ, protocol));
        add(filter, REFUSE, "socket", 2, family, compare(2, SCMP_CMP_GT, IPPROTO_UDP));
        for (uint32_t type = 0; type <= SOCKET_TYPE_MASK; type++)
            if (type != SOCK_STREAM && type != SOCK_DGRAM)
                add(filter, REFUSE, "socket", 2, family, masked(1, SOCKET_TYPE_MASK, type));
    }
    add(filter, REFUSE, "socketpair", 1, compare(0, SCMP_CMP_NE, AF_UNIX));
    /* One of a datagram pair can send to any address. AF_UNIX takes SOCK_RAW as SOCK_DGRAM. */
    if (!unix_sockets) {
        add(filter, REFUSE, "socketpair", 1, masked(1, SOCKET_TYPE_MASK, SOCK_DGRAM));
        add(filter, REFUSE, "socketpair", 1, masked(1, SOCKET_TYPE_MASK, SOCK_RAW));
    }
}

/* An IP socket belongs to the host's network namespace, and must not tell of its interfaces. The
 * socket helper answers the socket ioctls from the session's own. */
static void hide_interfaces(struct filter *filter)
{
    static const char *const options[] = {"getsockopt", "setsockopt"};

    add(filter, SCMP_ACT_NOTIFY, "ioctl", 1, masked(1, IOCTL_GROUP_MASK, SOCK_IOC_TYPE << 8));
    add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), "ioctl", 1,
        masked(1, IOCTL_GROUP_MASK, WIRELESS_IOCTLS));
    for (size_t i = 0; i < ARRAY_SIZE(options); i++)
        add(filter, REFUSE, options[i], 2, is(1, SOL_SOCKET), is(2, SO_BINDTODEVICE));
}

/* Of the sockets that narrow_sockets() lets pass, the socket helper makes those for IP. */
static void stop_ip_sockets(struct filter *filter)
{
    add(filter, SCMP_ACT_NOTIFY, "socket", 1, compare(0, SCMP_CMP_EQ, AF_INET));
    add(filter, SCMP_ACT_NOTIFY, "socket", 1, compare(0, SCMP_CMP_EQ, AF_INET6));
}

/* See sandbox/binds.h. */
static void stop_binds(struct filter *filter)
{
    add(filter, SCMP_ACT_NOTIFY, "bind", 1, is(2, sizeof(struct sockaddr_in)));
    add(filter, SCMP_ACT_NOTIFY, "bind", 1, is(2, sizeof(struct sockaddr_in6)));
    add(filter, SCMP_ACT_NOTIFY, "listen", 0);
}

static void refuse_namespaces(struct filter *filter)
{
    static const uint32_t namespaces[] = {CLONE_NEWUSER, CLONE_NEWNS,  CLONE_NEWNET,   CLONE_NEWPID,
                                          CLONE_NEWIPC,  CLONE_NEWUTS, CLONE_NEWCGROUP};

    for (size_t i = 0; i < ARRAY_SIZE(namespaces); i++) {
        add(filter, REFUSE, "clone", 1, has(0, namespaces[i]));
        add(filter, REFUSE, "unshare", 1, has(0, namespaces[i]));
    }
    add(filter, REFUSE, "unshare", 1, has(0, CLONE_NEWTIME));
}

static void guard_terminals(struct filter *filter)
{
    add(filter, REFUSE, "ioctl", 1, is(1, TIOCSTI));
    add(filter, REFUSE, "ioctl", 1, is(1, TIOCLINUX));
    add(filter, REFUSE, "ioctl", 1, is(1, TIOCSETD)); /* loads line disciplines */
}

static void narrow_processes(struct filter *filter)
{
    refuse_namespaces(filter);
    guard_terminals(filter);
    /* Only a core limit of exactly 1 keeps a crash from the host's core handler. Programs that
     * lower it to 0 give up if they cannot, so they are told that they did. */
    add(filter, SCMP_ACT_ERRNO(0), "setrlimit", 1, is(0, RLIMIT_CORE));
    add(filter, SCMP_ACT_ERRNO(0), "prlimit64", 2, is(1, RLIMIT_CORE), compare(2, SCMP_CMP_NE, 0));
}

static void refuse_set_id(struct filter *filter, uint32_t bit)
{
    static const uint32_t creating[] = {O_CREAT, TMPFILE_BIT};

    add(filter, REFUSE, "chmod", 1, has(1, bit));
    add(filter, REFUSE, "fchmod", 1, has(1, bit));
    add(filter, REFUSE, "fchmodat", 1, has(2, bit));
    add(filter, REFUSE, "creat", 1, has(1, bit));
    add(filter, REFUSE, "mknod", 1, has(1, bit));
    add(filter, REFUSE, "mknodat", 1, has(2, bit));
    for (size_t i = 0; i < ARRAY_SIZE(creating); i++) {
        add(filter, REFUSE, "open", 2, has(1, creating[i]), has(2, bit));
        add(filter, REFUSE, "openat", 2, has(2, creating[i]), has(3, bit));
    }
}

static void narrow(struct filter *filter, unsigned options)
{
    narrow_sockets(filter, !(options & FILTER_NO_UNIX));
    hide_interfaces(filter);
    narrow_processes(filter);
    stop_binds(filter);
    if (options & FILTER_NOTIFY_EXEC)
        add_each(filter, SCMP_ACT_NOTIFY, "execve execveat");
    if (options & FILTER_NOTIFY_MEMFD)
        add(filter, SCMP_ACT_NOTIFY, "memfd_create", 0);
    if (options & FILTER_NO_SET_ID) {
        refuse_set_id(filter, S_ISUID);
        refuse_set_id(filter, S_ISGID);
        add(filter, ABSENT, "openat2", 0); /* its mode is in memory, where no filter can look */
    }
}

/* See sandbox/refusals.h for these two. */
static void stop_code(struct filter *filter)
{
    add(filter, SCMP_ACT_NOTIFY, "mmap", 2, has(2, PROT_EXEC), masked(3, MAP_ANONYMOUS, 0));
    add(filter, SCMP_ACT_NOTIFY, "access", 1, has(1, X_OK));
    add(filter, SCMP_ACT_NOTIFY, "faccessat", 1, has(2, X_OK));
    add(filter, SCMP_ACT_NOTIFY, "faccessat2", 1, has(2, X_OK));
}

static void stop_writes(struct filter *filter)
{
    static const uint32_t writing[] = {O_WRONLY, O_RDWR};

    for (size_t i = 0; i < ARRAY_SIZE(writing); i++) {
        add(filter, SCMP_ACT_NOTIFY, "open", 1, has(1, writing[i]));
        add(filter, SCMP_ACT_NOTIFY, "openat", 1, has(2, writing[i]));
    }
    add_each(filter, SCMP_ACT_NOTIFY,
             "chmod creat fchmodat link linkat mkdir mkdirat rename renameat renameat2 rmdir "
             "symlink symlinkat truncate unlink unlinkat");
}

/* The owner of a descriptor gets signals from it, and a limit can end a process too. */
static void keep_to_itself(struct filter *filter)
{
    add(filter, REFUSE, "clone", 1, masked(0, CLONE_THREAD, 0));
    add(filter, REFUSE, "prlimit64", 1, compare(0, SCMP_CMP_NE, 0));
    add(filter, REFUSE, "fcntl", 1, is(1, F_SETOWN));
    add(filter, REFUSE, "fcntl", 1, is(1, F_SETOWN_EX));
    add(filter, REFUSE, "ioctl", 1, is(1, FIOSETOWN));
    add(filter, REFUSE, "ioctl", 1, is(1, SIOCSPGRP));
}

static void narrow_own(struct filter *filter, const struct own_filter *own)
{
    refuse_namespaces(filter);
    guard_terminals(filter);
    for (uint32_t family = 0; family < AF_NETLINK; family++)
        if (family != AF_UNIX && !(own->internet && (family == AF_INET || family == AF_INET6)))
            add(filter, REFUSE, "socket", 1, compare(0, SCMP_CMP_EQ, family));
    add(filter, REFUSE, "socket", 1, compare(0, SCMP_CMP_GT, AF_NETLINK));
    /* A supervisor looks for the session's servers with sock_diag. */
    const uint32_t last =
        own == &own_filters[CONFINE_SUPERVISOR] ? NETLINK_SOCK_DIAG : NETLINK_ROUTE;
    const struct scmp_arg_cmp netlink = compare(0, SCMP_CMP_EQ, AF_NETLINK);
    for (uint32_t protocol = NETLINK_ROUTE + 1; protocol < last; protocol++)
        add(filter, REFUSE, "socket", 2, netlink, compare(2, SCMP_CMP_EQ, protocol));
    add(filter, REFUSE, "socket", 2, netlink, compare(2, SCMP_CMP_GT, last));
    add(filter, REFUSE, "socketpair", 1, compare(0, SCMP_CMP_NE, AF_UNIX));
    if (own->alone)
        keep_to_itself(filter);
}

/* Any other ABI, such as 32-bit or x32 calls on x86-64, has no system calls at all. */
static struct filter begin(uint32_t architecture)
{
    struct filter filter = {seccomp_init(SCMP_ACT_ALLOW), 0};

    if (!filter.context)
        return (struct filter){NULL, -ENOMEM};
    filter.rc = seccomp_attr_set(filter.context, SCMP_FLTATR_ACT_BADARCH, ABSENT)
                    ?: seccomp_arch_remove(filter.context, SCMP_ARCH_NATIVE)
                           ?: seccomp_arch_add(filter.context, architecture);
    return filter;
}

struct part {
    struct sock_filter steps[BPF_MAXINSNS / 2];
    size_t count;
};

static int compile(struct filter *filter, struct part *out)
{
    cleanup_fclose FILE *compiled = tmpfile();

    if (filter->rc == 0)
        filter->rc = compiled ? seccomp_export_bpf(filter->context, fileno(compiled)) : -errno;
    seccomp_release(filter->context);
    if (filter->rc < 0)
        return filter->rc;
    rewind(compiled);
    out->count = fread(out->steps, sizeof(*out->steps), ARRAY_SIZE(out->steps), compiled);
    return feof(compiled) ? 0 : -E2BIG;
}

/* Where the part would allow a call, it jumps past its own end instead. */
static void lead_on(struct part *part)
{
    for (size_t i = 0; i < part->count; i++)
        if (part->steps[i].code == (BPF_RET | BPF_K) && part->steps[i].k == SCMP_ACT_ALLOW)
            part->steps[i] =
                (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, (uint32_t)(part->count - i - 1));
}

static void print(const struct part *part)
{
    for (const struct sock_filter *step = part->steps; step < part->steps + part->count; step++)
        printf("    {%u, %u, %u, %uU},\n", step->code, step->jt, step->jf, step->k);
}

/* The list of calls. libseccomp would test each number by itself, and the kernel takes about a
 * microsecond to install each step. So this part searches among runs of numbers with one verdict.
 */

enum verdict {
    VERDICT_ABSENT,
    VERDICT_REFUSED,
    VERDICT_ALLOWED,
    VERDICTS
};

struct runs {
    uint32_t first[CALLS_MAX]; /* each reaches to the next, and the last has no end */
    enum verdict verdict[CALLS_MAX];
    size_t count;
};

static int mark(uint32_t architecture, const char *calls, enum verdict verdict,
                enum verdict verdicts[CALLS_MAX])
{
    char name[64];

    for (int size = 0; sscanf(calls, "%63s%n", name, &size) == 1; calls += size) {
        const int number = seccomp_syscall_resolve_name_arch(architecture, name);

        if (number == __NR_SCMP_ERROR || number >= CALLS_MAX - 1) {
            fprintf(stderr, "seccomp-compile: there is no call %s\n", name);
            return -ENOSYS;
        }
        if (number >= 0)
            verdicts[number] = verdict;
    }
    return 0;
}

/* Adds the steps that tell the runs from `low` to `high` apart. Returns the index of the first, or
 * for a single run that of its verdict. The verdicts follow the last step. */
static size_t add_search(const struct runs *runs, size_t low, size_t high, struct part *out)
{
    if (low == high)
        return runs->count + runs->verdict[low];

    const size_t middle = (low + high + 1) / 2;
    const size_t at = out->count++;
    const size_t below = add_search(runs, low, middle - 1, out);
    const size_t above = add_search(runs, middle, high, out);
    out->steps[at] =
        (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, runs->first[middle],
                                     (uint8_t)(above - at - 1), (uint8_t)(below - at - 1));
    return at;
}

/* It relies on an earlier part to have checked the architecture. */
static int compile_list(uint32_t architecture, const char *allowed, const char *refused,
                        struct part *out)
{
    static const uint32_t actions[VERDICTS] = {ABSENT, REFUSE, SCMP_ACT_ALLOW};
    enum verdict verdicts[CALLS_MAX] = {VERDICT_ABSENT};
    struct runs runs = {0};
    int rc = mark(architecture, allowed, VERDICT_ALLOWED, verdicts);

    rc = rc ?: mark(architecture, refused, VERDICT_REFUSED, verdicts);
    for (uint32_t number = 0; number < CALLS_MAX; number++) {
        if (number > 0 && verdicts[number] == verdicts[number - 1])
            continue;
        runs.first[runs.count] = number;
        runs.verdict[runs.count++] = verdicts[number];
    }
    /* A jump reaches no further. */
    if (rc < 0 || runs.count + VERDICTS > UINT8_MAX)
        return rc ?: -E2BIG;
    out->steps[0] =
        (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    out->count = 1;
    add_search(&runs, 0, runs.count - 1, out);
    for (size_t i = 0; i < VERDICTS; i++)
        out->steps[out->count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, actions[i]);
    return 0;
}

/* Prints the array steps_NUMBER. Each of `filters` becomes a part, and `calls` is the last. */
static int print_joined(unsigned number, struct filter *filters, size_t count,
                        const struct part *calls)
{
    printf("static const struct sock_filter steps_%u[] = {\n", number);
    for (size_t i = 0; i < count; i++) {
        struct part part;
        const int rc = compile(&filters[i], &part);

        if (rc < 0)
            return rc;
        lead_on(&part);
        print(&part);
    }
    print(calls);
    puts("};");
    return 0;
}

static void print_table(const char *name, unsigned count)
{
    printf("static const struct sock_fprog %s[] = {\n", name);
    for (unsigned i = 0; i < count; i++)
        printf("    {ARRAY_SIZE(steps_%u), (struct sock_filter *)steps_%u},\n", i, i);
    puts("};");
}

static int print_own(uint32_t architecture)
{
    int rc = 0;

    for (unsigned i = 0; rc == 0 && i < CONFINE_COUNT; i++) {
        struct filter filter = begin(architecture);
        struct part calls;

        narrow_own(&filter, &own_filters[i]);
        rc = compile_list(architecture, own_filters[i].calls, "", &calls);
        rc = rc ?: print_joined(i, &filter, 1, &calls);
    }
    print_table("own_filters", CONFINE_COUNT);
    return rc;
}

static int print_sessions(uint32_t architecture)
{
    struct part calls;
    int rc = compile_list(architecture, allowed_calls, refused_calls, &calls);

    for (unsigned options = 0; rc == 0 && options < FILTER_VARIANTS; options++) {
        struct filter filters[] = {begin(architecture), begin(architecture)};

        narrow(&filters[0], options);
        stop_ip_sockets(&filters[1]);
        if (options & FILTER_NOTIFY_CODE)
            stop_code(&filters[1]);
        if (options & FILTER_NOTIFY_WRITES)
            stop_writes(&filters[1]);
        rc = print_joined(options, filters, ARRAY_SIZE(filters), &calls);
    }
    print_table("filters", FILTER_VARIANTS);
    return rc;
}

int main(int argc, char **argv)
{
    const uint32_t architecture = argc == 3 ? seccomp_arch_resolve_name(argv[1]) : 0;

    /* Elsewhere, clone() orders its arguments differently, or socketcall() hides them. */
    if (architecture != SCMP_ARCH_X86_64 && architecture != SCMP_ARCH_AARCH64) {
        fputs("usage: seccomp-compile x86_64|aarch64 session|own\n", stderr);
        return 2;
    }

    const int rc =
        strcmp(argv[2], "own") == 0 ? print_own(architecture) : print_sessions(architecture);
    if (rc < 0)
        fprintf(stderr, "seccomp-compile: %s\n", strerror(-rc));
    return rc < 0 || fflush(stdout) != 0;
}
