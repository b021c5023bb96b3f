/* What a review was asked to do. */
#pragma once

#include "review/probes/options.h"
#include "review/usage/options.h"

#include <jansson.h>

struct review_options {
    json_t *unwalled; /* the host's containers that have no walls, or NULL; borrowed */
    struct attack_options attack;
    struct quarter_options quarter; /* without `since`, from where the last review ended */
    const char *directory;
};
