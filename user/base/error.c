#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void compose(struct error *err, const char *tail,
                                                          const char *format, va_list args)
{
    struct error next; /* an argument may point into `err` */

    vsnprintf(next.text, sizeof(next.text), format, args);
    if (tail) {
        strncat(next.text, ": ", sizeof(next.text) - strlen(next.text) - 1);
        const size_t used = strlen(next.text);
        const size_t size = strnlen(tail, sizeof(next.text) - used - 1);
        memcpy(next.text + used, tail, size);
        next.text[used + size] = '\0';
    }
    *err = next;
}

int error_set(struct error *err, int code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(err, NULL, format, args);
    va_end(args);
    return -code;
}

int error_code(struct error *err, int rc, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(err, strerror(-rc), format, args);
    va_end(args);
    return rc;
}

int error_errno(struct error *err, const char *format, ...)
{
    const int code = errno > 0 ? errno : EIO;
    va_list args;

    va_start(args, format);
    compose(err, strerror(code), format, args);
    va_end(args);
    return -code;
}

int error_wrap(struct error *err, int rc, const char *format, ...)
{
    const struct error inner = *err;
    va_list args;

    va_start(args, format);
    compose(err, inner.text, format, args);
    va_end(args);
    return rc;
}

int error_memory(struct error *err)
{
    return error_set(err, ENOMEM, "out of memory");
}
