/* What a model is told of its call. Starts zeroed. */
#pragma once

#include "base/buffer.h"

struct answer {
    struct buffer text;
    bool is_error;
};

/* Adds a line in cordon's own voice. */
void answer_note(struct answer *answer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The same, and makes the answer an error. Returns 0: it is the model's failure, not cordon's. */
int answer_fail(struct answer *answer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Adds the denials, and what a model can do about them. */
void answer_denials(struct answer *answer, const struct strings *denials);
void answer_free(struct answer *answer);
