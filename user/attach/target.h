/*
 * A target is what cordon walls but did not start: a container, or any other cgroup. Its
 * supervisor, the keeper, runs in the background. The walls are attached to the target's own
 * cgroup, so they outlast the keeper, and the next cordon command starts another.
 */
#pragma once

#include "attach/options.h"
#include "audit/record.h"
#include "kernel/cgroup.h"
#include "policy/policy.h"
#include "store/store.h"

/* What a runtime puts in the workload's environment, before there is anything to wall. */
struct target_environment {
    char id[SESSION_ID_SIZE];
    struct strings variables; /* NAME=VALUE */
    struct strings stand_ins;
};

int target_environment(const struct policy *policy, struct target_environment *out,
                       struct error *err);
void target_environment_free(struct target_environment *environment);

/* Starts a keeper, and returns once every wall stands. On failure the target is as it was.
 * `notes` gets what the user should hear: connections that were ended, running programs that are
 * not declared, and keys of the policy that do not apply. */
int target_attach(const struct target_options *options, char id[SESSION_ID_SIZE],
                  struct strings *notes, struct error *err);
/* Takes the walls and the credentials away, and ends the session. The target runs on. */
int target_detach(const struct request *request, const char *id, struct error *err);

/* The targets whose walls stand, whether their keepers live or not. It starts zeroed. */
struct walled_list {
    struct walled {
        char session[SESSION_ID_SIZE];
        char *cgroup;
        uint64_t cgroup_id;
    } * items;
    size_t count;
};

int target_list_walled(const struct places *places, struct walled_list *out, struct error *err);
void walled_list_free(struct walled_list *list);
/* Finds the session whose walls stand on `group`. */
bool target_find_walls(const struct places *places, const struct cgroup_group *group,
                       char id[SESSION_ID_SIZE]);
/* For a session whose keeper died: starts another, or ends the session if the target is gone. */
int target_recover(const struct places *places, const char *id, struct strings *notes,
                   struct error *err);
