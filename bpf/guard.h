/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the LSM programs share. They are attached once and run for every process on the host, so
 * each starts with its cheapest way out. */
#pragma once

#include "report.h"

#include <bpf/bpf_tracing.h>
#include <cordon/rules.h>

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

/* How deep a session's own cgroup may lie. Those below it may be at any depth. */
enum {
    SESSION_LEVEL_MAX = 16
};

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

static __always_inline struct file_value *file_rule(__u32 session, enum file_role role,
                                                    const struct file_identity *identity)
{
    struct file_key key = {PREFIX_FILE, session, role, 0, *identity};

    if (role == FILE_DENIED)
        key.identity.inode = 0;
    return bpf_map_lookup_elem(&files, &key);
}
