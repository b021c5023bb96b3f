/* Things that grow: bytes, arrays and lists of strings. All start zeroed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* `data` is NUL-terminated once anything was added. A failed allocation sets `failed` and makes
 * later additions do nothing, so that a run of them needs one check. */
struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Removes the first `size` bytes. */
void buffer_consume(struct buffer *buffer, size_t size);
/* The contents as a string; "" when there are none. */
const char *buffer_text(const struct buffer *buffer);
void buffer_free(struct buffer *buffer);
/* As buffer_free(), and overwrites the bytes first. A buffer that grew has left older copies. */
void wipe_buffer(struct buffer *buffer);

/* Appends a zeroed item to an array and returns it; NULL without memory. `items` is the address of
 * the array's pointer, which may change. The capacity follows from the count, so only this function
 * may allocate the array. The caller frees it with free(). */
void *array_push(void *items, size_t *count, size_t item_size);

/* Owned strings. `items` ends with NULL once anything was added, so it can serve as an argv. */
struct strings {
    char **items;
    size_t count;
};

/* Both append a copy, and fail only with -ENOMEM. */
int strings_add(struct strings *list, const char *text);
int strings_addf(struct strings *list, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool strings_contain(const struct strings *list, const char *text);
/* The value of the first NAME=VALUE with that name, or NULL. It points into the list. */
const char *strings_value(const struct strings *list, const char *name);
void strings_free(struct strings *list);
/* As strings_free(), but overwrites the strings first. */
void strings_wipe(struct strings *list);
