/* Whatever parses has one canonical text, which parses to the same and is canonical itself. */
#include "policy/destination.h"
#include "base/cleanup.h"
#include "policy/port_map.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool same(const struct destination *a, const struct destination *b)
{
    return a->kind == b->kind && a->protocols == b->protocols && a->tls == b->tls &&
           strcmp(a->name ?: "", b->name ?: "") == 0 && address_equal(&a->network, &b->network) &&
           a->prefix == b->prefix && a->port_low == b->port_low && a->port_high == b->port_high;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_free char *text = strndup((const char *)data, size);
    struct port_map map;

    if (port_map_parse(text, &map, &(struct error){""}) == 0 && map.port == 0)
        abort();
    for (enum destination_use use = DESTINATION_TO_ALLOW; use <= DESTINATION_TO_ASK; use++) {
        cleanup(destination_free) struct destination first = {0};
        cleanup(destination_free) struct destination second = {0};
        cleanup(buffer_free) struct buffer canonical = {0};
        struct error err;

        if (destination_parse(text, use, &first, &err) < 0)
            continue;
        destination_format(&first, use, &canonical);
        if (destination_parse(canonical.data, use, &second, &err) < 0 || !same(&first, &second))
            abort();
    }
    return 0;
}
