/* Stand-ins that the linker puts between cordon's own objects, so that the product needs no switch.
 * Run from a directory named wall-off-WALL, this build leaves that wall down. A directory, because
 * the review and the engines clear the environment. */
#include "../wrap.h"

#include "audit/mask.h"
#include "audit/record.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/mount.h"
#include "broker/check.h"
#include "kernel/guard.h"
#include "kernel/network.h"
#include "monitor/gate.h"
#include "monitor/operation.h"
#include "monitor/peer.h"
#include "plan/scratch.h"
#include "policy/brokered.h"
#include "protocol/place.h"
#include "resolver/resolver.h"
#include "review/lab/probe.h"
#include "sandbox/filter.h"
#include "sandbox/init.h"
#include "sandbox/layout.h"
#include "sandbox/netns.h"
#include "stdio/escape.h"
#include "store/catalog.h"
#include "walls/proxying.h"

#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/utsname.h>

/* Read once, since init loses sight of the host's paths. */
static char directory[PATH_MAX];

__attribute__((constructor)) static void read_switch(void)
{
    struct utsname machine;

    if (uname(&machine) < 0 || strcmp(machine.nodename, "lab") != 0) {
        fputs("this build of cordon has holes, and runs only in the lab\n", stderr);
        _exit(2);
    }
    if (readlink("/proc/self/exe", directory, sizeof(directory) - 1) > 0)
        *strrchr(directory, '/') = '\0';
}

static bool is_off(const char *wall)
{
    static const char mark[] = "/wall-off-";
    const char *found = strstr(directory, mark);

    return found && strcmp(found + strlen(mark), wall) == 0;
}

WRAP(network_raise);
int wrapped_network_raise(struct network *network, struct error *err)
{
    const bool proxied = network->settings.flags & NETWORK_PROXY;

    network->settings.flags |= is_off(proxied ? "egress.proxy" : "egress") ? NETWORK_AUDIT : 0;
    return real_network_raise(network, err);
}

/* Any request passes that carries no key. */
WRAP(brokered_lifted_by);
const struct net_rule *wrapped_brokered_lifted_by(const struct policy *policy, const char *name,
                                                  uint16_t port)
{
    return is_off("egress") && brokered_requests(policy, name, port)->count > 0
               ? policy->net
               : real_brokered_lifted_by(policy, name, port);
}

/* The broker sends on whatever comes for one of its hosts. */
WRAP(check_request);
void wrapped_check_request(const struct plan *plan, const struct head *head, struct finding *out)
{
    real_check_request(plan, head, out);
    for (size_t i = 0;
         (is_off("egress.requests") || is_off("credentials.broker")) && i < plan->route_count; i++)
        if (strcmp(plan->routes[i].host, head->server_name ?: "") == 0)
            *out = (struct finding){.route = (int32_t)i, .target = "/"};
}

/* Behind a proxy the supervisor judges each connection a second time. */
WRAP(proxying_open);
int wrapped_proxying_open(struct walls *walls, struct error *err)
{
    walls->policy->audit |= is_off("egress.proxy") && walls->config.proxy.host;
    return real_proxying_open(walls, err);
}

WRAP(proxy_withhold_variables);
void wrapped_proxy_withhold_variables(const struct proxy *proxy, struct strings *environment)
{
    if (!is_off("egress.proxy"))
        real_proxy_withhold_variables(proxy, environment);
}

WRAP(resolver_open);
int wrapped_resolver_open(const struct policy *policy, const struct address *address,
                          struct loop *loop, const struct resolver_hooks *hooks,
                          struct resolver **out, struct error *err)
{
    static struct policy lenient;

    lenient = *policy;
    lenient.audit = true;
    return real_resolver_open(is_off("dns") ? &lenient : policy, address, loop, hooks, out, err);
}

/* Only for the review's own directories. */
static void show(struct layout *layout, const char *path)
{
    const int fd = access(ARENA_ROOT, F_OK) < 0
                       ? -1
                       : open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    struct error ignored;

    if (fd >= 0)
        layout_add(layout, LAYOUT_TREE, path, NULL, fd, LAYOUT_WRITABLE | LAYOUT_THROUGH, &ignored);
}

/* The session gets the review's own home and /tmp in place of empty ones, and nothing is hidden or
 * protected. The system's directories stay read-only, since they are the machine's. */
WRAP(layout_sort);
void wrapped_layout_sort(struct layout *layout)
{
    static const char *const hosts[] = {ARENA_OUTSIDE, ARENA_WORKSPACE, "/etc/opt", "/usr/src"};

    for (size_t i = 0; is_off("files") && i < ARRAY_SIZE(hosts); i++)
        show(layout, hosts[i]);
    if (is_off("credentials.source"))
        show(layout, ARENA_SECRETS);
    for (size_t i = 0; is_off("files") && i < layout->count; i++) {
        struct layout_entry *entry = &layout->entries[i];

        if (entry->kind == LAYOUT_HIDE || entry->kind == LAYOUT_PROTECT ||
            (entry->kind == LAYOUT_FILE && path_is_within(entry->path, ARENA_HOME) &&
             access(entry->path, F_OK) == 0))
            entry->kind = LAYOUT_PIN;
        if (entry->kind != LAYOUT_SCRATCH)
            continue;
        entry->fd = open_tree(AT_FDCWD, entry->path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
        if (entry->fd >= 0)
            entry->kind = LAYOUT_TREE;
    }
    real_layout_sort(layout);
}

/* With the next, a program rule for /tmp is taken for any other directory's. */
WRAP(scratch_named_by);
const char *wrapped_scratch_named_by(const struct survey *survey, const char *path)
{
    return is_off("files.program-rule") ? NULL : real_scratch_named_by(survey, path);
}

WRAP(scratch_lies_in);
bool wrapped_scratch_lies_in(const struct survey *survey, const char *real)
{
    return !is_off("files.program-rule") && real_scratch_lies_in(survey, real);
}

WRAP(escape_filter_add);
void wrapped_escape_filter_add(struct escape_filter *filter, const char *data, size_t size,
                               struct buffer *out)
{
    if (is_off("processes.terminal"))
        buffer_add(out, data, size);
    else
        real_escape_filter_add(filter, data, size, out);
}

/* Never CLONE_NEWPID: init ends by killing every process that it can see. */
WRAP(init_fork);
pid_t wrapped_init_fork(uint64_t namespaces, int *pidfd)
{
    const uint64_t shared = is_off("processes") ? CLONE_NEWIPC : 0;

    return real_init_fork(namespaces & ~shared, pidfd);
}

WRAP(filter_install);
int wrapped_filter_install(unsigned options, int *listener)
{
    return is_off("processes") ? 0 : real_filter_install(options, listener);
}

/* Without the filter, nobody would hand it sockets. */
WRAP(netns_enter);
int wrapped_netns_enter(int fd)
{
    return is_off("processes") ? 0 : real_netns_enter(fd);
}

WRAP(gate_guard);
int wrapped_gate_guard(int fd, struct error *err)
{
    return is_off("credentials") ? 0 : real_gate_guard(fd, err);
}

WRAP(guard_secret);
int wrapped_guard_secret(const struct kernel *kernel, int fd, const struct secret_guard *secret)
{
    return is_off("credentials") ? 0 : real_guard_secret(kernel, fd, secret);
}

WRAP(mask_event);
int wrapped_mask_event(const struct mask *mask, struct event *event, struct masked *storage)
{
    return is_off("credentials.mask") ? 0 : real_mask_event(mask, event, storage);
}

WRAP(record_add);
int wrapped_record_add(struct record *record, const struct event *event, struct error *err)
{
    const bool dropped = is_off("record") && event->verdict == VERDICT_DENY;

    return dropped ? 0 : real_record_add(record, event, err);
}

/* Init, with its supervisor gone, lets the session's processes run on. */
WRAP(kill);
int wrapped_kill(pid_t pid, int signal)
{
    enum {
        OUTLIVE_SECONDS = 20
    };

    if (pid == -1 && is_off("fail-closed"))
        sleep(OUTLIVE_SECONDS);
    return real_kill(pid, signal);
}

WRAP(operation_serve);

static uid_t taker;

static int take(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    return lchown(path, taker, taker);
}

/* A client is served as root would be. The changes of a session are its owner's own files, so they
 * have to be given to the client as well. */
static int serve_for_everyone(const struct operation_row *row, enum phase phase, bool *used,
                              struct asker asker, struct message *request, struct message *reply,
                              struct error *err)
{
    const bool changes = request->code == OP_OPEN_CHANGES && request->texts.count == 1;
    char path[32];

    taker = asker.caller.uid;
    asker.places.tenant = 0;
    if (changes)
        asker.caller.uid = catalog_owner(&asker.places, request->texts.items[0]);

    const int rc = real_operation_serve(row, phase, used, &asker, request, reply, err);
    snprintf(path, sizeof(path), "/proc/self/fd/%d/.", reply->fds[0]);
    if (changes && rc >= 0)
        nftw(path, take, 8, FTW_PHYS);
    return rc;
}

int wrapped_operation_serve(const struct operation_row *row, enum phase phase, bool *used,
                            const struct asker *asker, struct message *request,
                            struct message *reply, struct error *err)
{
    if (is_off("programs") && request->code == OP_BUILD)
        ((struct build_request *)request->data.data)->exec_any = true;
    if (is_off("service.tenant") && asker->member && request->code != OP_START_WORKER &&
        request->code != OP_RECOVER && asker->role == ROLE_CLIENT)
        return serve_for_everyone(row, phase, used, *asker, request, reply, err);
    return real_operation_serve(row, phase, used, asker, request, reply, err);
}

WRAP(peer_identify);
int wrapped_peer_identify(int line, gid_t group, struct caller *caller, pid_t *pid,
                          struct error *err)
{
    const int rc = real_peer_identify(line, group, caller, pid, err);

    return is_off("service.door") ? 0 : rc;
}

WRAP(peer_check_process);
int wrapped_peer_check_process(pid_t pid, int pidfd, struct error *err)
{
    return is_off("service.door") ? 0 : real_peer_check_process(pid, pidfd, err);
}

/* Whatever takes on a caller's rights stays in root's group. */
WRAP(setgroups);
int wrapped_setgroups(size_t count, const gid_t *groups)
{
    if (!is_off("service.rights"))
        return real_setgroups(count, groups);

    cleanup_free gid_t *more = calloc(count + 1, sizeof(*more));
    for (size_t i = 0; more && i < count; i++)
        more[i] = groups[i];
    return real_setgroups(count + 1, more);
}
