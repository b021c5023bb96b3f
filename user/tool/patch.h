/* The diffs of OpenAI's apply_patch tool ("V4A"), which have no line numbers. A hunk begins with
 * any number of "@@ TEXT", each a line to look past; its own lines begin with a space, - or +. A
 * failure is a sentence for the model. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the file that `diff` makes of `file`. */
int patch_apply(const struct buffer *file, const char *diff, struct buffer *out, struct error *err);
/* Appends a new file. Each line of `diff` begins with +. */
int patch_create(const char *diff, struct buffer *out, struct error *err);
