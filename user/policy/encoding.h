/* From the bytes that an editor saved to the text that it showed. */
#pragma once

#include "policy/policy.h"

/* Turns `bytes` into UTF-8 with no byte-order mark and LF line ends, fit for libyaml.
 * `file` is for messages. */
int encoding_normalise(const char *file, struct buffer *bytes, struct error *err);
/* The line and column, in characters, of the byte at `offset` of such text. */
struct origin encoding_locate(const char *file, const char *text, size_t offset);
