/* The older parts of a record. record.START-END.jsonl holds the bytes of the stream from START up
 * to END, and gains .gz once compressed; record.jsonl goes on from the highest END. So the names
 * alone say where everything is, and each change to them is one rename. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum {
    PART_NAME_SIZE = 64
};

/* `end` is 0 for none. */
struct part {
    off_t start;
    off_t end;
};

struct parts {
    struct part next;  /* the first that ends after the offset that was asked for */
    struct part plain; /* the first that is not compressed */
    struct part last;
};

/* Returns a negative errno on failure. */
int parts_survey(int directory, off_t offset, struct parts *out);
const char *part_name(struct part part, bool compressed, char out[PART_NAME_SIZE]);
