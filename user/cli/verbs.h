/* Each verb is a file here and a row in main.c's table. */
#pragma once

#include "cli/cli.h"

extern const struct verb verb_allow;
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
extern const struct verb verb_start;
extern const struct verb verb_stop;
extern const struct verb verb_tool;
extern const struct verb verb_verify;
