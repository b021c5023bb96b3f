#include "base/buffer.h"

#include "base/cleanup.h"

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

static bool reserve(struct buffer *buffer, size_t more)
{
    if (buffer->failed || more > SIZE_MAX / 4 - buffer->size) {
        buffer->failed = true;
        return false;
    }
    if (buffer->data && buffer->size + more < buffer->capacity)
        return true;

    const size_t capacity = 2 * (buffer->size + more) + 64;
    char *data = realloc(buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    if (!reserve(buffer, size))
        return;
    if (size > 0)
        memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_puts(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    char *text = NULL;
    va_list args;

    va_start(args, format);
    const int size = vasprintf(&text, format, args);
    va_end(args);
    if (size < 0) {
        buffer->failed = true;
        return;
    }
    buffer_add(buffer, text, (size_t)size);
    free(text);
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    if (size == 0 || size > buffer->size)
        return;
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void wipe_buffer(struct buffer *buffer)
{
    if (buffer->data)
        explicit_bzero(buffer->data, buffer->capacity);
    buffer_free(buffer);
}

void *array_push(void *items, size_t *count, size_t item_size)
{
    char **array = items;

    /* Doubling at each power of two always leaves a spare item, which struct strings uses. */
    if ((*count & (*count - 1)) == 0) {
        char *grown = reallocarray(*array, 2 * *count + 2, item_size);
        if (!grown)
            return NULL;
        *array = grown;
    }
    return memset(*array + (*count)++ * item_size, 0, item_size);
}

int strings_add(struct strings *list, const char *text)
{
    cleanup_free char *copy = strdup(text);
    char **slot = copy ? array_push(&list->items, &list->count, sizeof(*slot)) : NULL;

    if (!slot)
        return -ENOMEM;
    slot[0] = take_pointer(&copy);
    slot[1] = NULL;
    return 0;
}

void strings_free(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

void strings_wipe(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        explicit_bzero(list->items[i], strlen(list->items[i]));
    strings_free(list);
}
