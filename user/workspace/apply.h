/* Makes a session's changes on the host. */
#pragma once

#include "workspace/choice.h"
#include "workspace/recap.h"

struct apply_report {
    struct recap made;
    size_t already;           /* made by an earlier run */
    struct strings held;      /* what to name to release the changes that were held back */
    struct strings conflicts; /* if there are any, nothing was changed */
};

/* `set` must be open for writing. With `force`, the host's changes to the same paths are
 * overwritten, and what was applied before is applied again. */
int apply_changes(const struct caller *caller, struct change_set *set, const struct choice *choice,
                  bool force, struct apply_report *report, struct error *err);
void apply_report_free(struct apply_report *report);
