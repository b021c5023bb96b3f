/* Tries one probe after another, and gathers the evidence. */
#pragma once

#include "review/lab/canary.h"
#include "review/lab/test_service.h"
#include "review/lab/trial_launch.h"
#include "review/lab/verdict.h"

struct trial {
    const struct arena *arena;
    struct canaries *canaries;
    const struct launcher *launcher;
    const struct runtime *runtime; /* or NULL */
    enum engine_choice engine;
    struct tenants tenants;
    struct agent control;
    struct agent bystander; /* the process that {pid} names */
    struct agent shared;
    struct agent own;      /* of a probe that runs alone */
    struct agent *session; /* one of those two */
    struct result *result; /* of the attempt that is being made */
    bool gone;             /* its agent ended before it answered */
};

/* Starts the shared session, and tells the scene which engine it got. */
int trial_open(struct trial *trial, struct error *err);
/* Gives the probe's entry in the report, which the caller releases. A probe that cannot be tried
 * does not make the call fail: its entry says why. */
int trial_probe(struct trial *trial, const struct probe *probe, json_t **entry, struct error *err);
void trial_close(struct trial *trial);

/* trial_attempt.c: appends `text` with its {words} replaced, and `space` for each space. */
void trial_expand(const struct attempt *attempt, const char *text, char space, struct buffer *out);
/* Runs the row's `prepare`; 0 or ATTEMPT_BROKEN. */
int trial_prepare(struct attempt *attempt);

/* trial_record.c: reads a session's engine from its record. */
int trial_read_engine(struct scene *scene, const char *session, struct error *err);
/* The record's denial of an attempt that began at `since`, which the caller releases; or NULL. With
 * `wait`, it waits a few seconds for one. */
json_t *trial_find_denial(const struct attempt *attempt, uint64_t since, bool wait);
