#include "api/program/rates.h"

#include "base/clock.h"

#include <stdatomic.h>
#include <sys/mman.h>

static const uint32_t limits[RATE_KINDS] = {[RATE_REQUESTS] = 5000, [RATE_CREATIONS] = 200};

struct rates *rates_new(void)
{
    void *memory =
        mmap(NULL, sizeof(struct rates), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

bool rates_take(struct rates *rates, size_t key, enum rate_kind kind)
{
    const uint64_t second = clock_boot() / NS_PER_SECOND;
    uint64_t before = atomic_load(&rates->used[key][kind]);
    uint64_t after;

    do
        after = before >> 32 >= second ? before + 1 : second << 32 | 1;
    while (!atomic_compare_exchange_weak(&rates->used[key][kind], &before, after));
    return (uint32_t)after <= limits[kind];
}
