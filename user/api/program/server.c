#include "api/program/server.h"

#include "protocol/ask.h"
#include "service/client.h"

#include <nettle/base16.h>
#include <nettle/memops.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

bool server_secrets_match(const char *first, const char *second)
{
    uint8_t digests[2][DIGEST_SIZE];

    digest_bytes(first, strlen(first), digests[0], DIGEST_SIZE);
    digest_bytes(second, strlen(second), digests[1], DIGEST_SIZE);
    return *first && memeql_sec(digests[0], digests[1], DIGEST_SIZE);
}

const char *server_random_text(char *out, size_t size)
{
    uint8_t bytes[DIGEST_SIZE];

    /* Up to 256 bytes never come short. */
    if (size / 2 > sizeof(bytes) || getrandom(bytes, size / 2, 0) < 0)
        abort();
    base16_encode_update(out, size / 2, bytes);
    out[size - 1] = '\0';
    return out;
}

int server_reach_service(const struct server *server, struct error *err)
{
    if (monitor_has_line() || service_greet(&server->request.places, err) == 0)
        return 0;
    service_explain_absence(&server->request, err);
    return -EHOSTDOWN;
}
