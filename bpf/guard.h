/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the LSM programs share. They are attached once and run for every process on the host, so
 * each starts with its cheapest way out. */
#pragma once

#include "report.h"

#include <bpf/bpf_tracing.h>
#include <cordon/rules.h>

/* Attaches to an LSM hook, or to the function that calls it: see traced.h. */
#ifdef TRACED
#define HOOK(hook, caller) SEC("fmod_ret/" caller)
#else
#define HOOK(hook, caller) SEC("lsm/" hook)
#endif

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, SESSIONS_MAX);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, __u32);
    __type(value, struct session_guard);
} guards SEC(".maps") __weak;

struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(max_entries, TRIE_ENTRIES_MAX);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, struct file_key);
    __type(value, struct file_value);
} files SEC(".maps") __weak;

/* The session of the running process, or 0. */
__weak __noinline __u32 current_session(void)
{
    for (int level = 1; level <= SESSION_LEVEL_MAX; level++) {
        const __u32 id = (__u32)bpf_get_current_ancestor_cgroup_id(level);
        if (!id || bpf_map_lookup_elem(&guards, &id))
            return id;
    }
    return 0;
}

/* A copy of a session's settings. A session that is removed meanwhile gets the strictest. */
struct ward {
    struct session_guard guard;
    __u32 session;
};

static __always_inline struct ward ward_of(__u32 session)
{
    const struct session_guard *guard = bpf_map_lookup_elem(&guards, &session);

    return (struct ward){guard ? *guard : (struct session_guard){}, session};
}

/* Audit mode lets a denial through: these give the hook's result, and the decision's flag. */
static __always_inline int denial(const struct ward *ward, int error)
{
    return ward->guard.flags & GUARD_AUDIT ? 0 : -error;
}

static __always_inline __u32 mode_flags(const struct ward *ward)
{
    return ward->guard.flags & GUARD_AUDIT ? DECISION_UNENFORCED : 0;
}

/*
 * Whether the process is the runtime's helper, which is still in the runtime's mount namespace. It
 * can join the cgroup before it starts its own program, but enters the container's mounts before it
 * starts the container's. Namespace numbers are reused, but a workload can make a mount namespace
 * only inside a user namespace, hence the check of the level.
 */
static __always_inline bool is_runtime(const struct ward *ward)
{
    const struct task_struct *task = current_task();

    return ward->guard.runtime_mounts &&
           BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum) == ward->guard.runtime_mounts &&
           BPF_CORE_READ(task, nsproxy, mnt_ns, user_ns, level) == 0;
}

static __always_inline __u32 type_of(const struct inode *inode)
{
    return BPF_CORE_READ(inode, i_mode) & MODE_TYPE;
}

static __always_inline struct file_identity identity_of(const struct inode *inode)
{
    return (struct file_identity){.inode = (__u64)inode,
                                  .number = BPF_CORE_READ(inode, i_ino),
                                  .device = BPF_CORE_READ(inode, i_sb, s_dev),
                                  .generation = BPF_CORE_READ(inode, i_generation)};
}

static __always_inline struct file_version version_of(const struct inode *inode)
{
    const struct inode___until_6_6 *oldest = (const void *)inode;
    const struct inode___until_6_10 *older = (const void *)inode;
    struct file_version version = {.size = (__u64)BPF_CORE_READ(inode, i_size)};
    __s64 seconds;
    __s64 nanoseconds;

    if (bpf_core_field_exists(oldest->i_mtime)) {
        seconds = BPF_CORE_READ(oldest, i_mtime.tv_sec);
        nanoseconds = BPF_CORE_READ(oldest, i_mtime.tv_nsec);
    } else if (bpf_core_field_exists(older->__i_mtime)) {
        seconds = BPF_CORE_READ(older, __i_mtime.tv_sec);
        nanoseconds = BPF_CORE_READ(older, __i_mtime.tv_nsec);
    } else {
        seconds = BPF_CORE_READ(inode, i_mtime_sec);
        nanoseconds = BPF_CORE_READ(inode, i_mtime_nsec);
    }
    version.modified = (__u64)seconds << 30 | (__u64)nanoseconds;
    return version;
}

/* Goes by ctime, the one timestamp that a file's owner cannot set. */
static __always_inline bool is_older_than_wall(const struct ward *ward, const struct inode *inode)
{
    const struct inode___until_6_5 *oldest = (const void *)inode;
    const struct inode___until_6_10 *older = (const void *)inode;
    const __u32 nanosecond_bits = (1U << 30) - 1; /* from 6.13 the kernel keeps a flag above */
    __s64 seconds;
    __s64 nanoseconds;

    if (bpf_core_field_exists(oldest->i_ctime)) {
        seconds = BPF_CORE_READ(oldest, i_ctime.tv_sec);
        nanoseconds = BPF_CORE_READ(oldest, i_ctime.tv_nsec);
    } else if (bpf_core_field_exists(older->__i_ctime)) {
        seconds = BPF_CORE_READ(older, __i_ctime.tv_sec);
        nanoseconds = BPF_CORE_READ(older, __i_ctime.tv_nsec);
    } else {
        seconds = BPF_CORE_READ(inode, i_ctime_sec);
        nanoseconds = BPF_CORE_READ(inode, i_ctime_nsec);
    }
    return (__u64)seconds * 1000000000 + (nanoseconds & nanosecond_bits) < ward->guard.since;
}

static __always_inline struct file_value *file_rule(const struct ward *ward, enum file_role role,
                                                    const struct inode *inode)
{
    struct file_key key = {PREFIX_FILE, ward->session, role, 0, identity_of(inode)};

    if (role == FILE_DENIED)
        key.identity.inode = 0;
    else if (ward->guard.flags & GUARD_TARGET)
        key.identity.inode = type_of(inode);

    struct file_value *value = bpf_map_lookup_elem(&files, &key);
    return value && has_passed(value->deadline) ? NULL : value;
}
