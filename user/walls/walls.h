/* The core of every supervisor, be it of a run, of a container or of a recovery: the policy, the
 * record, the loop, and what the monitor has given it. Each part that has state of its own, such as
 * the limits or the timed rules, keeps that in its own struct. */
#pragma once

#include "base/failures.h"
#include "config/config.h"
#include "protocol/session.h"
#include "walls/credentials.h"
#include "walls/journal.h"
#include "walls/outcome.h"

struct walls {
    /* The owner sets these, and what they point to outlives the walls. */
    const struct request *request;
    struct policy *policy; /* `cordon allow` and `deny` add to it; NULL in a recovery */
    struct session_result *result;
    const char *workspace;   /* or NULL */
    const struct site *site; /* a container's; NULL for a run */

    struct config config; /* as it was at the start */
    struct resolution resolution;
    char digest[POLICY_DIGEST_SIZE];
    struct claim claim;
    struct group_reply group;
    struct loop loop;
    struct journal journal;
    struct exec_reports *execs;              /* NULL but on `landlock` */
    struct own_programs *own_programs;       /* NULL but on `fanotify` */
    struct broker *broker;                   /* a run's, or NULL */
    struct session_credentials *credentials; /* a run's, or NULL */
    bool over;
};

void walls_init(struct walls *walls);
void walls_free(struct walls *walls);

/* Completes `start` from the walls, and begins the record. `copy` is as for record_create(). */
int walls_open_record(struct walls *walls, struct record_start start, int copy, struct error *err);
/* Has the monitor start a forwarder, if `config` sets a sink. */
int walls_summon_forwarder(const struct config *config, struct error *err);

/*
 * Call it once the walls stand, and before reading anything that the session chose. It does nothing
 * in a member's supervisor, which is never root. Root's own session keeps root if it asks to, has a
 * direct workspace, or has a credential whose source may be needed again.
 */
int walls_give_up_root(struct walls *walls, struct error *err);

/* Turns the loop until `over`, and records decisions meanwhile. `turned`, unless it is NULL, is
 * called after each turn. */
int walls_serve(struct walls *walls, void (*turned)(void *context), void *context,
                struct error *err);
void walls_end(struct walls *walls, struct outcome outcome);
/* Records what the resolver, the socket helper and the ring still hold. */
int walls_drain(struct walls *walls, struct error *err);
/*
 * Acts only on ENDING_MISSING. If the host has the command `name` and the policy does not declare
 * it, records that and changes `outcome`. Otherwise it adds a "not found" to `errors`.
 */
int walls_explain_start(struct walls *walls, const char *name, struct outcome *outcome,
                        struct strings *errors, struct error *err);

/*
 * The steps that a run, a keeper or a recovery adds to walls_take_down(). Only `describe` is
 * required.
 */
struct teardown {
    void *context;
    /* When no process is left, and all that they did is recorded. */
    int (*emptied)(void *context, uint64_t refused_forks, struct error *err);
    /* For credentials that the walls do not hold. It is called even if processes are left. */
    int (*revoke)(void *context, struct error *err);
    /* The last step before the record ends. If it fails, the session is left for a recovery. */
    int (*keep)(void *context, struct error *err);
    /* Returns the record's end. `failure` is the first failure so far, or NULL. */
    struct record_end (*describe)(void *context, const char *failure);
};

/* Ends the session, and notes each failure. No wall comes down while a process of a run is left. */
void walls_take_down(struct walls *walls, const struct teardown *steps, struct failures *failures);
