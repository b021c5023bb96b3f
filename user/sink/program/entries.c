#include "sink/program/entries.h"

#include <stdlib.h>

bool entries_next(const struct buffer *input, size_t *at, struct entry *out)
{
    const char *text = buffer_text(input);
    char *space = NULL;
    const size_t size = strtoul(text + *at, &space, 10);
    const size_t start = (size_t)(space - text) + 1;

    if (*space != ' ' || size > input->size - start)
        return false;
    *out = (struct entry){space + 1, size};
    *at = start + size;
    return true;
}
