#include "proxy/reply.h"

#include <ctype.h>
#include <errno.h>

#define STATUS_LINE "HTTP/1.# ###" /* # is a digit */

enum {
    STATUS_AT = sizeof("HTTP/1.# ") - 1,
    STATUS_END = sizeof(STATUS_LINE) - 1,
    STATUS_INTERIM = 100,
    STATUS_FINAL = 200,
};

/* Judges as much of the status line as has come. */
static int check_start(const char *head, size_t size)
{
    for (size_t i = 0; i < size && i < STATUS_END; i++)
        if (STATUS_LINE[i] == '#' ? !isdigit((unsigned char)head[i]) : head[i] != STATUS_LINE[i])
            return -EBADMSG;
    return size > STATUS_END && !isspace((unsigned char)head[STATUS_END]) ? -EBADMSG : 0;
}

/* The size up to and with the first empty line, or 0. A line may end without its CR. */
static size_t size_of_head(const char *head, size_t size)
{
    for (size_t i = STATUS_END + 1; i < size; i++)
        if (head[i] == '\n' && head[i - (head[i - 1] == '\r' ? 2 : 1)] == '\n')
            return i + 1;
    return 0;
}

int reply_parse(const char *bytes, size_t size, unsigned *status)
{
    size_t used = 0;

    size = size < REPLY_BYTES_MAX ? size : REPLY_BYTES_MAX;
    do {
        const char *head = bytes + used;
        const size_t taken = size_of_head(head, size - used);

        if (check_start(head, size - used) < 0 || (!taken && size == REPLY_BYTES_MAX))
            return -EBADMSG;
        if (!taken)
            return 0;
        *status = 0;
        for (size_t i = STATUS_AT; i < STATUS_END; i++)
            *status = 10 * *status + (unsigned)(head[i] - '0');
        used += taken;
    } while (*status >= STATUS_INTERIM && *status < STATUS_FINAL);
    return *status < STATUS_FINAL ? -EBADMSG : (int)used;
}
