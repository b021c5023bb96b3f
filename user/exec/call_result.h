/* How a tool call ended, as its client knows it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct call_result {
    int32_t status;
    bool has_status;
    bool timed_out;
    bool failed;
};

_Static_assert(sizeof(struct call_result) == sizeof(uint64_t), "struct call keeps its size");
