/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts decisions on a session's ring. Nothing here can change a verdict: when the ring is full,
 * the decision is counted as lost. */
#pragma once

#include "kernel.h"

#include <cordon/decision.h>

char LICENSE[] SEC("license") __weak = "Dual BSD/GPL";

struct ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 65536); /* of the template only; a multiple of every page size */
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
    __uint(max_entries, SESSIONS_MAX);
    __type(key, __u32);
    __array(values, struct ring);
} rings SEC(".maps") __weak;

struct counts {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, SESSIONS_MAX);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, __u32);
    __type(value, __u64);
};

struct counts losses SEC(".maps") __weak;
/* How many of them are on the record. Only user space writes it, and it outlasts a supervisor. */
struct counts losses_told SEC(".maps") __weak;

enum {
    PROGRAM_STEPS = 24
};

/* `size` is that of struct decision or struct decision_with_text. */
static __always_inline void *report_begin(__u32 session, __u64 size, __u8 kind, __u8 cause,
                                          __u32 flags)
{
    void *ring = bpf_map_lookup_elem(&rings, &session);
    struct decision *decision = ring ? bpf_ringbuf_reserve(ring, size, 0) : NULL;

    if (!decision) {
        __u64 *lost = bpf_map_lookup_elem(&losses, &session);
        if (lost && !(flags & DECISION_REPEAT))
            __sync_fetch_and_add(lost, 1);
        return NULL;
    }
    __builtin_memset(decision, 0, offsetof(struct decision, program.components));
    decision->time = bpf_ktime_get_boot_ns();
    decision->kind = kind;
    decision->cause = cause;
    decision->flags = flags;
    return decision;
}

struct program_walk {
    struct ascent at;
    struct program_path *path;
};

static long add_component(__u32 step, struct program_walk *walk)
{
    const struct dentry *dentry = walk->at.dentry;
    struct program_path *path = walk->path;
    const __u32 size = path->size;

    (void)step;
    if (!ascent_at_mount_root(&walk->at)) {
        if (size > PROGRAM_ROOM)
            return 1;
        const long added = bpf_probe_read_kernel_str(path->components + size, PROGRAM_COMPONENT,
                                                     BPF_CORE_READ(dentry, d_name.name));
        if (added <= 0)
            return 1;
        path->size = size + (__u32)added;
    }
    path->whole = !ascent_step(&walk->at);
    return path->whole;
}

/* Names the running process. The path is read now because the process may be gone by the time
 * that the supervisor looks. */
static __always_inline void report_process(struct decision *decision)
{
    const struct task_struct *task = current_task();
    struct program_walk walk = {ascent_from(BPF_CORE_READ(task, mm, exe_file)), &decision->program};

    decision->pid = current_pid();
    bpf_loop(PROGRAM_STEPS, add_component, &walk, 0);
}

static __always_inline void report_end(void *decision)
{
    bpf_ringbuf_submit(decision, 0);
}
