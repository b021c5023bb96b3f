/* A diff, a NUL, and the file. A diff that applies and has no line with + or - changes nothing. */
#include "tool/patch.h"
#include "base/cleanup.h"

#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *diff = (const char *)data;
    const uint8_t *end = memchr(data, '\0', size);
    cleanup(buffer_free) struct buffer file = {0};
    cleanup(buffer_free) struct buffer out = {0};
    struct error err;

    if (!end)
        return 0;
    buffer_add(&file, end + 1, size - (size_t)(end + 1 - data));
    if (patch_apply(&file, diff, &out, &err) == 0 && !strpbrk(diff, "+-") &&
        (out.size != file.size || memcmp(buffer_text(&out), buffer_text(&file), out.size) != 0))
        abort();
    patch_create(diff, &out, &err);
    return 0;
}
