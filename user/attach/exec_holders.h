/* The kernel lets every exec through once the last descriptor of a fanotify group is closed. So two
 * processes without privilege do nothing but hold one, and each replaces the other if it dies.
 * Without a keeper, execs then wait for the next. The two end with the target. */
#pragma once

#include "kernel/cgroup.h"

/* For root. `live` is the real live directory. Earlier holders are dismissed once these stand.
 * Returns a descriptor for exec_holders_dismiss(). */
int exec_holders_start(int live, int gate, const struct cgroup_group *group, struct error *err);
/* For root: returns such a descriptor for the holders that there are. */
int exec_holders_open(int live);
/* For root: returns a copy of their fanotify group, or -ESRCH. */
int exec_holders_borrow(int holders);
/* Does nothing if `holders` is negative. */
void exec_holders_dismiss(int holders);
