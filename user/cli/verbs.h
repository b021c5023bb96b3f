/* Each verb is a file here and an entry in one of verbs.c's groups. */
#pragma once

#include "cli/cli.h"

extern const struct verb verb_allow;
extern const struct verb verb_api;
extern const struct verb verb_apply;
extern const struct verb verb_approve;
extern const struct verb verb_attach;
extern const struct verb verb_cp;
extern const struct verb verb_credential;
extern const struct verb verb_deny;
extern const struct verb verb_detach;
extern const struct verb verb_diff;
extern const struct verb verb_doctor;
extern const struct verb verb_events;
extern const struct verb verb_exec;
extern const struct verb verb_home;
extern const struct verb verb_learn;
extern const struct verb verb_mcp;
extern const struct verb verb_metrics;
extern const struct verb verb_forward;
extern const struct verb verb_policy;
extern const struct verb verb_prune;
extern const struct verb verb_ps;
extern const struct verb verb_review;
extern const struct verb verb_rm;
extern const struct verb verb_run;
extern const struct verb verb_runtime;
extern const struct verb verb_serve;
extern const struct verb verb_show;
extern const struct verb verb_snapshot;
extern const struct verb verb_start;
extern const struct verb verb_stop;
extern const struct verb verb_tool;
extern const struct verb verb_top;
extern const struct verb verb_unload;
extern const struct verb verb_verify;

struct verb_group {
    const char *job;                 /* its heading in `cordon --help` */
    const struct verb *const *verbs; /* ends with NULL */
};

/* Ends with a NULL job. */
extern const struct verb_group verb_groups[];

/* NULL if there is none. */
const struct verb *verbs_find(const char *name);
/* Whether a member's call with these arguments is for a worker to run. */
bool verbs_needs_worker(const struct verb *verb, int argc, char **argv);
/* The exit code for a failure of cordon's own. */
int verbs_failure(const struct verb *verb);
/* Runs the verb and flushes stdout. Returns the exit code, which is a failure if the output could
 * not be written. */
int verbs_run(const struct verb *verb, const struct request *request, int argc, char **argv);
/* Runs a member's verb in a worker, or refuses one that is not for a worker. Returns the exit
 * code. */
int verbs_perform(struct request *request, int argc, char **argv);
