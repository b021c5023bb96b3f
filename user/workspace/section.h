/* One file's part of a patch, in git's format. */
#pragma once

#include "workspace/changes.h"

enum {
    SECTION_ID_SIZE = 41 /* SHA-1 in hex, and a NUL */
};

struct section_side {
    const char *path;
    unsigned mode; /* git's: 0100644, 0100755, 0120000, or 0 where there is no file */
    struct buffer content;
};

struct section {
    struct section_side before;
    struct section_side after; /* under another path for a rename, which has no content */
    struct buffer text;
    bool binary;
    size_t insertions;
    size_t deletions;
};

unsigned section_mode(const struct version *version);
/* The name that git gives these bytes. */
void section_id(const struct buffer *content, char out[SECTION_ID_SIZE]);
/* Fills the rest from the two sides. The text stays empty if git would see no difference. Without
 * `whole`, binary contents are not encoded. */
int section_write(struct section *section, bool whole, struct error *err);
void section_free(struct section *section);
