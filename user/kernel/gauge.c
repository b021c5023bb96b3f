#include "kernel/gauge.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "kernel/cgroup.h"

#include <fcntl.h>
#include <string.h>

enum {
    TEXT_BYTES_MAX = 4096,
    MILLI = 1000,
};

/* The number that is the file's `index`th word, from 0. v1 writes no limit as -1, or as a number
 * near 2^63, and v2 as "max". */
static uint64_t read_number(int directory, const char *name, int index)
{
    cleanup(buffer_free) struct buffer text = {0};

    if (directory < 0 || file_read(directory, name, TEXT_BYTES_MAX, &text) < 0)
        return GAUGE_NONE;

    const char *word = buffer_text(&text);
    for (; index > 0; index--)
        word += strcspn(word, " ") + (strchr(word, ' ') != NULL);

    const uint64_t number = *word >= '0' && *word <= '9' ? strtoull(word, NULL, 10) : GAUGE_NONE;
    return number >> 62 ? GAUGE_NONE : number;
}

/* A hybrid host has these controllers in hierarchies of their own. */
static int open_v1(const char *controller, const char *group)
{
    char path[PATH_MAX];

    return path_format(path, "/sys/fs/cgroup/%s%s", controller, group)
               ?: file_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
}

static uint64_t share_of(uint64_t quota, uint64_t period)
{
    return quota == GAUGE_NONE || period == GAUGE_NONE || period == 0 ? GAUGE_NONE
                                                                      : quota * MILLI / period;
}

struct gauge gauge_read(const char *path)
{
    cleanup(cgroup_group_close) struct cgroup_group group = CGROUP_GROUP_NONE;
    cleanup_close int pids = open_v1("pids", path);
    cleanup_close int memory = open_v1("memory", path);
    cleanup_close int cpu = open_v1("cpu", path);
    struct error ignored;

    cgroup_group_open(path, &group, &ignored);

    const int v2 = group.fd;
    return (struct gauge){
        .cpu_us = read_number(v2, "cpu.stat", 1),
        .millicpus_max =
            cpu < 0 ? share_of(read_number(v2, "cpu.max", 0), read_number(v2, "cpu.max", 1))
                    : share_of(read_number(cpu, "cpu.cfs_quota_us", 0),
                               read_number(cpu, "cpu.cfs_period_us", 0)),
        .memory = memory < 0 ? read_number(v2, "memory.current", 0)
                             : read_number(memory, "memory.usage_in_bytes", 0),
        .memory_max = memory < 0 ? read_number(v2, "memory.max", 0)
                                 : read_number(memory, "memory.limit_in_bytes", 0),
        .processes = read_number(pids < 0 ? v2 : pids, "pids.current", 0),
        .processes_max = read_number(pids < 0 ? v2 : pids, "pids.max", 0),
    };
}
