/* The input is a keystore, a "|", and PEM. What they are merged into is a keystore that keeps all
 * its entries when it is merged again. */
#include "config/keystore.h"

#include "base/cleanup.h"

#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *bar = memchr(data, '|', size);
    const size_t old = bar ? (size_t)(bar - data) : size;
    cleanup_free char *pem = strndup((const char *)data + old, size - old);
    cleanup(buffer_free) struct buffer merged = {0};
    cleanup(buffer_free) struct buffer again = {0};

    buffer_add(&merged, data, old);
    if (keystore_extend(&merged, pem) < 0)
        abort();
    buffer_add(&again, merged.data, merged.size);
    if (keystore_extend(&again, "") < 0 || again.size != merged.size ||
        memcmp(again.data, merged.data, merged.size) != 0)
        abort();
    return 0;
}
