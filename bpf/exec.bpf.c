// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Only declared program files start, and code in a writable place is mapped only if declared.
 *
 * The kernel checks a script and then its interpreter, but not the ELF loader that it opens for
 * a program. So the loader needs no rule, and starts by itself only if a rule names it. */
#include "by_path.h"
#include "guard.h"

#include <linux/mman.h>

enum {
    ASCENT_STEPS = 1 << 20
};

#ifdef TRACED
#include "traced.h"
#else
#include "secret.h"

/* Marks the old files that a target opened for writing. A write through a mapping need not change
 * a file's times, on tmpfs and on overlayfs. */
struct {
    __uint(type, BPF_MAP_TYPE_INODE_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u32);
} rewritten SEC(".maps");

static __always_inline bool was_rewritten(const struct ward *ward, struct file *file)
{
    return bpf_inode_storage_get(&rewritten, file->f_inode, NULL, 0);
}

static __always_inline bool mark_rewritten(const struct ward *ward, struct file *file)
{
    return bpf_inode_storage_get(&rewritten, file->f_inode, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline bool write_path(struct file *file, char *text)
{
    return bpf_d_path(&file->f_path, text, DECISION_TEXT_SIZE) >= 0;
}
#endif

struct ruling {
    struct ascent at;
    struct ward ward;
    __u32 rule;
    __u8 cause;
    __u8 flags;
    bool fresh; /* something on the way here is newer than the wall, or mounted */
    bool finished;
};

static __always_inline void rule_by(struct ruling *ruling, const struct file_value *value,
                                    __u8 cause, __u8 flags)
{
    ruling->rule = value->rule;
    ruling->cause = cause;
    ruling->flags = flags | DECISION_HAS_RULE;
}

static __always_inline bool is_unchanged(const struct file_value *value, const struct inode *inode)
{
    const struct file_version now = version_of(inode);

    return !value->written && now.size == value->version.size &&
           now.modified == value->version.modified;
}

/* Visits the file, then each directory above it. The first allow counts; any deny wins. */
static long visit(__u32 step, struct ruling *ruling)
{
    const struct dentry *dentry = ruling->at.dentry;
    const struct inode *inode = BPF_CORE_READ(dentry, d_inode);
    const struct file_value *value = file_rule(&ruling->ward, FILE_DENIED, inode);

    (void)step;
    if (value) {
        rule_by(ruling, value, CAUSE_RULE, 0);
        ruling->finished = true;
        return 1;
    }
    value = file_rule(&ruling->ward, FILE_PROGRAM, inode);
    if (value && !(ruling->flags & DECISION_ALLOWED)) {
        if (type_of(inode) == MODE_REGULAR ? is_unchanged(value, inode)
                                           : !(value->frozen && ruling->fresh))
            rule_by(ruling, value, CAUSE_RULE, DECISION_ALLOWED);
        else
            rule_by(ruling, value, CAUSE_CHANGED, 0);
    }
    /* A directory that is moved or mounted below a declared one brings old files with it. */
    if (ruling->ward.guard.flags & GUARD_TARGET)
        ruling->fresh |=
            !is_older_than_wall(&ruling->ward, inode) || ascent_at_mount_root(&ruling->at);
    ruling->finished = !ascent_step(&ruling->at);
    return ruling->finished;
}

static __always_inline bool judge(const struct file *file, struct ruling *ruling)
{
    ruling->at = ascent_from(file);
    if (ruling->ward.guard.flags & GUARD_EXEC_ANY) {
        ruling->cause = CAUSE_ANY;
        ruling->flags = DECISION_ALLOWED;
    }
    bpf_loop(ASCENT_STEPS, visit, ruling, 0);
    if (!ruling->finished) {
        ruling->cause = CAUSE_UNDECLARED;
        ruling->flags = 0;
    } else if ((ruling->ward.guard.flags & GUARD_BY_PATH) && ruling->cause != CAUSE_RULE &&
               !(ruling->flags & DECISION_ALLOWED)) {
        const long rule = find_rule_by_path(ruling->ward.session, file);

        if (rule >= 0)
            rule_by(ruling, &(struct file_value){.rule = (__u32)rule}, CAUSE_RULE,
                    DECISION_ALLOWED);
    }
    return ruling->flags & DECISION_ALLOWED;
}

static __always_inline bool judge_start(const struct file *file, struct ruling *ruling)
{
    const struct inode *inode = BPF_CORE_READ(file, f_inode);

    if (!file_rule(&ruling->ward, FILE_LOADER, inode) ||
        file_rule(&ruling->ward, FILE_PROGRAM, inode))
        return judge(file, ruling);
    ruling->cause = CAUSE_LOADER;
    return false;
}

static __always_inline void report(const struct ruling *ruling, struct file *file)
{
    const struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    const struct report report = {
        .session = ruling->ward.session,
        .kind = DECISION_EXEC,
        .cause = ruling->cause,
        .flags = (__u16)(ruling->flags | mode_flags(&ruling->ward) | DECISION_BY_PROCESS),
        .rule = ruling->rule,
        .object = (__u64)dentry,
        .text = (__u64)BPF_CORE_READ(dentry, d_name.name),
    };
    struct decision_with_text *exec = report_begin(&report, sizeof(*exec));

    if (!exec)
        return;
    report_process(&exec->decision);
    if (!write_path(file, exec->text)) {
        __builtin_memcpy(exec->text, ".../", 4);
        bpf_probe_read_kernel_str(exec->text + 4, sizeof(exec->text) - 4,
                                  BPF_CORE_READ(file, f_path.dentry, d_name.name));
    }
    report_end(&exec->decision);
}

HOOK("bprm_check_security", "security_bprm_check")
int BPF_PROG(exec_check, struct linux_binprm *program, int earlier)
{
    const __u32 session = earlier ? 0 : current_session();

    if (!session)
        return earlier;

    struct ruling ruling = {.ward = ward_of(session)};
    ruling.fresh = was_rewritten(&ruling.ward, program->file);
    if (is_runtime(&ruling.ward))
        return 0;

    const bool allowed = judge_start(program->file, &ruling);
    /* A script that starts is one line, not one more for its interpreter. */
    if (!allowed || BPF_CORE_READ(program, interp) == BPF_CORE_READ(program, filename))
        report(&ruling, program->file);
    return allowed ? 0 : denial(&ruling.ward, EACCES);
}

/* A target's root may be writable, so its libraries are told by their age. It can also put a link
 * to any old program in its loader's place, which the kernel would then start. */
static __always_inline bool is_library(const struct ward *ward, struct file *file)
{
    const int mount = BPF_CORE_READ(file, f_path.mnt, mnt_flags);
    const struct inode *inode = BPF_CORE_READ(file, f_inode);

    if (!(ward->guard.flags & GUARD_TARGET))
        return mount & (MNT_INTERNAL | MNT_READONLY);
    if ((file->f_flags & FILE_BEING_STARTED) && !file_rule(ward, FILE_LOADER, inode))
        return false;
    return (mount & MNT_INTERNAL) ||
           (is_older_than_wall(ward, inode) && !was_rewritten(ward, file));
}

/* This stands in for noexec mounts, under which an exec would fail before it could be recorded.
 * A denied file is never mapped. Anonymous memory, which the kernel keeps on internal mounts, is
 * left to JIT compilers. */
static __always_inline int check_code(struct file *file)
{
    const __u32 session = current_session();
    if (!session)
        return 0;

    struct ruling ruling = {.ward = ward_of(session)};
    ruling.fresh = was_rewritten(&ruling.ward, file);
    if (is_runtime(&ruling.ward) || judge(file, &ruling) ||
        (ruling.cause != CAUSE_RULE && is_library(&ruling.ward, file)))
        return 0;
    if (ruling.cause == CAUSE_UNDECLARED)
        ruling.cause = CAUSE_LIBRARY;
    /* In audit mode the exec of this very file is on the record already. */
    const struct task_struct *task = current_task();
    if (!(ruling.ward.guard.flags & GUARD_AUDIT) || BPF_CORE_READ(task, mm, exe_file) != file)
        report(&ruling, file);
    return denial(&ruling.ward, EPERM);
}

#ifdef TRACED
/* This function has yet to add PROT_EXEC for a process whose personality asks for it. */
SEC("fmod_ret/security_mmap_file")
int BPF_PROG(exec_map, struct file *file, unsigned long protection, unsigned long flags,
             int earlier)
{
    const struct task_struct *task = current_task();

    if (earlier || !file)
        return earlier;
    if (BPF_CORE_READ(task, personality) & PERSONALITY_READ_IMPLIES_EXEC)
        protection |= protection & PROT_READ ? PROT_EXEC : 0;
    return protection & PROT_EXEC ? check_code(file) : 0;
}
#else
SEC("lsm/mmap_file")
int BPF_PROG(exec_map, struct file *file, unsigned long asked, unsigned long protection,
             unsigned long flags, int earlier)
{
    return earlier || !(protection & PROT_EXEC) || !file ? earlier : check_code(file);
}
#endif

/* Opening a declared file for writing undeclares it; its times alone would not show a write
 * through a mapping. A read-only mount does not stop a write to a FIFO on it, so this does. */
static __always_inline int check_write(struct file *file)
{
    const __u32 session = file->f_mode & FMODE_WRITE ? current_session() : 0;

    if (!session)
        return 0;

    const struct ward ward = ward_of(session);
    const struct inode *inode = BPF_CORE_READ(file, f_inode);
    if (type_of(inode) == MODE_FIFO && (BPF_CORE_READ(file, f_path.mnt, mnt_flags) & MNT_READONLY))
        return ward.guard.flags & GUARD_TARGET ? 0 : -EROFS;

    struct file_value *value = file_rule(&ward, FILE_PROGRAM, inode);
    if (value)
        value->written = true;
    if ((ward.guard.flags & GUARD_TARGET) && type_of(inode) == MODE_REGULAR &&
        is_older_than_wall(&ward, inode) && !mark_rewritten(&ward, file))
        return denial(&ward, ENOMEM);
    return 0;
}

/* One program for both checks: every open on the host pays more to enter a program than to run it.
 */
HOOK("file_open", "security_file_open")
int BPF_PROG(exec_write, struct file *file, int earlier)
{
#ifndef TRACED
    earlier = secret_check(file, earlier);
#endif
    return earlier ?: check_write(file);
}

static __always_inline const struct file *own_file(__u32 fd)
{
    const struct task_struct *task = current_task();
    const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    const struct file *file = NULL;

    if (fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
    return file;
}

/* Run by user space, to learn what the hooks will see for one of its descriptors. */
SEC("syscall")
int identify(volatile struct file_query *query)
{
    const struct file *file = own_file(query->fd);

    if (!file)
        return EBADF;

    const struct inode *inode = BPF_CORE_READ(file, f_inode);
    const struct file_identity identity = identity_of(inode);
    const struct file_version version = version_of(inode);

    /* A context may be written only at fixed offsets, a field at a time. */
    query->identity.inode = identity.inode;
    query->identity.number = identity.number;
    query->identity.device = identity.device;
    query->identity.generation = identity.generation;
    query->version.size = version.size;
    query->version.modified = version.modified;
    query->type = type_of(inode);
    return 0;
}

/*
 * Likewise, to learn whether the hooks would let the file start. It is never attached, and is a
 * raw_tp because a `syscall` program may not use a trie. Its arguments are a descriptor and a
 * session.
 */
SEC("raw_tp")
int would_start(const struct bpf_raw_tracepoint_args *query)
{
    const struct file *file = own_file((__u32)query->args[0]);
    struct ruling ruling = {.ward = ward_of((__u32)query->args[1])};

    return file ? judge_start(file, &ruling) : -EBADF;
}
