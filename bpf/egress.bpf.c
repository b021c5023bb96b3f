// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* The backstop: every packet that a session's socket sends is judged here from its headers, with
 * no help from the socket hooks. It also holds a TLS stream at its hello until the server name
 * is accepted. */
#include "askers.h"
#include "relay.h"

#include <cordon/hello.h>
#include <linux/in6.h>

/* Dropped as if a queue were full, which a datagram's sender does not hear of. */
enum {
    DISCARD = 2
};

enum {
    SYN_TRIES = 7
};

struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct hello);
} hellos SEC(".maps");

struct sending {
    struct __sk_buff *skb;
    struct bpf_sock *sk;
    const struct session_network *network;
    struct socket_state *state;
    struct packet packet;
    bool translated; /* by the host's NAT, which runs before this hook */
    struct verdict verdict;
};

static __always_inline void describe(const struct sending *sending, struct decision *decision)
{
    decision->cookie = bpf_get_socket_cookie(sending->skb);
    decision->local_address = sending->packet.from.address;
    decision->local_port = sending->packet.from.port;
    decision->interface = sending->skb->ifindex;
    decision->pid = sending->state->pid;
}

static __always_inline struct report report_of(const struct sending *sending, __u32 flags)
{
    return (struct report){
        .session = sending->network->session,
        .kind = DECISION_CONNECT,
        .cause = sending->verdict.cause,
        .flags = (__u16)(verdict_flags(&sending->verdict) | mode_flags(sending->network) | flags |
                         (sending->state->relayed ? DECISION_RELAYED : 0)),
        .address = sending->packet.to.address,
        .port = sending->packet.to.port,
        .protocol = (__u16)sending->packet.protocol,
        .rule = sending->verdict.rule,
        .object = sending->state->pid,
    };
}

static __always_inline int refuse(const struct sending *sending, __u32 flags)
{
    const struct report report = report_of(sending, flags);
    struct decision *decision = report_begin(&report, sizeof(*decision));

    if (decision) {
        describe(sending, decision);
        report_end(decision);
    }
    return denial(sending->network);
}

static __always_inline int refuse_stream(struct sending *sending)
{
    const bool enforced = denial(sending->network) == REFUSE;

    sending->state->stream = enforced ? STREAM_REFUSED : STREAM_OPEN;
    return refuse(sending, enforced ? DECISION_RESET : 0);
}

/* TCP sends the SYN again, and it is judged again. Each time, the supervisor may end the wait. */
static __always_inline int refuse_or_hold(struct sending *sending)
{
    if (sending->state->hold != HOLD_WAITING || !packet_opens(&sending->packet) ||
        sending->verdict.cause == CAUSE_RULE)
        return refuse_stream(sending);
    refuse(sending, DECISION_HELD | DECISION_REPEAT);
    return DISCARD;
}

/* Records a held connection that is allowed now. It has been given many tries, so it is ended here
 * once it has had the usual number. */
static __always_inline void release_hold(struct sending *sending)
{
    const __u8 tries = sending->state->hold++ - HOLD_WAITING;

    if (tries == 0 || tries > SYN_TRIES)
        refuse(sending, tries ? DECISION_RESET | DECISION_REPEAT : 0);
}

static __always_inline enum owner receiver_of(const struct sending *sending)
{
    const struct packet *packet = &sending->packet;
    struct endpoint from = packet->from;

    if (sending->translated || !ip_is_loopback(&packet->to.address))
        return OWNER_OTHER;
    if (is_resolver(sending->network, packet->protocol, &packet->to)) {
        sending->skb->priority = RESOLVER_PRIORITY;
        note_asker(sending->network->session, sending->state->pid, packet->protocol, from.port);
        return OWNER_SESSION;
    }
    /* A SYN is for the listener, which an old connection in TIME_WAIT would hide. */
    if (packet_opens(packet))
        from.port = 0;
    return owner_of(sending->skb, sending->network, packet->protocol, &from, &packet->to);
}

/* Returns who holds the destination. */
static __always_inline enum owner judge(struct sending *sending)
{
    const struct packet *packet = &sending->packet;

    if ((sending->network->flags & NETWORK_OWN_STACK) && ip_is_loopback(&packet->to.address) &&
        sending->skb->ifindex == LOOPBACK_IFINDEX) {
        sending->verdict = decide_own_loopback(sending->network, &packet->to);
        return OWNER_OTHER;
    }

    const enum owner owner = receiver_of(sending);
    if (owner == OWNER_SESSION)
        sending->verdict = (struct verdict){.effect = EFFECT_ALLOW};
    else
        decide(sending->network->session, packet->protocol, &packet->to, &sending->verdict);
    return owner;
}

/* Threads can send from one UDP socket at once, so no verdict is kept for it. */
static __always_inline int send_datagram(struct sending *sending)
{
    const enum owner owner = judge(sending);

    if (verdict_allows(&sending->verdict))
        return PROCEED;
    if (owner == OWNER_NOBODY)
        return denial(sending->network) ?: DISCARD;
    return is_told_in_audit(sending->network, sending->state, &sending->packet.to)
               ? PROCEED
               : refuse(sending, 0);
}

static __always_inline int check_name(struct sending *sending, struct hello *hello)
{
    const __u32 session = sending->network->session;

    sending->verdict = decide_name(session, &hello->name, sending->packet.to.port);

    const bool allowed = verdict_allows(&sending->verdict);
    const bool passes = allowed || denial(sending->network) == PROCEED;
    sending->state->stream = passes ? STREAM_NAMED : STREAM_REFUSED;
    /* From here on it is the name's rule that keeps the connection open, if that one is timed. */
    if (sending->verdict.deadline)
        sending->state->deadline = sending->verdict.deadline;
    /* The connect is already recorded under this rule, so no second line is needed. */
    if (allowed && sending->verdict.rule == sending->state->rule)
        return PROCEED;
    sending->state->rule = sending->verdict.rule;

    struct report report = report_of(sending, passes ? 0 : DECISION_RESET);
    report.cause = allowed ? CAUSE_RULE : CAUSE_TLS_NAME;
    report.text = (__u64)hello->name.reversed;

    struct decision_with_text *named = report_begin(&report, sizeof(*named));
    if (named) {
        describe(sending, &named->decision);
        bpf_probe_read_kernel(named->text, NAME_KEY_SIZE, hello->name.reversed);
        named->text[NAME_KEY_SIZE] = '\0';
        report_end(&named->decision);
    }
    return passes ? PROCEED : REFUSE;
}

struct reading {
    struct __sk_buff *skb;
    struct hello *hello;
    __u32 first; /* the payload's offset in the stream */
    __u32 size;
    __u32 payload;
};

static long read_byte(__u32 step, struct reading *reading)
{
    struct hello *hello = reading->hello;
    const __u32 offset = hello->next - reading->first;
    __u8 byte = 0;

    (void)step;
    if (hello->state >= HELLO_NAMED || offset >= reading->size)
        return 1;
    if (bpf_skb_load_bytes(reading->skb, reading->payload + offset, &byte, 1) < 0)
        hello->state = HELLO_UNREADABLE;
    else
        hello_feed(hello, byte);
    return 0;
}

/* A packet passes while it ends inside the hello, since a server cannot act on part of one. The
 * packet that completes the hello passes only with an accepted name. */
static __always_inline int send_hello(struct sending *sending)
{
    const struct packet *packet = &sending->packet;
    struct reading reading = {
        .skb = sending->skb,
        .hello = bpf_sk_storage_get(&hellos, sending->sk, NULL, BPF_SK_STORAGE_GET_F_CREATE),
        .first = packet->sequence - sending->state->first_sequence - !packet_opens(packet),
        .size = sending->skb->len - packet->payload,
        .payload = packet->payload,
    };
    struct hello *hello = reading.hello;

    sending->verdict = (struct verdict){.cause = CAUSE_TLS_UNREADABLE};
    /*
     * A gap would hide bytes from this parser, and an urgent byte would be hidden from the server.
     */
    if (!hello || reading.first > hello->next || (packet->flags & SEGMENT_URG))
        return refuse_stream(sending);
    if (packet_borrows_pages(sending->skb))
        return refuse_stream(sending);
    bpf_loop(2 * TLS_RECORD_MAX, read_byte, &reading, 0);
    if (hello->state == HELLO_NAMED)
        return check_name(sending, hello);
    if (hello->state < HELLO_NAMED && hello->next >= reading.first + reading.size)
        return PROCEED;
    if (hello->state == HELLO_NAMELESS)
        sending->verdict.cause = CAUSE_TLS_NO_NAME;
    return refuse_stream(sending);
}

/* A policy names what the client connects to, such as a cluster's service address, and not what
 * the host translates that to. A listener, whose answers to SYNs pass here, has no peer. */
static __always_inline void undo_translation(struct sending *sending)
{
    const volatile struct bpf_sock *sk = sending->sk;
    struct packet *packet = &sending->packet;
    struct endpoint to = {ip_from_v4(sk->dst_ip4), sk->dst_port, 0};

    if (!to.port)
        return;
    packet->from = (struct endpoint){ip_from_v4(sk->src_ip4), bpf_htons((__u16)sk->src_port), 0};
    if (!ip_is_v4(&packet->to.address)) {
        to.address =
            (struct ip_address){{sk->dst_ip6[0], sk->dst_ip6[1], sk->dst_ip6[2], sk->dst_ip6[3]}};
        packet->from.address =
            (struct ip_address){{sk->src_ip6[0], sk->src_ip6[1], sk->src_ip6[2], sk->src_ip6[3]}};
    }
    sending->translated = !endpoint_equal(&to, &packet->to);
    packet->to = to;
}

/* A connection that sent no SYN past the wall was accepted, or else is older than the wall. */
static __always_inline bool was_admitted(const struct sending *sending)
{
    const struct session_network *network = sending->network;

    if (moves_servers(network))
        return ip_is_loopback(&sending->packet.to.address);
    return sending->state->admitted || sending->sk->state == BPF_TCP_LISTEN ||
           may_listen(network->session, IPPROTO_TCP, bpf_htons((__u16)sending->sk->src_port));
}

static __always_inline int send_segment(struct sending *sending)
{
    const struct packet *packet = &sending->packet;
    struct socket_state *state = sending->state;
    const __u32 generation = sending->network->generation;
    const bool known =
        state->stream != STREAM_UNJUDGED && endpoint_equal(&state->peer, &packet->to);
    const bool empty = sending->skb->len <= packet->payload;
    const bool refused_before =
        known && state->stream == STREAM_REFUSED && state->first_sequence == packet->sequence;

    if (packet_opens(packet) && !refused_before) {
        /* A socket can be disconnected and used again, so every SYN starts afresh. */
        bpf_sk_storage_delete(&hellos, sending->sk);
        state->stream = STREAM_UNJUDGED;
        state->older = false;
        state->peer = packet->to;
        state->first_sequence = packet->sequence;
    } else if (!known) {
        if (was_admitted(sending))
            return PROCEED;
        sending->verdict.cause = CAUSE_INBOUND;
        if (!(sending->network->flags & NETWORK_TARGET))
            return refuse(sending, 0);
        state->stream = STREAM_UNJUDGED;
        state->older = true;
        state->peer = packet->to;
    }

    if (state->stream == STREAM_REFUSED) {
        /* The peer has seen this connection, and should hear that it is over. */
        if (empty && (packet->flags & SEGMENT_RST) && sending->sk->state != BPF_TCP_SYN_SENT)
            return PROCEED;
        return refuse(sending, DECISION_RESET | DECISION_REPEAT);
    }
    if (state->stream == STREAM_UNJUDGED || state->generation != generation ||
        has_passed(state->deadline)) {
        state->generation = generation;
        const bool harmless = judge(sending) == OWNER_NOBODY && denial(sending->network) == PROCEED;
        const bool allowed = harmless || verdict_allows(&sending->verdict);
        state->deadline = sending->verdict.deadline;
        if (!allowed && !is_told_in_audit(sending->network, state, &packet->to))
            return refuse_or_hold(sending);
        if (state->hold && packet_opens(packet))
            release_hold(sending);
        if (sending->verdict.effect != EFFECT_ALLOW_TLS || state->older) {
            state->stream = STREAM_OPEN;
        } else if (state->stream == STREAM_NAMED) {
            struct hello *hello = bpf_sk_storage_get(&hellos, sending->sk, NULL, 0);
            return hello ? check_name(sending, hello) : REFUSE;
        } else {
            state->stream = STREAM_HELLO;
            state->rule = sending->verdict.rule;
        }
    }
    return state->stream == STREAM_HELLO && !empty ? send_hello(sending) : PROCEED;
}

/* The kernel's own sockets for IPv6 neighbours belong to whoever made the network namespace. */
static __always_inline bool is_neighbour_discovery(const struct sending *sending)
{
    if (!(sending->network->flags & NETWORK_OWN_STACK) || sending->sk->protocol != IPPROTO_ICMPV6)
        return false;

    const struct sock *sk = sock_behind(sending->sk);
    return BPF_CORE_READ_BITFIELD_PROBED(sk, sk_kern_sock);
}

SEC("cgroup_skb/egress")
int egress(struct __sk_buff *skb)
{
    struct sending sending = {.skb = skb, .sk = full_socket(skb), .network = this_network()};

    sending.state = sending.sk ? state_of(sending.network, sending.sk) : NULL;
    if (!sending.state)
        return denial(sending.network);
    /* Naming an interface can put a packet for 127.x on the wire. */
    if (!packet_read(skb, &sending.packet) ||
        (ip_is_loopback(&sending.packet.to.address) && skb->ifindex != LOOPBACK_IFINDEX)) {
        sending.verdict.cause = CAUSE_PACKET;
        return is_neighbour_discovery(&sending) ? PROCEED : refuse(&sending, 0);
    }
    if (sending.packet.protocol == IPPROTO_UDP)
        return send_datagram(&sending);
    undo_translation(&sending);
    undo_relay(sending.network, sending.state, &sending.packet);
    return send_segment(&sending);
}
