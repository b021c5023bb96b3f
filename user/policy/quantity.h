/* Amounts as people write them. Each takes a decimal fraction and any letter case, and fails with
 * -EINVAL or -ERANGE and a sentence that quotes the text. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum {
    QUANTITY_TEXT_SIZE = 32
};

/* "500ms", "1.5h", "1h30m", "2d", "1w", "10 minutes". Only 0 goes without a unit. */
int quantity_parse_duration(const char *text, uint64_t *ns, struct error *err);
/* "512M", "1.5G", "2GiB". K, M, G and T are powers of 1024 however spelled; no unit is bytes. */
int quantity_parse_size(const char *text, uint64_t *bytes, struct error *err);
/* "2", "0.5", "500m". */
int quantity_parse_cpus(const char *text, uint64_t *millicpus, struct error *err);
/* A whole number. */
int quantity_parse_count(const char *text, uint64_t *count, struct error *err);

/* In the largest unit that loses nothing, so that the text reads back to the same value. */
const char *quantity_format_duration(uint64_t ns, char out[QUANTITY_TEXT_SIZE]);
const char *quantity_format_size(uint64_t bytes, char out[QUANTITY_TEXT_SIZE]);
const char *quantity_format_cpus(uint64_t millicpus, char out[QUANTITY_TEXT_SIZE]);
