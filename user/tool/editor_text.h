/* What the editor does to a file's bytes. A failure is a sentence for the model. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    EDITOR_VIEW_MAX = 64 * 1024, /* bytes in one answer */
};

struct edit {
    struct buffer content; /* the whole new file */
    size_t first, last;    /* the lines of the new text */
};

void edit_free(struct edit *edit);

size_t editor_count_lines(const struct buffer *file);
/* Appends those lines that exist, numbered from 1, as valid UTF-8. */
void editor_show(const struct buffer *file, size_t first, size_t last, struct buffer *out);
int editor_replace(const struct buffer *file, const char *old, const char *new, struct edit *out,
                   struct error *err);
/* After line `after`; 0 is the start. */
int editor_insert(const struct buffer *file, long long after, const char *text, struct edit *out,
                  struct error *err);
