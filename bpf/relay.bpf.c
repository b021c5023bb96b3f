// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Tells the relay where a connection that it has accepted was meant to go: see relay.h. It is
 * attached only behind a proxy. */
#include "relay.h"

SEC("cgroup/getsockopt")
int relay_option(struct bpf_sockopt *option)
{
    const struct bpf_sock *sk = option->sk;
    struct endpoint *out = option->optval;

    if (!sk || option->level != IPPROTO_TCP || option->optname != RELAY_OPTION) {
        option->optlen = 0; /* keeps the kernel's own answer */
        return PROCEED;
    }

    const struct tcp_sock *tcp = (const struct tcp_sock *)sock_behind(sk);
    const struct relayed_key key = {this_network()->session, sk->dst_ip4, sk->dst_port,
                                    BPF_CORE_READ(tcp, copied_seq)};
    const struct endpoint *asked = bpf_map_lookup_elem(&relayed, &key);
    if (!asked || (void *)(out + 1) > option->optval_end)
        return REFUSE;
    *out = *asked;
    bpf_map_delete_elem(&relayed, &key);
    option->optlen = sizeof(*out);
    bpf_set_retval(0);
    return PROCEED;
}
