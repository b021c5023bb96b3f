/* Reading the report, whose members docs/review.md lists. A path is keys between dots, and what is
 * missing reads as NULL, "" or 0. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

json_t *report_get(const json_t *object, const char *path);
const char *report_text(const json_t *object, const char *path);
long long report_number(const json_t *object, const char *path);
bool report_is(const json_t *object, const char *path, const char *text);
/* The probe's verdict, or "not on the record" for one that held without its denial. */
const char *report_standing(const json_t *probe);
/* How many probes have that verdict; of one wall, unless `wall` is NULL. */
size_t report_count(const json_t *report, const char *wall, const char *verdict);
/* "s" unless there is one. */
const char *report_plural(long long count);

/* report_result.c: the report's `result`, from its other members; NULL without memory. */
json_t *report_result(const json_t *report);
