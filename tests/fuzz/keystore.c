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
    const struct buffer old = {.data = (char *)data, .size = bar ? (size_t)(bar - data) : size};
    cleanup_free char *pem = strndup((const char *)data + old.size, size - old.size);
    cleanup(buffer_free) struct buffer merged = {0};
    cleanup(buffer_free) struct buffer again = {0};

    if (keystore_merge(&old, pem, &merged) < 0 || keystore_merge(&merged, "", &again) < 0 ||
        again.size != merged.size || memcmp(again.data, merged.data, merged.size) != 0)
        abort();
    return 0;
}
