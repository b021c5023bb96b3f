/* What a forked helper gives up. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Closes every descriptor but those in `keep`, which it sorts. Negative entries are skipped. */
int process_close_others(int *keep, size_t count);
/* Leaves only the capabilities whose bits are set in `kept`, and no way to gain any by exec. */
int process_limit_capabilities(uint64_t kept);
/* Becomes `id` as user and group, for good: no other group, no capability, not traceable. */
int process_become(uid_t id);
/* Overwrites the variables that it inherited, any of which may be a credential's source. */
void process_wipe_environment(void);
