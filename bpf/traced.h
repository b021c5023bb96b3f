/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* With TRACED, the LSM programs are built as tracing programs on the kernel's functions that call
 * those hooks. They then need no `bpf` among the active LSMs, and wall containers on such a host.
 * A tracing program lacks two of the LSM's helpers, and this file stands in for them. */
#pragma once

#include "guard.h"

enum {
    /* Beside enum file_role: an old file that the session opened for writing. */
    FILE_REWRITTEN = 0x100,
    PERSONALITY_READ_IMPLIES_EXEC = 0x0400000,
    NAME_SIZE_MAX = 255,
    PATH_SIZE_MAX = DECISION_TEXT_SIZE - NAME_SIZE_MAX - 2,
};

static __always_inline bool was_rewritten(const struct ward *ward, struct file *file)
{
    return file_rule(ward, (enum file_role)FILE_REWRITTEN, BPF_CORE_READ(file, f_inode));
}

static __always_inline bool mark_rewritten(const struct ward *ward, struct file *file)
{
    struct file_key key = {PREFIX_FILE, ward->session, FILE_REWRITTEN, 0,
                           identity_of(BPF_CORE_READ(file, f_inode))};

    key.identity.inode = MODE_REGULAR;
    return bpf_map_lookup_elem(&files, &key) ||
           bpf_map_update_elem(&files, &key, &(struct file_value){}, BPF_ANY) == 0;
}

/* A path is walked from its end: once to learn its size, and once to write it. */
struct spelling {
    struct ascent at;
    char *text;
    __u64 size;
    bool whole;
};

static __always_inline __u64 name_size(const struct ascent *at)
{
    const struct dentry *dentry = at->dentry;

    return BPF_CORE_READ(dentry, d_name.len);
}

static long measure_name(__u32 step, struct spelling *spelling)
{
    (void)step;
    if (!ascent_at_mount_root(&spelling->at))
        spelling->size += name_size(&spelling->at) + 1;
    spelling->whole = !ascent_step(&spelling->at);
    return spelling->whole;
}

static long write_name(__u32 step, struct spelling *spelling)
{
    const struct dentry *dentry = spelling->at.dentry;
    const unsigned char *name = BPF_CORE_READ(dentry, d_name.name);
    __u64 size = name_size(&spelling->at);
    __u64 start = spelling->size - size - 1;

    (void)step;
    barrier_var(size);
    barrier_var(start);
    if (!ascent_at_mount_root(&spelling->at)) {
        if (start > PATH_SIZE_MAX || size > NAME_SIZE_MAX)
            return 1;
        spelling->text[start] = '/';
        bpf_probe_read_kernel(spelling->text + start + 1, (__u32)size, name);
        spelling->size = start;
    }
    return !ascent_step(&spelling->at);
}

/* As bpf_d_path(). `text` holds DECISION_TEXT_SIZE bytes. */
static __always_inline bool write_path(struct file *file, char *text)
{
    struct spelling spelling = {ascent_from(file), text, 0, false};

    bpf_loop(PATH_SIZE_MAX, measure_name, &spelling, 0);

    __u64 size = *(volatile __u64 *)&spelling.size;
    barrier_var(size);
    if (!spelling.whole || size > PATH_SIZE_MAX)
        return false;
    text[size] = '\0';
    spelling.at = ascent_from(file);
    bpf_loop(PATH_SIZE_MAX, write_name, &spelling, 0);
    return spelling.size == 0;
}
