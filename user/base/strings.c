/* The functions on lists of strings that the monitor has no use for. */
#include "base/buffer.h"

#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "base/file.h"

#include <stdarg.h>
#include <string.h>

int strings_addf(struct strings *list, const char *format, ...)
{
    char *text = NULL;
    va_list args;

    va_start(args, format);
    const int size = vasprintf(&text, format, args);
    va_end(args);
    if (size < 0)
        return -ENOMEM;

    const int rc = strings_add(list, text);
    explicit_bzero(text, (size_t)size);
    free(text);
    return rc;
}

const char *strings_value(const struct strings *list, const char *name)
{
    const size_t size = strlen(name);

    for (size_t i = 0; i < list->count; i++)
        if (strncmp(list->items[i], name, size) == 0 && list->items[i][size] == '=')
            return list->items[i] + size + 1;
    return NULL;
}

bool strings_contain(const struct strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

int strings_pack(char *const *items)
{
    cleanup(buffer_free) struct buffer bytes = {0};

    for (; items && *items; items++)
        buffer_add(&bytes, *items, strlen(*items) + 1);
    return bytes.failed ? -ENOMEM : file_in_memory(buffer_text(&bytes), bytes.size);
}

int strings_unpack(int fd, size_t limit, struct strings *out)
{
    cleanup(buffer_free) struct buffer bytes = {0};
    int rc = fd < 0 ? 0 : lseek(fd, 0, SEEK_SET) < 0 ? -errno : file_read_fd(fd, limit, &bytes);

    for (size_t at = 0; rc == 0 && at < bytes.size; at += strlen(bytes.data + at) + 1)
        rc = strings_add(out, bytes.data + at);
    return rc;
}
