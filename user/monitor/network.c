#include "monitor/network.h"

#include "base/cleanup.h"
#include "kernel/bpfcall.h"
#include "kernel/diag.h"
#include "kernel/network.h"
#include "kernel/reset.h"
#include "kernel/ring.h"
#include "monitor/group.h"

#include <cordon/decision.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

enum {
    QUERY_QUEUE_BYTES = 512 << 10 /* for a burst of lookups while the resolver starts */
};

static struct network network; /* its kernel is NULL until the session has a ring */
static bool raised;

bool network_is_raised(void)
{
    return raised;
}

static int check_ring(struct error *err)
{
    return network.kernel ? 0 : error_set(err, EPERM, "the session has no ring of decisions");
}

static int check_raised(struct error *err)
{
    return raised ? 0 : error_set(err, EPERM, "the session's network wall is not raised");
}

/* A cgroup counts as taken by a session once the BPF maps have a ring for it. */
static int open_ring(const struct places *places, struct error *err)
{
    const uint32_t session = cgroup_group_session(held_group());

    if (group_is_inherited()) {
        const int ring = group_is_ours() ? ring_find(held_kernel(), session) : -ENOENT;
        return ring < 0 ? error_code(err, ring, "cannot open the session's ring buffer") : ring;
    }
    if (held_phase() == PHASE_ENDED)
        return error_set(err, EPERM, "the session has ended");

    cleanup_close int turn = held_site() ? group_claim_target(places, err) : -1;
    return held_site() && turn < 0 ? turn
                                   : ring_create(held_kernel(), session, held_site() != NULL, err);
}

int network_open_ring(const struct operation_call *call, struct error *err)
{
    const struct site *site = held_site();
    const int rc = message_give(call->reply, open_ring(&call->asker->places, err));

    if (rc < 0)
        return rc;
    network_init(&network, held_kernel(), held_group());
    network.site = site;
    if (site)
        network.settings.flags = NETWORK_TARGET | (site->own_network ? NETWORK_OWN_STACK : 0U);
    return 0;
}

int network_collect(const struct operation_call *call, struct error *err)
{
    const uint32_t *slots = call->data;
    const size_t count = call->request->data.size / sizeof(*slots);
    struct buffer *out = &call->reply->data;

    if (check_ring(err) < 0 || count > RING_BATCH)
        return error_set(err, EPERM, "the monitor cannot collect those decisions");

    const uint64_t lost = ring_take_lost(network.kernel, network.settings.session);
    buffer_add(out, &lost, sizeof(lost));
    for (size_t i = 0; i < count; i++) {
        const int repeats = ring_collect(network.kernel, network.settings.session, slots[i]);

        if (repeats < 0)
            return error_code(err, repeats, "cannot count the repeats of a decision");
        buffer_add(out, &(uint64_t){(uint64_t)repeats}, sizeof(uint64_t));
    }
    return 0;
}

int network_find_asker(const struct operation_call *call, struct error *err)
{
    struct asker_key key = *(const struct asker_key *)call->data;
    struct decision asker = {0};

    if (check_ring(err) < 0)
        return -EPERM;
    key.session = network.settings.session;
    bpfcall_lookup(network.kernel->maps[MAP_ASKERS], &key, &asker);
    buffer_add(&call->reply->data, &asker, sizeof(asker));
    return 0;
}

int network_add_losses(const struct operation_call *call, struct error *err)
{
    const int rc = check_ring(err);

    if (rc == 0)
        ring_add_lost(network.kernel, network.settings.session, *(const uint64_t *)call->data);
    return rc;
}

int network_guard_listener(const struct operation_call *call, struct error *err)
{
    const int listener = call->request->fds[0];
    const int type = *(const uint32_t *)call->data == SOCK_STREAM ? SOCK_STREAM : SOCK_DGRAM;
    const int rc = network_guard_resolver(listener, type);

    if (rc == 0 && type == SOCK_DGRAM)
        setsockopt(listener, SOL_SOCKET, SO_RCVBUFFORCE, &(int){QUERY_QUEUE_BYTES}, sizeof(int));
    return rc < 0 ? error_code(err, rc, "cannot guard the resolver's socket") : 0;
}

int network_change_rules(const struct operation_call *call, struct error *err)
{
    const struct rule_entry *entries = call->data;
    char *const *names = call->texts;
    int rc = check_ring(err);

    for (size_t i = 0; rc == 0 && i < call->request->data.size / sizeof(*entries); i++) {
        const char *name = entries[i].action == ENTRY_NAME && *names ? *names++ : "";

        if ((rc = network_change(&network, &entries[i], name)) < 0)
            error_code(err, rc, "cannot load the session's network rules");
    }
    return rc;
}

int network_raise_wall(const struct operation_call *call, struct error *err)
{
    const struct network_request *request = call->data;
    struct session_network *settings = &network.settings;
    int rc = check_ring(err);

    settings->resolver_udp = htons(request->resolver_udp);
    settings->resolver_tcp = htons(request->resolver_tcp);
    settings->resolver_udp6 = htons(request->resolver_udp6);
    settings->name_server = held_site() ? request->name_server : 0;
    settings->flags |= request->audit ? NETWORK_AUDIT : 0U;
    settings->flags |= request->flags & (NETWORK_PROXY | NETWORK_HOLDS);
    rc = rc ?: (group_is_inherited() ? network_resume : network_raise)(&network, err);
    raised = rc == 0;
    /* A target has no OP_GO, since its processes were running all along. */
    if (raised && held_site())
        held_advance(PHASE_RUNNING);
    return rc;
}

int network_listen_for_broker(const struct operation_call *call, struct error *err)
{
    const size_t count = call->request->data.size / sizeof(uint16_t);

    return check_raised(err)
               ?: message_give(call->reply, network_open_broker(&network, call->data, count, err));
}

int network_listen_for_relay(const struct operation_call *call, struct error *err)
{
    const size_t count = call->request->data.size / sizeof(uint16_t);

    return check_raised(err)
               ?: message_give(call->reply, network_open_relay(&network, call->data, count, err));
}

int network_give_own_socket(const struct operation_call *call, struct error *err)
{
    if (check_raised(err) < 0)
        return -EPERM;

    const int rc = message_give(call->reply, network_make_own_socket(&network));
    return rc < 0 ? error_code(err, rc, "cannot make a socket in the session") : 0;
}

int network_judge_again(const struct operation_call *call, struct error *err)
{
    (void)call;
    return check_raised(err) ?: network_rejudge(&network, err);
}

/* The kernel asks for the sender's rights too, so the socket can list and cannot end anything. */
int network_list(const struct operation_call *call, struct error *err)
{
    int rc = cgroup_group_ids(held_group(), &call->reply->data);

    rc = rc ?: message_give(call->reply, diag_open(held_site()));
    return rc < 0 ? error_code(err, rc, "cannot list the session's connections") : 0;
}

int network_give_target_socket(const struct operation_call *call, struct error *err)
{
    const struct socket_kind *kind = call->data;
    const int family = kind->family == AF_INET ? AF_INET : AF_INET6;
    const int type = kind->type == SOCK_STREAM ? SOCK_STREAM : SOCK_DGRAM;
    const int rc =
        message_give(call->reply, held_site() ? site_socket(held_site(), family, type, 0) : -EPERM);

    return rc < 0 ? error_code(err, rc, "cannot make a socket in the target's network") : 0;
}

/* The kernel grants a read lease only on a file that nobody has open or mapped for writing. If a
 * writer comes while it is held, the signal that says so is one that does nothing. */
int network_check_unwritten(const struct operation_call *call, struct error *err)
{
    const int file = call->request->fds[0];

    if (fcntl(file, F_SETSIG, SIGURG) < 0 || fcntl(file, F_SETLEASE, F_RDLCK) < 0)
        return error_errno(err, "the file may have a writer");
    fcntl(file, F_SETLEASE, F_UNLCK);
    return 0;
}

int network_reset(const struct operation_call *call, struct error *err)
{
    const size_t count = call->request->data.size / sizeof(struct connection);
    const int rc = reset_connections(held_site(), held_group(), call->data, count);

    return rc < 0 ? error_code(err, rc, "cannot reset a connection") : 0;
}
