/* A target's search list, applied to the policy's exact names: in a cluster, `db` is a short name
 * for db.prod.svc.cluster.local. A rule has one meaning, the first of its spellings that exists.
 * The workload cannot choose another by asking for it. */
#pragma once

#include "resolver/name.h"
#include "resolver/view.h"

/* The declared exact name of which `name` is a spelling, perhaps `name` itself; or NULL. Always
 * NULL on the host, and without a search list. The result is the policy's. */
const char *short_name_of(const struct policy *policy, const struct view *view, const char *name);
/* Writes the first spelling from `*cursor` on, which starts at 0. False after the last. */
bool short_name_next(const struct policy *policy, const struct view *view, const char *name,
                     size_t *cursor, char out[NAME_PLAIN_SIZE]);
