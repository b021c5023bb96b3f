/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the FILE_BELOW rule that covers a file. A name's hash depends on its depth, and the kernel
 * leads only upwards, so it climbs to the top three times: to count the names, to add them up, and
 * to take them off again while it looks each directory up. */
#pragma once

#include "guard.h"

enum {
    BY_PATH_STEPS = 4096
};

enum climb {
    CLIMB_COUNT,
    CLIMB_ADD,
    CLIMB_LOOK_UP,
    CLIMBS
};

struct path_search {
    struct ascent at;
    struct file_key key; /* of the directory at `at`, in the last climb */
    __u64 depth;         /* of `at` below the top, after the first climb */
    __u32 climb;
    __u32 rule;
    bool topped;
    bool found;
};

static __always_inline __u64 hash_name_at(const struct path_search *search)
{
    const struct dentry *dentry = search->at.dentry;
    struct path_name name = {};

    bpf_probe_read_kernel_str(&name, sizeof(name), BPF_CORE_READ(dentry, d_name.name));
    return path_name_hash(&name, search->depth);
}

/* Only the first climb looks for the top, and leaves its identity in the key. */
static __always_inline bool is_at_top(struct path_search *search)
{
    const struct dentry *dentry = search->at.dentry;

    if (search->climb != CLIMB_COUNT)
        return search->depth == 0;
    search->key.identity = identity_of(BPF_CORE_READ(dentry, d_inode));
    search->topped = bpf_map_lookup_elem(&files, &search->key);
    return search->topped;
}

static long climb_step(__u32 step, struct path_search *search)
{
    /* A mount's root has no name: the next step, to its mount point, has. */
    if (ascent_at_mount_root(&search->at))
        return is_at_top(search) || !ascent_step(&search->at);
    if (search->climb == CLIMB_COUNT) {
        search->depth++;
        return !ascent_step(&search->at);
    }

    const __u64 hash = hash_name_at(search);
    const struct file_value *value =
        search->climb == CLIMB_LOOK_UP ? bpf_map_lookup_elem(&files, &search->key) : NULL;
    /* The first step is the file itself, which is no directory. */
    if (value && step > 0) {
        search->rule = value->rule;
        search->found = true;
        return 1;
    }
    search->key.identity.number += search->climb == CLIMB_ADD ? hash : -hash;
    return --search->depth == 0 || !ascent_step(&search->at);
}

/* It is a function of its own to keep the verifier's work small. */
__weak __noinline long search_by_path(__u32 session, __u64 file)
{
    const struct ascent start = ascent_from((const struct file *)file);
    struct path_search search = {.at = start, .key = {PREFIX_FILE, session, FILE_TOP, 0, {}}};

    /* Newer verifiers follow a count that they know through every step, so it is a copy of 0. */
    bpf_probe_read_kernel(&search.depth, sizeof(search.depth), &(__u64){0});
    bpf_loop(BY_PATH_STEPS, climb_step, &search, 0);
    if (!search.topped)
        return -1;

    const __u64 depth = search.depth;
    search.key.role = FILE_BELOW;
    search.key.identity.number = 0;
    for (__u32 climb = CLIMB_ADD; climb < CLIMBS; climb++) {
        search.at = start;
        search.depth = depth;
        search.climb = climb;
        bpf_loop(BY_PATH_STEPS, climb_step, &search, 0);
    }
    return search.found ? (long)search.rule : -1;
}

/* The rule's index, or -1. The verifier passes such a function only numbers, as a copy is. */
static __always_inline long find_rule_by_path(__u32 session, const struct file *file)
{
    __u64 address = 0;

    bpf_probe_read_kernel(&address, sizeof(address), &file);
    return search_by_path(session, address);
}
