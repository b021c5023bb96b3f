/*
 * What `cordon attach` stores so that a target is walled again after a restart, until `detach`. A
 * target is known by the path of its cgroup, which engines and systemd keep across restarts.
 *
 * LIB/attachments/ID/ has attachment.json, and the policy and the caller as attach/state.h stores
 * them. ID is that of the first session. RUN/attachments/ID/ has what must not reach a disk or
 * outlast a reboot: the caller's variables, and why the target could not be walled again.
 */
#pragma once

#include "attach/state.h"
#include "audit/start_end.h"
#include "container/find.h"

#define ATTACHMENT_AREA "attachments"

struct attached {
    char id[SESSION_ID_SIZE];
    struct record_container container; /* its `cgroup` is never NULL */
    const char *engine;                /* that found the container, or NULL */
    const char *name;                  /* of each session, or NULL */
    const char *policy_name;
    struct strings labels;
    struct strings client_variables; /* those by which the engine's client finds its engine */
    bool own_pids;                   /* it has a pid namespace of its own, as a container does */
    bool audit;
    uid_t uid; /* of its first process */
    json_t *stored;
};

/* What the user gave to `cordon attach`, and what came of it. */
struct attached_source {
    const char *session;
    const struct request *request;
    const struct policy *policy;
    const struct found *found;
    const char *name; /* or NULL */
    const struct strings *labels;
    uid_t uid;
};

/* Stores a new attachment, in place of any other of the same cgroup. */
int attached_store(const struct attached_source *source, struct error *err);
int attached_list(const struct places *places, struct strings *ids, struct error *err);
/* -ENOENT if there is none. `out` starts zeroed; call attached_free() after a failure too. */
int attached_read(const struct places *places, const char *id, struct attached *out,
                  struct error *err);
void attached_free(struct attached *attachment);
/* The container's name, or else the cgroup's path. */
const char *attached_title(const struct attached *attachment);
/* The caller and the policy of the first session. `order` borrows from `state`. */
int attached_read_order(const struct places *places, const struct attached *attachment,
                        struct attach_state *state, struct attach_order *order, struct error *err);

/* Returns the descriptor of its lasting directory. */
int attached_open(const struct places *places, const char *id);
bool attached_exists(const struct places *places, const char *id);
/* Waits until nobody else walls or forgets it. Returns a descriptor, which holds the lock, or
 * -ENOENT if it is forgotten by then. */
int attached_lock(const struct places *places, const char *id);
/* Removes it, with that lock held. A session that it began goes on. */
int attached_remove(const struct places *places, const char *id, struct error *err);

/* Why its target could not be walled again. A `problem` of NULL means that it has none now. */
void attached_set_problem(const struct places *places, const char *id, const char *problem);
bool attached_get_problem(const struct places *places, const char *id, struct error *out);
