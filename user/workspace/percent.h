/* File names in JSON. A name is any bytes and JSON is Unicode, so '%' and each byte outside
 * printable ASCII are written as %XX. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* Each gives NULL on failure. */
json_t *percent_encode(const char *bytes);
char *percent_decode(const json_t *string);
json_t *percent_encode_all(const struct strings *list);

int percent_decode_all(const json_t *array, struct strings *list);
