/* The BPF programs and maps that all sessions share. They are loaded once and pinned, so that a
 * start costs no verifier run, under a name that changes with the programs, so that an upgrade
 * leaves running sessions alone. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

enum kernel_map {
    MAP_RINGS,
    MAP_LOSSES,
    MAP_LOSSES_TOLD,
    MAP_REPEATS,
    MAP_NETWORKS,
    MAP_RULES,
    MAP_NAMES,
    MAP_ASKERS,
    /* only with a guard */
    MAP_GUARDS,
    MAP_FILES,
    /* only with the LSM programs */
    MAP_SECRETS,
    MAP_COUNT,
};

/* The programs that run for every process of the host, and judge those of the sessions that were
 * published to them. A struct kernel has at most one kind open. */
enum guard_kind {
    GUARD_KIND_LSM,  /* the `bpf-lsm` engine */
    GUARD_KIND_UNIX, /* only its check of unix sockets, as tracing programs */
    /* For targets: all but its check of credentials, as tracing programs. */
    GUARD_KIND_TRACED,
};

enum {
    KERNEL_LINK_COUNT = 9
};

struct kernel {
    int maps[MAP_COUNT];
    int collect;
    int identify;
    int would_start;
    /* A session's init holds these too, so that removing the pins does not remove its walls. */
    int links[KERNEL_LINK_COUNT];
};

struct cgroup_group;

/* Opens the network programs, loading them first if need be. Free `*out` with kernel_freep(). */
int kernel_open(struct kernel **out, struct error *err);
/* Names the pins that kernel_open() uses. */
const char *kernel_version(void);
/* Opens what another build of cordon pinned, its LSM programs too if it has them. -ENOENT if the
 * pins are gone, and -EPROTO if its maps have another layout. */
int kernel_open_version(const char *version, struct kernel **out, struct error *err);
void kernel_freep(struct kernel **kernel);

/* Opens a guard too, loading it if need be. New programs are pinned only after they have denied a
 * test process in `group`, which must be empty and otherwise unused. -EOPNOTSUPP, with the reason,
 * if this kernel does not run them. That result is remembered until the next boot; `retry` tries
 * again. */
int kernel_open_guard(struct kernel *kernel, enum guard_kind kind, const struct cgroup_group *group,
                      bool retry, struct error *err);
bool kernel_guard_was_refused(enum guard_kind kind);
/* Opens a guard only if it is pinned already, and closes any other. */
int kernel_find_guard(struct kernel *kernel, enum guard_kind kind);
/* For a session that crashed before an upgrade: takes it off the other versions' lists of sessions,
 * and unpins each version that is left with none. */
void kernel_forget_in_other_versions(uint32_t session);
/* Removes the pins of every version. It fails, and leaves them, where a session uses them. */
int kernel_unpin(struct error *err);
/* A pinned network program. Returns the descriptor. */
int kernel_open_program(const char *name);
