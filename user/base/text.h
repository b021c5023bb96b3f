/* Bytes that a user or a session chose, made fit to show. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf" /* in UTF-8 */

/* The length of the well-formed UTF-8 character that the string `text` starts with, or 0. */
size_t text_decode(const void *text, uint32_t *point);
/* Appends `text` as valid UTF-8: each byte that is not becomes \xNN. */
void text_add_utf8(struct buffer *out, const char *text);
/* The same, and control and direction-changing characters become \xNN too, so that the result
 * stays on one line and cannot drive a terminal. */
void text_add_printable(struct buffer *out, const char *text);
/* Whether `text` has only printable ASCII, and letters that are visible, run from left to right
 * and cannot be taken for a quote or a space. */
bool text_is_legible(const char *text);
