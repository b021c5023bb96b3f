// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Unix sockets do not cross a session's edge, in either direction, unless the far one is a
 * declared file. A socket file works on a read-only mount, and abstract names belong to the network
 * namespace, which a container may share with the host. */
#include "guard.h"

enum {
    CGROUP_DEPTH_MAX = 1 << 16
};

struct lineage {
    const struct cgroup *cgroup;
    __u32 session;
};

static long visit(__u32 step, struct lineage *lineage)
{
    const struct cgroup *cgroup = lineage->cgroup;
    const __u32 id = cgroup_number(cgroup);

    (void)step;
    if (bpf_map_lookup_elem(&guards, &id))
        lineage->session = id;
    lineage->cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    return !lineage->cgroup;
}

static __always_inline struct ward ward_at(const struct cgroup *cgroup)
{
    struct lineage lineage = {cgroup, 0};

    bpf_loop(CGROUP_DEPTH_MAX, visit, &lineage, 0);

    /*
     * Even in audit mode a run's files stay walled, and a socket such as D-Bus's would lead round
     * that. So only a target's sockets are left unenforced.
     */
    struct ward ward = ward_of(lineage.session);
    if (!(ward.guard.flags & GUARD_TARGET))
        ward.guard.flags &= ~(__u32)GUARD_AUDIT;
    return ward;
}

static __always_inline const struct file_value *socket_rule(const struct ward *ward,
                                                            const struct sock *sk)
{
    const struct unix_sock *socket = (const void *)sk;

    return file_rule(ward, FILE_SOCKET, BPF_CORE_READ(socket, path.dentry, d_inode));
}

static __always_inline void report(const struct ward *ward, __u8 cause,
                                   const struct file_value *rule, const struct sock *to)
{
    const struct unix_sock *socket = (const void *)to;
    const struct unix_address *address = BPF_CORE_READ(socket, addr);
    const char *name = address->name[0].sun_path;
    const struct report report = {
        .session = ward->session,
        .kind = DECISION_UNIX,
        .cause = cause,
        .flags = (__u16)((rule ? DECISION_ALLOWED | DECISION_HAS_RULE : mode_flags(ward)) |
                         DECISION_BY_PROCESS),
        .rule = rule ? rule->rule : 0,
        .object = (__u64)address,
        .text = (__u64)name,
    };
    struct decision_with_text *attempt = report_begin(&report, sizeof(*attempt));

    if (!attempt)
        return;
    report_process(&attempt->decision);

    /* An abstract name has a length and no terminator. */
    const __u32 size = (__u32)(BPF_CORE_READ(address, len) - (int)sizeof(__u16)) & 0x7f;
    bpf_probe_read_kernel(attempt->text, size, name);
    attempt->text[size] = '\0';
    if (!attempt->text[0])
        attempt->text[0] = '@';
    report_end(&attempt->decision);
}

/*
 * Whether this side's rules apply. Like its loopback, a pod's own unix sockets are left open to its
 * containers.
 */
static __always_inline bool has_a_say(const struct ward *ward, bool one_stack)
{
    return ward->session && !(one_stack && (ward->guard.flags & GUARD_OWN_STACK));
}

static __always_inline int check(const struct sock *from, const struct sock *to)
{
    const struct cgroup *from_cgroup = BPF_CORE_READ(from, sk_cgrp_data.cgroup);
    const struct cgroup *to_cgroup = BPF_CORE_READ(to, sk_cgrp_data.cgroup);

    if (from_cgroup == to_cgroup)
        return 0;

    const struct ward sender = ward_at(from_cgroup);
    const struct ward receiver = ward_at(to_cgroup);
    if (sender.session == receiver.session)
        return 0;

    const bool one_stack =
        BPF_CORE_READ(from, __sk_common.skc_net.net) == BPF_CORE_READ(to, __sk_common.skc_net.net);
    int rc = 0;
    if (has_a_say(&receiver, one_stack) && !socket_rule(&receiver, from)) {
        report(&receiver, CAUSE_INBOUND, NULL, to);
        rc = denial(&receiver, EPERM);
    }
    if (!has_a_say(&sender, one_stack))
        return rc;

    const struct file_value *rule = rc ? NULL : socket_rule(&sender, to);
    report(&sender, rule ? CAUSE_RULE : CAUSE_UNDECLARED, rule, to);
    return rc ?: rule ? 0 : denial(&sender, EPERM);
}

HOOK("unix_stream_connect", "security_unix_stream_connect")
int BPF_PROG(unix_connect, struct sock *from, struct sock *to, struct sock *accepted, int earlier)
{
    return earlier ?: check(from, to);
}

HOOK("unix_may_send", "security_unix_may_send")
int BPF_PROG(unix_send, struct socket *from, struct socket *to, int earlier)
{
    return earlier ?: check(BPF_CORE_READ(from, sk), BPF_CORE_READ(to, sk));
}

#ifndef TRACED
/* The same two checks for the `landlock` engine, on the functions that call those hooks. They need
 * no `bpf` among the active LSMs. The kernel skips such a program while it is already running on
 * that processor, which cannot happen here: both functions are called under a spinlock. */
SEC("fmod_ret/security_unix_stream_connect")
int BPF_PROG(traced_connect, struct sock *from, struct sock *to, struct sock *accepted, int earlier)
{
    return earlier ?: check(from, to);
}

SEC("fmod_ret/security_unix_may_send")
int BPF_PROG(traced_send, struct socket *from, struct socket *to, int earlier)
{
    return earlier ?: check(BPF_CORE_READ(from, sk), BPF_CORE_READ(to, sk));
}
#endif
