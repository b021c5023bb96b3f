/* What the files of an inspection share. A thread that ends meanwhile is passed over. */
#pragma once

#include "container/find.h"
#include "container/inspection.h"
#include "container/privilege.h"
#include "policy/policy.h"

enum {
    PROC_BYTES_MAX = 64 << 20
};

struct namespaces {
    ino_t mounts;
    ino_t network;
    ino_t pids;
    ino_t users;
};

/* One thread: each has its own credentials, namespaces and filters. */
struct task {
    pid_t tid;
    int directory; /* in /proc */
    struct namespaces in;
    uid_t uids[4]; /* real, effective, saved, filesystem */
    struct caller ids;
    bool filtered; /* by seccomp */
    struct privilege_holder holder;
};

#define TASK_NONE ((struct task){.directory = -1})

struct survey {
    const struct request *request;
    const struct policy *policy;
    const struct found *found;
    struct inspection *out;
    struct namespaces host;
    bool own_network; /* of the process that stands for the target */
    ino_t mounts;     /* likewise */
    bool guarded;     /* BPF programs will judge its execs and its sockets */
    /* If not, what its own seccomp filters must close. Each leaves once it is found open. */
    uint64_t families; /* a bit for each socket family */
    bool user_namespaces;
    bool memfd;
    struct buffer filters;  /* those that were judged last */
    struct buffer sockets;  /* a uint64_t for the inode of each that it holds */
    struct buffer internet; /* the same for IP sockets */
    struct strings judged;  /* one key for each kind of thread */
    struct strings reached; /* "INODE PATH" of the host's unix sockets that it can connect to */
};

/* Whether a failure means only that the thread has ended. */
bool task_is_gone(int rc);
/* `host` is NULL when reading the host's own namespaces. */
int task_read(pid_t tid, const struct namespaces *host, struct task *out);
void task_free(struct task *task);

/* Refuse the host, a login and cordon: by the cgroup's path, and by a process in it. */
int inspect_scope(const struct cgroup_group *group, struct error *err);
int inspect_member(const struct survey *survey, const struct task *task, struct error *err);

int inspect_mounts(struct survey *survey, const struct task *task);
int inspect_devices(const struct survey *survey, const struct task *task);
int inspect_descriptors(struct survey *survey, const struct task *task);
/* After every thread: finds IP sockets that were made outside the cgroup. */
int inspect_origins(struct survey *survey);
/* Adds to `reached` the sockets that a mount shows; without a mount, the abstract ones. */
int inspect_host_sockets(struct survey *survey, const struct task *task,
                         const struct privilege_mount *mount);
/* After every thread: reports those of `reached` that are not the target's own. */
int inspect_reached(const struct survey *survey);
bool inspect_holds(const struct buffer *numbers, uint64_t number);

int inspect_filters(struct survey *survey, const struct task *task);
