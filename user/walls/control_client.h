/*
 * How other commands reach a live session. Its socket lies in a directory that only root can enter.
 */
#pragma once

#include "walls/grant.h"

#include <stdbool.h>

/* Whether the session has a supervisor, and has not begun to end. */
bool control_is_serving(const struct places *places, const char *id);
/* Ends the wait of what `offered`, from grant_offer(), would have allowed. If that fails, the wait
 * ends at its deadline. */
void control_decline(const struct request *request, const char *id,
                     const struct grant_order *offered);
/* Has a keeper take its walls down. Returns once its session has ended. */
int control_detach(const struct request *request, const char *id, struct error *err);
