#include "base/random.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/*
 * nettle's callback cannot fail, so on failure it gives fixed bytes that end nettle's retries. A
 * signature with that known nonce would reveal the key.
 */
void random_for_nettle(void *failed, size_t size, uint8_t *out)
{
    if (TEMP_FAILURE_RETRY(getrandom(out, size, 0)) != (ssize_t)size) {
        memset(out, 1, size);
        *(bool *)failed = true;
    }
}
