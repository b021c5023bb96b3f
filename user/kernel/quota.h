/* Memory, process and CPU limits. On a hybrid host a controller may be on
 * a v1 hierarchy, where the session gets a group of the same name and joins it by itself.
 *
 * libcgroup finds the controllers and writes the settings, so only cordon-monitor can link quota.c.
 * Groups are made, joined and removed directly: libcgroup's delete moves live processes out. */
#pragma once

#include "policy/policy.h"

#include <limits.h>

enum quota_kind {
    QUOTA_PROCESSES,
    QUOTA_MEMORY,
    QUOTA_CPU,
    QUOTA_KINDS
};

enum quota_version {
    QUOTA_V1,
    QUOTA_V2
};

struct quota {
    int tasks;         /* v1: a process joins by writing "0" here */
    int counters;      /* a file that says how often the limit was met */
    int alarm;         /* v1 memory: an eventfd; otherwise `counters` itself raises EPOLLPRI */
    const char *field; /* the start of the line in `counters` that has that count */
};

struct quotas {
    struct quota of[QUOTA_KINDS];
    bool shared_memory; /* set before quotas_apply(): a group above has a limit too */
};

/* Reads the table of mounts, once for a process and its later children. The other functions do so
 * when they need to; a call in advance takes that time out of a start. */
int quotas_find_controllers(void);
/* Does that in a thread, since it takes a millisecond. quotas_find_controllers() waits for it. */
void quotas_begin_finding(void);
/* Gives the directory of the group `name` in the controller's hierarchy. Returns an enum
 * quota_version, or -ENOENT if the controller is not mounted. */
int quota_locate(enum quota_kind kind, const char *name, char path[PATH_MAX]);
/* For cgroup v2: enables the controller in cgroup.subtree_control of each group above `name`. */
int quota_hand_down(enum quota_kind kind, const char *name);
/* Writes one setting of a group that exists. -ENOENT if the group has no such setting. */
int quota_set(enum quota_kind kind, const char *name, const char *setting, const char *value);

void quotas_init(struct quotas *quotas);
/* `name` is the session's v2 group, which exists. A limit of 0 is not set. */
int quotas_apply(const char *name, const struct limits *limits, struct quotas *quotas,
                 struct error *err);
/* The count that `field` names. Also clears the alarm. */
uint64_t quota_count(const struct quota *quota, const char *field);
/* Whether the limit has been met. Also clears the alarm. */
bool quota_was_met(const struct quota *quota);
void quotas_close(struct quotas *quotas);
/* Removes the v1 groups, which must be empty. */
int quotas_remove(const char *name, struct error *err);
