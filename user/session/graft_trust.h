#pragma once

#include "session/graft.h"

/* Puts the broker's CA, in PEM, in /run/broker and at the end of each of the target's bundles. */
int graft_trust(struct graft *graft, const char *authority, struct error *err);
