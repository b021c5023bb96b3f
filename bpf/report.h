/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts decisions on a session's ring. Nothing here can change a verdict. Each decision gets room,
 * or is counted as a repeat of one that has, or is counted as lost. */
#pragma once

#include "repeats.h"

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

/* How full the ring is. */
enum {
    RING_WAKING = RING_BYTES / 16,   /* from here, an allow wakes the reader too */
    RING_WOKEN = RING_WAKING + 4096, /* but only up to here */
    RING_CROWDED = RING_BYTES / 4,   /* from here, repeats are only counted */
    RING_RESERVED = RING_BYTES / 2,  /* from here, only new denials get room */
};

static __always_inline void *report_lose(const struct report *report)
{
    __u64 *lost = bpf_map_lookup_elem(&losses, &report->session);

    if (lost && !(report->flags & DECISION_REPEAT))
        __sync_fetch_and_add(lost, 1);
    return NULL;
}

/*
 * `size` is that of struct decision or struct decision_with_text. On NULL the decision has been
 * counted or dropped, and the caller has nothing more to do.
 */
static __always_inline void *report_begin(const struct report *report, __u64 size)
{
    void *ring = bpf_map_lookup_elem(&rings, &report->session);
    __u64 fingerprint = 0;

    if (!ring)
        return report_lose(report);

    /*
     * A reset names one socket, so it is not folded until the ring's reserved part is reached.
     * After that, the socket's next packet asks again.
     */
    const __u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
    if (used >= (report->flags & DECISION_RESET ? RING_RESERVED : RING_CROWDED)) {
        if (report->flags & DECISION_REPEAT)
            return NULL;
        fingerprint = repeats_fingerprint(report);
        if (repeats_count(report, fingerprint))
            return NULL;
        if (used >= RING_RESERVED && (report->flags & DECISION_ALLOWED))
            return report_lose(report);
    }

    struct decision *decision = bpf_ringbuf_reserve(ring, size, 0);
    if (!decision)
        return report_lose(report);
    __builtin_memset(decision, 0, offsetof(struct decision, program.components));
    decision->time = bpf_ktime_get_boot_ns();
    decision->address = report->address;
    decision->port = report->port;
    decision->protocol = report->protocol;
    decision->rule = report->rule;
    decision->kind = report->kind;
    decision->cause = report->cause;
    decision->flags = report->flags;
    if (!(report->flags & DECISION_ALLOWED) || (used >= RING_WAKING && used < RING_WOKEN))
        decision->flags |= DECISION_URGENT;
    if (fingerprint)
        decision->slot = (__u16)repeats_claim(report, fingerprint);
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
    decision->cookie = current_cgroup_id();
    bpf_loop(PROGRAM_STEPS, add_component, &walk, 0);
}

/*
 * Forcing a wake-up takes an interrupt, which can cost more than the decision. A woken reader looks
 * again after a short pause, so one process's denials force at most one wake-up in about half a
 * millisecond.
 */
static __always_inline bool report_must_wake(const struct decision *decision)
{
    static __u64 last;
    /* After these the reader may take its long pause, so it is always woken. */
    const __u32 calm = DECISION_ALLOWED | DECISION_REPEAT | DECISION_UNENFORCED;
    const __u64 stamp = (__u64)decision->pid << 32 | (__u32)(decision->time >> 19);

    if (!(decision->flags & DECISION_URGENT))
        return false;
    if (!decision->pid || (decision->flags & (calm | DECISION_RESET)))
        return true;
    if (last == stamp)
        return false;
    last = stamp;
    return true;
}

/* Unless forced, the kernel wakes the reader only if it has read all earlier decisions. */
static __always_inline void report_end(struct decision *decision)
{
    bpf_ringbuf_submit(decision, report_must_wake(decision) ? BPF_RB_FORCE_WAKEUP : 0);
}

/* For a decision of the running process that has no text. */
static __always_inline void report_for_process(struct report *report)
{
    report->flags |= DECISION_BY_PROCESS;

    struct decision *decision = report_begin(report, sizeof(*decision));
    if (decision) {
        report_process(decision);
        report_end(decision);
    }
}
