/* One session's rules in the guard: the BPF programs that judge execs, credentials and unix
 * sockets. `kernel` must have one open, from kernel_open_guard() or kernel_find_guard(). */
#pragma once

#include "kernel/cgroup.h"
#include "kernel/kernel.h"

#include <cordon/rules.h>

/* Gives the file behind `fd` a role. Any role but FILE_DENIED holds only while `fd` stays open. */
int guard_file(const struct kernel *kernel, uint32_t session, int fd, enum file_role role,
               uint32_t rule);
/* Declares whatever directory has the path `below` from the mount at `top`, now or later. It needs
 * GUARD_BY_PATH, and holds only while `top` stays open. */
int guard_path(const struct kernel *kernel, uint32_t session, int top, const char *below,
               uint32_t rule);
/* guard_file() under GUARD_TARGET, where it holds without `fd`. A `frozen` directory covers only
 * what has not changed since the guard's `since`. */
int guard_file_lasting(const struct kernel *kernel, uint32_t session, int fd, enum file_role role,
                       uint32_t rule, bool frozen);
/* Gives the identity under which guard_file(), or with `lasting` guard_file_lasting(), stores an
 * allow. */
int guard_identify(const struct kernel *kernel, int fd, bool lasting, struct file_identity *out);
/* Undoes FILE_PROGRAM. It may be repeated. */
int guard_withdraw(const struct kernel *kernel, uint32_t session, struct file_identity file);
/* Whether the file itself has FILE_DENIED. */
bool guard_is_denied(const struct kernel *kernel, uint32_t session, struct file_identity file);
/* Whether the published rules let the file behind `fd` start: 1 or 0. */
int guard_would_start(const struct kernel *kernel, uint32_t session, int fd);
int guard_secret(const struct kernel *kernel, int fd, const struct secret_guard *secret);
/* From here on the programs judge the session's processes. */
int guard_publish(const struct kernel *kernel, uint32_t session, const struct session_guard *guard);
/* Removes the session and its rules from the guard. Call it only once the session's last process is
 * gone, or to take the walls off a target. */
int guard_forget(const struct kernel *kernel, uint32_t session);

/* Tests the LSM programs: a process in `group` starts an undeclared program, which must be denied.
 * Where `bpf` is not among the active LSMs, the programs attach and never run: that is
 * -EOPNOTSUPP. */
int guard_try_canary(const struct kernel *kernel, const struct cgroup_group *group,
                     struct error *err);
/* The same for GUARD_KIND_UNIX: the process in `group` connects to sockets outside it. */
int guard_try_unix_canary(const struct kernel *kernel, const struct cgroup_group *group,
                          struct error *err);
/* Allows a program that no rule of the policy names. `lasting` is for a target, and `deadline` is
 * as in struct file_value. */
int guard_grant(const struct kernel *kernel, uint32_t session, int fd, bool lasting,
                uint32_t deadline);
