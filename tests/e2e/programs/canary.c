/* Tries the canary with maps that no program reads, as when LSM programs attach and never run,
 * and prints the finding. Exits 0 only if the canary trusted them. */
#include "base/cleanup.h"
#include "kernel/guard.h"

#include <bpf/bpf.h>

int main(int argc, char **argv)
{
    struct cgroup_group group = CGROUP_GROUP_NONE;
    struct kernel kernel = {0};
    struct error err = {"trusted"};
    struct error ignored;
    char name[24];

    (void)argv;
    if (argc > 1) /* this is the canary itself */
        return 0;
    kernel.maps[MAP_LOSSES] = bpf_map_create(BPF_MAP_TYPE_HASH, NULL, 4, sizeof(uint64_t), 1, NULL);
    kernel.maps[MAP_GUARDS] =
        bpf_map_create(BPF_MAP_TYPE_HASH, NULL, 4, sizeof(struct session_guard), 1, NULL);
    snprintf(name, sizeof(name), "canary-%d", getpid());

    const int rc =
        cgroup_group_create(name, &group, &err) ?: guard_try_canary(&kernel, &group, &err);
    cgroup_group_remove(&group, &ignored);
    puts(err.text);
    return rc < 0;
}
