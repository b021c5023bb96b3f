/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The kernel's own types, cut down to the fields that are read. CO-RE finds their offsets when a
 * program is loaded; a ___suffix marks another kernel version's shape of the same type. */
#pragma once

#include <linux/bpf.h>
#include <linux/errno.h>
#include <linux/in.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block {
    __u32 s_dev;
};

struct timespec64 {
    __s64 tv_sec;
    long tv_nsec;
};

struct inode {
    unsigned short i_mode;
    struct super_block *i_sb;
    unsigned long i_ino;
    long long i_size;
    __u32 i_generation;
    __s64 i_mtime_sec; /* from 6.11 */
    __u32 i_mtime_nsec;
    __s64 i_ctime_sec;
    __u32 i_ctime_nsec;
};

struct inode___until_6_6 {
    struct timespec64 i_mtime;
};

struct inode___until_6_10 {
    struct timespec64 __i_mtime;
    struct timespec64 __i_ctime;
};

struct inode___until_6_5 {
    struct timespec64 i_ctime;
};

struct qstr {
    __u32 len;
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
};

struct vfsmount {
    struct dentry *mnt_root;
    int mnt_flags;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    unsigned int f_mode;
    unsigned int f_flags;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct mm_struct {
    struct file *exe_file;
};

struct ns_common {
    unsigned int inum;
};

struct user_namespace {
    int level;
};

struct mnt_namespace {
    struct ns_common ns;
    struct user_namespace *user_ns;
};

struct nsproxy {
    struct mnt_namespace *mnt_ns;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct task_struct {
    struct css_set *cgroups;
    int tgid;
    unsigned int personality;
    struct nsproxy *nsproxy;
    struct mm_struct *mm;
    struct files_struct *files;
};

struct linux_binprm {
    struct file *file;
    const char *filename;
    const char *interp;
};

struct kernfs_node {
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
};

struct sock_cgroup_data {
    struct cgroup *cgroup;
};

typedef struct {
    struct net *net;
} possible_net_t;

struct sock_common {
    unsigned short skc_family;
    possible_net_t skc_net;
};

struct sock {
    struct sock_common __sk_common;
    __u8 sk_kern_sock : 1;
    struct sock_cgroup_data sk_cgrp_data;
};

struct tcp_sock {
    __u32 copied_seq;
};

struct socket {
    struct sock *sk;
};

struct sk_buff {
    unsigned char *head;
    unsigned int end; /* an offset from `head` */
};

struct skb_shared_info {
    __u8 flags;
};

struct sockaddr_un {
    char sun_path[108];
};

struct unix_address {
    int len;
    struct sockaddr_un name[];
};

struct unix_sock {
    struct unix_address *addr;
    struct path path;
};

#pragma clang attribute pop

/* Constants that no header exports and no type describes. */
enum {
    AF_UNIX = 1,
    AF_INET = 2,
    AF_INET6 = 10,
    AF_NETLINK = 16,
    SOCK_STREAM = 1,
    SOCK_DGRAM = 2,
    FMODE_READ = 0x1,
    FMODE_WRITE = 0x2,
    FILE_BEING_STARTED = 0x20, /* __FMODE_EXEC, in f_flags */
    MNT_READONLY = 0x40,
    MNT_INTERNAL = 0x4000,
    MODE_TYPE = 0170000,
    MODE_FIFO = 0010000,
    MODE_REGULAR = 0100000,
    LOOPBACK_IFINDEX = 1,
    SKBFL_SHARED_FRAG = 0x2,
};

/* A position on the way from a file up to the root, across mounts. */
struct ascent {
    struct dentry *dentry;
    struct mount *mount;
    struct dentry *mount_root; /* kept, since each read of the kernel's memory is a call */
};

static __always_inline struct ascent ascent_at(struct dentry *dentry, struct mount *mount)
{
    return (struct ascent){dentry, mount, BPF_CORE_READ(mount, mnt.mnt_root)};
}

static __always_inline struct ascent ascent_from(const struct file *file)
{
    char *vfsmount = (char *)BPF_CORE_READ(file, f_path.mnt);

    return ascent_at(BPF_CORE_READ(file, f_path.dentry),
                     (struct mount *)(vfsmount - bpf_core_field_offset(struct mount, mnt)));
}

static __always_inline bool ascent_at_mount_root(const struct ascent *at)
{
    return at->dentry == at->mount_root;
}

/* Moves one step up; false at the top. */
static __always_inline bool ascent_step(struct ascent *at)
{
    const struct dentry *dentry = at->dentry;
    const struct mount *mount = at->mount;

    if (!ascent_at_mount_root(at)) {
        at->dentry = BPF_CORE_READ(dentry, d_parent);
        return at->dentry != dentry;
    }
    *at = ascent_at(BPF_CORE_READ(mount, mnt_mountpoint), BPF_CORE_READ(mount, mnt_parent));
    return at->mount != mount;
}

/* The verifier allows no arithmetic on a socket's pointer, but it does on a copy. */
static __always_inline const struct sock *sock_behind(const struct bpf_sock *sk)
{
    const struct sock *copy = NULL;

    bpf_probe_read_kernel(&copy, sizeof(void *), &sk);
    return copy;
}

static __always_inline __u32 cgroup_number(const struct cgroup *cgroup)
{
    return (__u32)BPF_CORE_READ(cgroup, kn, id);
}

static __always_inline struct task_struct *current_task(void)
{
    return (struct task_struct *)bpf_get_current_task();
}

/* The verifier knows this pointer's type, so its fields are read without a call. */
static __always_inline __u32 current_pid(void)
{
    return (__u32)bpf_get_current_task_btf()->tgid;
}

/* Whether a rule's time is up. `deadline` is in seconds on CLOCK_BOOTTIME, or 0 for none. */
static __always_inline bool has_passed(__u32 deadline)
{
    return deadline && bpf_ktime_get_boot_ns() >= deadline * 1000000000ULL;
}

/* Before Linux 6.4, a packet program may not call the helper for this. */
static __always_inline __u64 current_cgroup_id(void)
{
    return bpf_get_current_task_btf()->cgroups->dfl_cgrp->kn->id;
}
