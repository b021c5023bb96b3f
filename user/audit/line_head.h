/* Each line that cordon writes begins with the same members in the same order, none of which needs
 * an escape. A reader that wants only those can compare bytes, and leave JSON to the other lines.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct line_head {
    uint64_t seq;
    char time[32];
    char session[16];
    char type[16];
    char verdict[8]; /* "" if there is none */
};

/* False unless `text`, which ends with a newline, begins as the writer of version 1 begins a line,
 * and has only printable ASCII. That does not show that the rest is JSON; the line's hash does. */
bool line_head_read(const char *text, size_t size, struct line_head *out);
