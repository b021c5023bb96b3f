/* Carries out an agenda, with the current rights. Every new file is first written to a staging
 * directory and synced, so a full disk changes nothing and no path ever holds half a file. Files
 * are replaced, never written to: another hard link to one may lie outside the root. */
#pragma once

#include "workspace/agenda.h"

enum commit_times {
    COMMIT_TIMES_KEPT,
    /* Now, so that build tools see the change, and in the session's order, so that they also see
     * what was out of date there. */
    COMMIT_TIMES_RENEWED,
};

int commit_stage(const struct agenda *agenda, enum commit_times times, struct error *err);
int commit_place(const struct agenda *agenda, struct error *err);
/* Removes the staging directory, also one that an interrupted run left. */
int commit_clear(const struct agenda *agenda);
