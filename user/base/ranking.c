/* A row is a key that holds its cells, and a count. It becomes an object only if it is shown. */
#include "base/ranking.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/text_json.h"

#include <string.h>

#define SEPARATOR "\xff" /* which no UTF-8 holds */
#define COUNT_MAX ((UINT64_C(1) << 53) - 1)

struct ranked {
    const char *key;
    uint64_t count;
};

void ranking_count(uint64_t *sum, uint64_t count)
{
    *sum = count > COUNT_MAX - *sum ? COUNT_MAX : *sum + count;
}

static uint64_t count_of(const json_t *row)
{
    return (uint64_t)json_integer_value(row);
}

static int by_rank(const void *first, const void *second)
{
    const struct ranked *a = first, *b = second;

    return a->count == b->count ? strcmp(a->key, b->key) : a->count > b->count ? -1 : 1;
}

static struct ranked *rank(json_t *rows)
{
    struct ranked *ranks = calloc(json_object_size(rows) + 1, sizeof(*ranks));
    size_t count = 0;
    const char *key;
    json_t *row;

    if (!ranks)
        return NULL;
    json_object_foreach(rows, key, row)
        ranks[count++] = (struct ranked){key, count_of(row)};
    qsort(ranks, count, sizeof(*ranks), by_rank);
    return ranks;
}

static void make_room(struct ranking *table)
{
    cleanup_free struct ranked *ranks = rank(table->rows);

    table->failed |= !ranks;
    for (size_t i = RANKING_ROWS_HELD / 2; ranks && i < RANKING_ROWS_HELD; i++)
        json_object_del(table->rows, ranks[i].key);
}

static json_t *new_row(const struct ranked *ranked)
{
    cleanup(json_decrefp) json_t *row = json_object();
    cleanup_free char *cells = strdup(ranked->key);

    for (char *rest = cells; rest && *rest;) {
        const char *name = strsep(&rest, SEPARATOR);
        const char *value = strsep(&rest, SEPARATOR);

        if (value && *value && json_object_set_new(row, name, text_json(value)) < 0)
            return NULL;
    }
    if (!cells || json_object_set_new(row, "count", json_integer((json_int_t)ranked->count)) < 0)
        return NULL;
    return json_incref(row);
}

static void add_cell(struct buffer *key, const char *text)
{
    const size_t start = key->size;

    buffer_add(key, text, strnlen(text, RANKING_CELL_BYTES));
    for (size_t i = start; i < key->size; i++)
        if (key->data[i] == SEPARATOR[0])
            key->data[i] = '?';
    buffer_puts(key, SEPARATOR);
}

void ranking_add(struct ranking *table, uint64_t count, const char *const *cells)
{
    cleanup(buffer_free) struct buffer key = {0};

    while (*cells)
        add_cell(&key, *cells++);
    table->rows = table->rows ?: json_object();
    table->failed |= key.failed;
    if (table->failed)
        return;

    json_t *row = json_object_get(table->rows, key.data);
    if (!row && json_object_size(table->rows) == RANKING_ROWS_HELD)
        make_room(table);
    if (!row && json_object_set_new_nocheck(table->rows, key.data, row = json_integer(0)) < 0) {
        table->failed = true;
        return;
    }

    uint64_t sum = count_of(row);
    ranking_count(&sum, count);
    ranking_count(&table->total, count);
    json_integer_set(row, (json_int_t)sum);
}

json_t *ranking_json(const struct ranking *table)
{
    cleanup_free struct ranked *ranks = rank(table->rows);
    cleanup(json_decrefp) json_t *rows = json_array();
    uint64_t shown = 0;

    if (!ranks || table->failed)
        return NULL;
    for (size_t i = 0; ranks[i].key && i < RANKING_ROWS_SHOWN; i++) {
        if (json_array_append_new(rows, new_row(&ranks[i])) < 0)
            return NULL;
        ranking_count(&shown, ranks[i].count);
    }
    return json_pack("{sO sI}", "rows", rows, "omitted", (json_int_t)(table->total - shown));
}

void ranking_free(struct ranking *table)
{
    json_decrefp(&table->rows);
}
