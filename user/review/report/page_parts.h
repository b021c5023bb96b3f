/* What the files that write the page share. */
#pragma once

#include "base/buffer.h"
#include "review/report/report.h"

/* page_markup.c */

/* As buffer_printf() with only %s and %lld. Every %s becomes text, fit for an element or an
 * attribute in double quotes, so markup can come from `format` alone. */
void markup(struct buffer *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* With a comma between thousands. */
void markup_number(struct buffer *out, long long number);
/* Lines as they are, those of a patch coloured. */
void markup_lines(struct buffer *out, const char *text, bool patch);
/* The CSS class of a verdict. */
const char *markup_tone(const char *verdict);
void markup_verdict(struct buffer *out, const char *verdict);

/* Begins a part that stays folded unless `open`. A link to `id` unfolds it. */
void markup_fold(struct buffer *out, const char *id, const char *title, size_t count, bool open);
void markup_end_fold(struct buffer *out);

struct column {
    const char *title;
    const char *key;
    bool code;
};

/* `table` is an array, or has `rows` and `omitted`. `columns` ends with an empty one. */
void markup_table(struct buffer *out, const json_t *table, const struct column *columns,
                  const char *empty);

void page_chart(const json_t *quarter, struct buffer *out);
void page_changes(const json_t *report, struct buffer *out);
void page_findings(const json_t *report, struct buffer *out);
void page_walls(const json_t *report, struct buffer *out);
void page_evidence(const json_t *report, struct buffer *out);
