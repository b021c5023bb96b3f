/* What a keeper stores about its target in the live directory, for the next keeper. */
#pragma once

#include "attach/engine.h"
#include "base/site.h"
#include "kernel/cgroup.h"
#include "policy/policy.h"
#include "store/store.h"

#include <jansson.h>

struct attach_state {
    const char *cgroup;
    uint64_t cgroup_id;  /* a new cgroup of the same name is another target */
    uint64_t top_id;     /* of the cgroup that its path starts from; 0 if that was not stored */
    uint64_t network_id; /* from attach_state_network_id(); 0 if that was not stored */
    pid_t pid;
    const char *kernel; /* as kernel_version() names it */
    enum target_engine engine;
    const char *digest;
    json_t *stored; /* after attach_state_read(): what the texts point into */
};

/* For root: fills in the id and the real live directory of `out`, which the functions below take.
 * It holds no lock; free it with store_release(). */
int attach_state_open(const struct places *places, const char *id, struct claim *out,
                      struct error *err);
/* Once, while the keeper is root. */
int attach_state_write(const struct claim *claim, const struct attach_state *state,
                       const struct request *request, const struct policy *policy,
                       struct error *err);
/* For a policy that has gained a rule. `own` is the keeper's own directory. */
int attach_state_write_rules(int own, const struct policy *policy, struct error *err);
/* -ENOENT if the session is not a keeper's. */
int attach_state_read(const struct claim *claim, struct attach_state *out, struct error *err);
bool attach_state_exists(int live);
void attach_state_free(struct attach_state *state);

/* The request and the policy of the first keeper. Each rule has the index that it had. */
struct attach_order {
    struct request request; /* its places are borrowed, and its texts are the state's */
    struct strings environment;
    struct policy *policy;
};

int attach_state_read_request(const struct claim *claim, const struct attach_state *state,
                              const struct places *places, struct attach_order *out,
                              struct error *err);
/* Call it after attach_state_read_request(). */
int attach_state_read_policy(const struct claim *claim, const struct attach_state *state,
                             struct attach_order *out, struct error *err);
void attach_order_free(struct attach_order *order);

/*
 * The walls count as standing from when all are raised until the teardown begins. Only then is a
 * dead keeper replaced; at any other time its session is cleared away.
 */
int attach_state_mark_standing(int live);
bool attach_state_is_standing(int live);

/* Opens the target's cgroup. -ENOENT if that is gone; `out` then has only its id. -EXDEV if this
 * process sees another part of the hierarchy, and so cannot tell. */
int attach_state_open_group(const struct attach_state *state, struct cgroup_group *out,
                            struct error *err);
uint64_t attach_state_network_id(const struct site *site);
/*
 * Opens the site of a process that is in `group` and in the network namespace that was walled.
 * -ESRCH if there is none.
 */
int attach_state_open_site(const struct attach_state *state, const struct cgroup_group *group,
                           struct site *out, struct error *err);
