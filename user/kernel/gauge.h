/* What a cgroup uses, and its limits. Anyone may read these. */
#pragma once

#include <stdint.h>

#define GAUGE_NONE UINT64_MAX /* not counted on this host, or no limit */

struct gauge {
    uint64_t cpu_us; /* since the group was made */
    uint64_t millicpus_max;
    uint64_t memory;
    uint64_t memory_max;
    uint64_t processes;
    uint64_t processes_max;
};

/* `path` is the group's in the hierarchy. */
struct gauge gauge_read(const char *path);
