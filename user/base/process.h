/* Ways for a process to give up descriptors, rights and secrets. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

/* Closes every descriptor but those in `keep`, which it sorts. Negative entries are skipped. */
int process_close_others(int *keep, size_t count);
/* Moves each fds[i] to the number i, where it stays open across an exec, and closes every other
 * descriptor. For a negative entry, that number is closed. Even after a failure, `fds` has their
 * current numbers. */
int process_place_descriptors(int *fds, size_t count);
/* For a process that has taken a member's ids: leaves root's session keyring, and gives up every
 * way to gain a right by exec. */
int process_disown(void);
/* Leaves only the capabilities whose bits are set in `kept`, and no way to gain any by exec. */
int process_limit_capabilities(uint64_t kept);
/* Becomes `id` as user and group, for good: no other group, no capability, not traceable. */
int process_become(uid_t id);
/* Keeps this process from tracing, and since Linux 6.12 from signalling, other helpers with its
 * uid. Needs no_new_privs. Does nothing on a kernel without Landlock. */
int process_seclude(void);
/* Sets `limits`, indexed by resource, capped at the current hard limits. RLIMIT_CORE stays. */
int process_adopt_limits(const struct rlimit limits[RLIM_NLIMITS]);
/* Gives every signal its default action. */
void process_reset_signals(void);
/* Raises a blocked signal, lets it take effect, and blocks it again. */
void process_raise_blocked(int signal);
/* Overwrites and clears `environ`, since any variable may hold a credential. */
void process_wipe_environment(void);
/* Overwrites a NULL-terminated list of variables, such as a client's. `variables` may be NULL. */
void process_wipe_variables(char *const *variables);
