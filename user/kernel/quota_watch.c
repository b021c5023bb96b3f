/* The part of quota.h that needs only descriptors, and so neither root nor libcgroup. */
#include "kernel/quota.h"

#include "base/cleanup.h"

void quotas_init(struct quotas *quotas)
{
    quotas->shared_memory = false;
    for (size_t i = 0; i < QUOTA_KINDS; i++)
        quotas->of[i] = (struct quota){.tasks = -1, .counters = -1, .alarm = -1};
}

void quotas_close(struct quotas *quotas)
{
    for (size_t i = 0; i < QUOTA_KINDS; i++) {
        closep(&quotas->of[i].tasks);
        closep(&quotas->of[i].counters);
        closep(&quotas->of[i].alarm);
    }
}
