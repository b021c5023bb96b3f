/* Builds TLS ClientHellos, for the tests of the parser and of the wall. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>
#include <string.h>

struct hello_shape {
    const char *name;        /* or NULL */
    const char *second_name; /* in an extension of its own */
    size_t before;           /* bytes of another extension before the name, as a key share is */
    size_t after;
};

static inline void hello_put(struct buffer *out, size_t value, size_t size)
{
    while (size-- > 0)
        buffer_add(out, &(uint8_t){(uint8_t)(size < sizeof(value) ? value >> 8 * size : 0)}, 1);
}

static inline void hello_put_name(struct buffer *out, const char *name)
{
    if (!name)
        return;
    hello_put(out, 0, 2);
    hello_put(out, strlen(name) + 5, 2);
    hello_put(out, strlen(name) + 3, 2);
    hello_put(out, strlen(name), 3);
    buffer_puts(out, name);
}

static inline void hello_put_filler(struct buffer *out, size_t type, size_t size)
{
    if (size == 0)
        return;
    hello_put(out, type, 2);
    hello_put(out, size, 2);
    hello_put(out, 0, size);
}

static inline void hello_build(const struct hello_shape *shape, struct buffer *out)
{
    enum {
        FIXED = 2 + 32 + 33 + 4 + 2 + 2
    };
    struct buffer extensions = {0};

    hello_put_filler(&extensions, 0x0a0a, shape->before);
    hello_put_name(&extensions, shape->name);
    hello_put_name(&extensions, shape->second_name);
    hello_put_filler(&extensions, 0x1a1a, shape->after);

    hello_put(out, 0x160301, 3);
    hello_put(out, 4 + FIXED + extensions.size, 2);
    hello_put(out, 1, 1);
    hello_put(out, FIXED + extensions.size, 3);
    hello_put(out, 0x0303, 2);
    hello_put(out, 0, 32); /* random */
    hello_put(out, 32, 1);
    hello_put(out, 0, 32);         /* session id */
    hello_put(out, 0x00021301, 4); /* one cipher suite */
    hello_put(out, 0x0100, 2);     /* no compression */
    hello_put(out, extensions.size, 2);
    buffer_add(out, extensions.data, extensions.size);
    buffer_free(&extensions);
}
