/* What waits at the end of a chunk is any run of token characters, and not just the start of a
 * secret: were it that, a session that can have its own text echoed could tell from the delay
 * whether it had guessed the next character. A server-sent event ends in a newline, so never waits.
 */
#include "broker/scrub.h"

#include <string.h>

static void widen(struct scrub *scrub, const char *text)
{
    for (; *text; text++)
        scrub->alphabet[(unsigned char)*text] = true;
}

int scrub_add(struct scrub *scrub, const char *secret)
{
    const size_t size = strlen(secret);

    if (size == 0 || strings_contain(&scrub->secrets, secret))
        return 0;
    if (size > scrub->longest)
        scrub->longest = size;
    widen(scrub, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=_.~-");
    widen(scrub, secret);
    return strings_add(&scrub->secrets, secret);
}

size_t scrub_apply(const struct scrub *scrub, char *data, size_t size)
{
    size_t waiting = 0;

    for (size_t i = 0; size > 0 && i < scrub->secrets.count; i++) {
        const char *secret = scrub->secrets.items[i];
        const size_t length = strlen(secret);

        for (char *at = data; (at = memmem(at, size - (size_t)(at - data), secret, length));
             at += length)
            memset(at, '*', length);
    }
    while (waiting < size && waiting + 1 < scrub->longest &&
           scrub->alphabet[(unsigned char)data[size - 1 - waiting]])
        waiting++;
    return waiting;
}

void scrub_free(struct scrub *scrub)
{
    for (size_t i = 0; i < scrub->secrets.count; i++)
        explicit_bzero(scrub->secrets.items[i], strlen(scrub->secrets.items[i]));
    strings_free(&scrub->secrets);
    *scrub = (struct scrub){0};
}
