/* --resume: an earlier session's unapplied changes are made through the new session's overlay, as
 * its command would make them, so that they are the new session's own from then on. */
#pragma once

#include "workspace/changes.h"
#include "workspace/notes.h"
#include "workspace/workspace.h"

/* Opens the earlier changes, if there are any, and checks that they suit the new session. */
int resume_open(const struct workspace_request *request, const struct notes *notes,
                struct change_set *set, struct error *err);
/* A path that the host has changed meanwhile gets the earlier session's version, and goes into
 * `notes` so that it stays a conflict. */
int resume_carry(const struct workspace_request *request, struct change_set *set,
                 enum root_kind kind, int host, int overlay, struct notes_root *notes,
                 struct error *err);
