// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Unix sockets do not cross a session's edge, in either direction, unless the far one is a
 * declared file. Abstract names belong to the network namespace, which the session shares, and a
 * socket file works on a read-only mount. */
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
    const __u32 id = (__u32)BPF_CORE_READ(cgroup, kn, id);

    (void)step;
    if (bpf_map_lookup_elem(&guards, &id))
        lineage->session = id;
    lineage->cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    return !lineage->cgroup;
}

static __always_inline __u32 session_of(const struct cgroup *cgroup)
{
    struct lineage lineage = {cgroup, 0};

    bpf_loop(CGROUP_DEPTH_MAX, visit, &lineage, 0);
    return lineage.session;
}

static __always_inline const struct file_value *socket_rule(__u32 session, const struct sock *sk)
{
    const struct unix_sock *socket = (const void *)sk;
    const struct file_identity identity = identity_of(BPF_CORE_READ(socket, path.dentry, d_inode));

    return file_rule(session, FILE_SOCKET, &identity);
}

static __always_inline void report(__u32 session, __u8 cause, const struct file_value *rule,
                                   const struct sock *to)
{
    const struct unix_sock *socket = (const void *)to;
    const struct unix_address *address = BPF_CORE_READ(socket, addr);
    const char *name = address->name[0].sun_path;
    struct decision_with_text *attempt =
        report_begin(session, sizeof(*attempt), DECISION_UNIX, cause,
                     rule ? DECISION_ALLOWED | DECISION_HAS_RULE : 0);

    if (!attempt)
        return;
    attempt->decision.rule = rule ? rule->rule : 0;
    report_process(&attempt->decision);

    /* An abstract name has a length and no terminator. */
    const __u32 size = (__u32)(BPF_CORE_READ(address, len) - (int)sizeof(__u16)) & 0x7f;
    bpf_probe_read_kernel(attempt->text, size, name);
    attempt->text[size] = '\0';
    if (!attempt->text[0])
        attempt->text[0] = '@';
    report_end(attempt);
}

static __always_inline int check(const struct sock *from, const struct sock *to)
{
    const struct cgroup *from_cgroup = BPF_CORE_READ(from, sk_cgrp_data.cgroup);
    const struct cgroup *to_cgroup = BPF_CORE_READ(to, sk_cgrp_data.cgroup);

    if (from_cgroup == to_cgroup)
        return 0;

    const __u32 sender = session_of(from_cgroup);
    const __u32 receiver = session_of(to_cgroup);
    if (sender == receiver)
        return 0;
    if (receiver && !socket_rule(receiver, from)) {
        report(receiver, CAUSE_INBOUND, NULL, to);
        if (!sender)
            return -EPERM;
        report(sender, CAUSE_UNDECLARED, NULL, to);
        return -EPERM;
    }
    if (!sender)
        return 0;

    const struct file_value *rule = socket_rule(sender, to);
    report(sender, rule ? CAUSE_RULE : CAUSE_UNDECLARED, rule, to);
    return rule ? 0 : -EPERM;
}

SEC("lsm/unix_stream_connect")
int BPF_PROG(unix_connect, struct sock *from, struct sock *to, struct sock *accepted, int earlier)
{
    return earlier ?: check(from, to);
}

SEC("lsm/unix_may_send")
int BPF_PROG(unix_send, struct socket *from, struct socket *to, int earlier)
{
    return earlier ?: check(BPF_CORE_READ(from, sk), BPF_CORE_READ(to, sk));
}
