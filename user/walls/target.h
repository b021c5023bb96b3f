/* A container, or any other cgroup, that cordon walls and did not start. */
#pragma once

#include "audit/start_end.h"

#include <sys/types.h>

struct target {
    const char *cgroup; /* in the v2 hierarchy, as /proc/PID/cgroup spells it */
    pid_t pid;          /* a process in it, whose namespaces are the target's */
    /* The runtime's helper waits in a hook, and no instruction of the workload has run. */
    bool starting;
    /* Where its root lies in the mount namespace of `pid`: "/", unless it is starting. */
    const char *root;
    const char *search_path; /* the workload's PATH, or NULL */
    uid_t uid;               /* the workload's, as the host numbers it */
    gid_t gid;
    /* These two are for the fanotify engine, which cannot refuse a socket. */
    bool confined;       /* its spec or its filters close what that engine does not see */
    bool packet_sockets; /* but for these, whose frames are to be dropped */
    /* NAME=VALUE for each brokered credential, as target_environment() chose them; or NULL. */
    const struct strings *stand_ins;
    struct record_container container; /* but for `cgroup` */
};
