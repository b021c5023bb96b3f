/* Counts by key in bounded memory. A full table drops its smaller half, so a flood of names that
 * each come once cannot keep a frequent one out; what was dropped is counted. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    RANKING_ROWS_HELD = 4096,
    RANKING_ROWS_SHOWN = 100,
    RANKING_CELL_BYTES = 400, /* a longer text is cut */
};

#define RANKING_CELLS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Starts zeroed. */
struct ranking {
    json_t *rows;
    uint64_t total;
    bool failed; /* for want of memory */
};

/* `cells` is name, value, name, value. An empty value is left out of the row. */
void ranking_add(struct ranking *table, uint64_t count, const char *const *cells);
/* {rows, omitted}, largest first; NULL if memory ran out at any time. */
json_t *ranking_json(const struct ranking *table);
void ranking_free(struct ranking *table);

/* Adds, but stops at the largest number that every reader of JSON holds exactly. */
void ranking_count(uint64_t *sum, uint64_t count);
