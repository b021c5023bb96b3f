/* Which lines of a record a reader wants. A zeroed filter passes all. */
#pragma once

#include "audit/line_head.h"
#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct filter {
    uint32_t types; /* sets, as the functions below fill them; an empty one passes all */
    uint32_t verdicts;
    uint64_t since; /* on clock_wall(), and included */
    uint64_t until; /* not included; 0 for no end */
};

/* Each takes names between commas. */
int filter_add_types(struct filter *filter, const char *list, struct error *err);
int filter_add_verdicts(struct filter *filter, const char *list, struct error *err);
bool filter_passes_head(const struct filter *filter, const struct line_head *head);
bool filter_passes(const struct filter *filter, const json_t *line);
