/* A parsed value takes many times the memory of its text, so untrusted text is counted first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether the JSON in `text` has more than about `limit` values. */
bool json_bound_exceeds(const char *text, size_t size, size_t limit);
