/* What a shell printed, in bounded memory: its beginning and its end. Starts zeroed. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

enum {
    TRANSCRIPT_HALF = 16 << 10
};

struct transcript {
    uint64_t size; /* of all that was added */
    char head[TRANSCRIPT_HALF];
    char tail[TRANSCRIPT_HALF]; /* a ring */
};

void transcript_add(struct transcript *transcript, const char *bytes, size_t size);
/* Appends it as valid UTF-8 without NUL, says what was left out, and empties it. */
void transcript_take(struct transcript *transcript, struct buffer *out);
