/* The kernel enforces each limit. This module ends a session that has met one, and says which: left
 * alone, a fork bomb would sit at its limit for ever. A long session goes on (command_limits.h). */
#pragma once

#include "kernel/quota.h"
#include "walls/walls.h"

struct limit_watch {
    struct walls *walls;
    struct limits limits;     /* the policy's, with defaults, and within `users` */
    struct user_limits users; /* all zeros unless the session came through the service */
    int group;                /* its cgroup's directory */
    int home;                 /* the kept one's files, or -1; borrowed */
    int scratch;              /* its tmpfs */
    /* A long session's, once it serves: it is called in place of ending the session. */
    void (*check_commands)(void *context);
    void *context;

    /* The rest is this module's own. */
    struct quotas quotas;
    struct strings fields; /* owns the `field` of each quota */
    struct watch alarms[QUOTA_KINDS];
    struct timer disk;
    uint64_t home_checked; /* when the kept home was last checked, on clock_wall_coarse() */
    uint64_t next_count;   /* when users.disk may be measured again */
    uint64_t run_time;     /* the session's CPU time at the last check of the disk */
    bool dozing;           /* it was idle then, so no check is due until something happens */
    bool just_checked;     /* that check was the loop's last turn */
    bool ran;              /* it ran since the last count, so a kept home may have grown */
    bool home_filled_disk; /* these two say what ended the session */
    bool user_disk_spent;
};

/* A policy's limits, with the defaults filled in. */
struct limits limits_of(const struct policy *policy);

void limits_init(struct limit_watch *watch, struct walls *walls);
/* Has the monitor make the session's cgroup, with the policy's limits as `users` lowers them. */
int limits_apply(struct limit_watch *watch, const struct user_limits *users,
                 enum engine_choice engine, struct error *err);
/* Starts watching. Call it once the command runs. */
int limits_watch(struct limit_watch *watch, struct error *err);
/* Call it after each turn of the loop, since an idle session may have begun to work. */
void limits_wake(struct limit_watch *watch);
/* Ends the session if a limit was met. */
void limits_check(struct limit_watch *watch);
/* Whether the session's tmpfs has no room left. */
bool limits_scratch_is_full(const struct limit_watch *watch);
/* Appends the limit that `ending` stands for, as in "limits.memory: 2G". */
void limits_describe(const struct limit_watch *watch, enum ending ending, struct buffer *out);
/* If a limit ended the session, adds a message that names it to the session's result. */
void limits_explain(struct limit_watch *watch, uint64_t refused_forks);
void limits_free(struct limit_watch *watch);
