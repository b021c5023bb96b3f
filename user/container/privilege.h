/*
 * Judges which privileges would let a workload undo the walls, for a spec and a live target alike.
 * Each privilege_judge_*() adds a finding if its subject is harmful: the reason, then the remedy.
 * They fail only without memory.
 */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

#include <stdint.h>
#include <sys/stat.h>

struct privilege_holder {
    uint64_t capabilities; /* a bit for each that it has, or can gain by exec */
    bool own_users;        /* they count only in a user namespace of its own */
    bool own_network;
    bool host_root; /* it is, or can become, uid 0 as the host numbers it */
    /* Its user and groups, as the host numbers them; NULL when they could be any. */
    const struct caller *ids;
};

struct privilege_mount {
    const char *destination;
    const char *type; /* "proc", "sysfs", "cgroup", "cgroup2", "bpf"...; NULL for a bind */
    /* What it shows, as a path of the host with no link in it; NULL for a new filesystem. */
    const char *source;
    bool writable;
    bool recursive; /* the host's mounts below `source` come with it */
    /* proc: its sys/ and sysrq-trigger are read-only or masked. cgroup and cgroup2: it shows the
     * workload's own group, and nothing above. devtmpfs: it shows only the null device. */
    bool narrowed;
};

/* The bit's number for "CAP_SYS_ADMIN" or "sys_admin"; -ENOENT if there is none. */
int privilege_capability(const char *name);

bool privilege_has(const struct privilege_holder *holder, int capability);
/* Whether the permissions of the host's files mean nothing to it. */
bool privilege_is_root(const struct privilege_holder *holder);
/* Whether a file's permissions give it any of `access`, which is R_OK, W_OK or both. */
bool privilege_may_use(const struct privilege_holder *holder, const struct stat *file, int access);
/* Whether the mount shows the host's `path`, below its source. */
bool privilege_mount_shows(const struct privilege_mount *mount, const char *path);
/* Adds a finding, unless it is there already. */
int privilege_add(struct strings *findings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

int privilege_judge_holder(const struct privilege_holder *holder, struct strings *findings);
/* It looks at `source` on the host, for engines' sockets and for devices. */
int privilege_judge_mount(const struct privilege_holder *holder,
                          const struct privilege_mount *mount, const struct places *places,
                          struct strings *findings);
/* A device that the workload may open. `type` is 'b', 'c', or 'a' for all; -1 is any number. */
int privilege_judge_device(char type, int64_t major, int64_t minor, const char *name,
                           struct strings *findings);
/* For a pid namespace that also holds processes outside the walls, which it could control. */
int privilege_judge_shared_pids(bool with_host, struct strings *findings);

#define PRIVILEGE_REFUSAL "it could undo the walls, or go round them:"

/* -EPERM with as many findings as fit in one sentence; 0 if there are none. */
int privilege_refuse(const struct strings *findings, struct error *err);
