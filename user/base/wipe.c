#include "base/wipe.h"

#include <gmp.h>
#include <stdlib.h>
#include <string.h>

enum {
    STACK_WIPED = 16 << 10
};

__attribute__((noinline)) void wipe_stack(void)
{
    char below[STACK_WIPED];

    explicit_bzero(below, sizeof(below));
}

static void free_wiped(void *block, size_t size)
{
    explicit_bzero(block, size);
    free(block);
}

void wipe_numbers(bool on)
{
    mp_set_memory_functions(NULL, NULL, on ? free_wiped : NULL);
}
