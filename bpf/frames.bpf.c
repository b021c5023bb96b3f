// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Closes a container's packet sockets where no program can refuse to make them. Their frames meet
 * no cgroup hook, so they are dropped at its network interfaces. A packet socket can also skip the
 * sending side's filters. So that side stamps what it passes, and the far end of the link drops
 * every frame without a stamp. */
#include "report.h"

#include <linux/pkt_cls.h>

enum {
    AF_PACKET = 17,
    AF_XDP = 44,
    STAMP = 0xc0d0, /* in tc_index, which crosses a veth pair, and which no socket can set */
};

/* The session of the frame's socket, or 0. */
static __always_inline __u32 sender_of(struct __sk_buff *frame)
{
    for (int level = 1; level <= SESSION_LEVEL_MAX; level++) {
        const __u32 id = (__u32)bpf_skb_ancestor_cgroup_id(frame, level);
        if (!id || bpf_map_lookup_elem(&rings, &id))
            return id;
    }
    return 0;
}

SEC("tc")
int frame_leave(struct __sk_buff *frame)
{
    const struct bpf_sock *sk = frame->sk;
    const __u32 family = sk ? sk->family : 0;
    const __u32 session = family == AF_PACKET || family == AF_XDP ? sender_of(frame) : 0;

    if (!session) {
        frame->tc_index = STAMP;
        return TC_ACT_UNSPEC;
    }

    const struct report report = {.session = session,
                                  .kind = DECISION_CONNECT,
                                  .cause = CAUSE_SOCKET_FAMILY,
                                  .protocol = (__u16)family};
    struct decision *decision = report_begin(&report, sizeof(*decision));
    if (decision)
        report_end(decision);
    return TC_ACT_SHOT;
}

SEC("tc")
int frame_arrive(struct __sk_buff *frame)
{
    return frame->tc_index == STAMP ? TC_ACT_UNSPEC : TC_ACT_SHOT;
}
