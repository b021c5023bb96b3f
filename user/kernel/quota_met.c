/* The part of quota.h that only a supervisor needs. */
#include "kernel/quota.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static bool take_alarm(const struct quota *quota)
{
    return quota->alarm >= 0 && eventfd_read(quota->alarm, &(eventfd_t){0}) == 0;
}

uint64_t quota_count(const struct quota *quota, const char *field)
{
    char text[512] = "\n";

    take_alarm(quota);
    if (quota->counters < 0 || pread(quota->counters, text + 1, sizeof(text) - 2, 0) < 0)
        return 0;

    const char *line = strstr(text, field);
    return line ? strtoull(line + strlen(field), NULL, 10) : 0;
}

bool quota_was_met(const struct quota *quota)
{
    return take_alarm(quota) || quota_count(quota, quota->field) > 0;
}
