/*
 * Finds the cgroup that the user means, and a process that represents it. Start `out` as
 * FOUND_NONE, and call found_free() even after a failure.
 */
#pragma once

#include "base/request.h"
#include "kernel/cgroup.h"

/* A text that is not known is NULL. */
struct found {
    struct cgroup_group group;
    pid_t pid;
    int pidfd; /* while its process lives, `pid` is no other's */
    char *id;
    char *name;
    char *image;
    char *pod;
    char *namespace;
    const char *engine; /* static */
};

#define FOUND_NONE ((struct found){.group = CGROUP_GROUP_NONE, .pidfd = -1})

/* By name, id or id prefix, after an optional "docker:", "podman:", "containerd:" or
 * "containerd:NAMESPACE/". */
int find_container(const struct request *request, const char *text, struct found *out,
                   struct error *err);
/* Whether an engine drew this id, so that no other container will ever have it. */
bool find_is_random_id(const char *id);
/* Whether that engine answers, and has no container with this id. */
bool find_is_removed(const struct request *request, const char *engine, const char *id);
/* The process's cgroup; in a cgroup namespace, the top of that. */
int find_process(pid_t pid, struct found *out, struct error *err);
/* By its path in the hierarchy, or below the hierarchy's mount point. */
int find_cgroup(const char *path, struct found *out, struct error *err);
void found_free(struct found *found);

struct container_visitor {
    void *context;
    bool (*wants)(void *context, const char *id);
    int (*visit)(void *context, const struct found *found); /* it may fail with -ENOMEM */
};

/* Visits each running container of the engines that show signs of use on this host, but for the
 * pause containers of Kubernetes. `failures` gets a sentence for each question without an answer.
 */
int find_each_running(const struct request *request, const struct container_visitor *visitor,
                      struct strings *failures, struct error *err);

/* Sets `pid` and `pidfd`, and gives the path of the process's cgroup. */
int found_hold(struct found *found, pid_t pid, char cgroup[PATH_MAX], struct error *err);
/*
 * Returns -ESRCH if the process has ended, in which case what was read under its pid may be
 * another's.
 */
int found_check(const struct found *found, struct error *err);
