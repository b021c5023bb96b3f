#include "base/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

static const struct address mapped = {{[10] = 0xff, [11] = 0xff}};

struct address address_from_v4(const void *four_bytes)
{
    struct address address = mapped;

    memcpy(&address.bytes[12], four_bytes, 4);
    return address;
}

bool address_is_v4(const struct address *address)
{
    return memcmp(address, &mapped, 12) == 0;
}

bool address_is_loopback(const struct address *address)
{
    static const struct address one = {{[15] = 1}};

    return address_is_v4(address) ? address->bytes[12] == 127 : address_equal(address, &one);
}

bool address_equal(const struct address *a, const struct address *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

bool address_in_network(const struct address *address, const struct address *network,
                        unsigned prefix)
{
    const unsigned whole = prefix / 8;
    const unsigned rest = prefix % 8;

    if (address_is_v4(address) != address_is_v4(network) || memcmp(address, network, whole) != 0)
        return false;
    return rest == 0 || (address->bytes[whole] ^ network->bytes[whole]) >> (8 - rest) == 0;
}

int address_parse(const char *text, struct address *out)
{
    struct in_addr v4;

    if (inet_pton(AF_INET, text, &v4) == 1) {
        *out = address_from_v4(&v4);
        return 0;
    }
    return inet_pton(AF_INET6, text, out->bytes) == 1 ? 0 : -EINVAL;
}

const char *address_format(const struct address *address, char out[INET6_ADDRSTRLEN])
{
    if (address_is_v4(address))
        return inet_ntop(AF_INET, &address->bytes[12], out, INET6_ADDRSTRLEN);
    return inet_ntop(AF_INET6, address->bytes, out, INET6_ADDRSTRLEN);
}
