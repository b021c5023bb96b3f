/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Notes which process sent each query to the resolver, which sees only the port that it came from.
 * No verdict depends on it. */
#pragma once

#include "packet.h"

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, struct asker_key);
    __type(value, struct decision); /* only what report_process() fills in */
} askers SEC(".maps");

/* Global, to be verified once. `pid` is the socket's: a packet that TCP sends later has no process.
 */
__weak __noinline int note_asker(__u32 session, __u32 pid, __u32 protocol, __u32 port)
{
    static const struct decision nobody;
    const struct asker_key key = {session, (__be16)port, (__u16)protocol};

    if (pid != current_pid() || bpf_map_update_elem(&askers, &key, &nobody, BPF_ANY) < 0)
        return 0;

    struct decision *asker = bpf_map_lookup_elem(&askers, &key);
    if (asker)
        report_process(asker);
    return 0;
}
