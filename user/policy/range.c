#include "policy/range.h"

#include "base/cleanup.h"

#include <string.h>

/* clang-format off */
#define V4(...) {{[10] = 0xff, 0xff, __VA_ARGS__}}
/* clang-format on */

static const struct {
    struct address network;
    uint8_t prefix;
    enum range range;
} ranges[] = {
    {V4(0), ADDRESS_V4_PREFIX + 8, RANGE_LOCAL},
    {V4(127), ADDRESS_V4_PREFIX + 8, RANGE_LOCAL},
    {V4(169, 254), ADDRESS_V4_PREFIX + 16, RANGE_LOCAL},
    {{{0}}, 96, RANGE_LOCAL}, /* ::, ::1, and the withdrawn IPv4-compatible form */
    {{{0xfe, 0x80}}, 10, RANGE_LOCAL},
    {V4(10), ADDRESS_V4_PREFIX + 8, RANGE_PRIVATE},
    {V4(100, 64), ADDRESS_V4_PREFIX + 10, RANGE_PRIVATE}, /* carrier-grade NAT */
    {V4(172, 16), ADDRESS_V4_PREFIX + 12, RANGE_PRIVATE},
    {V4(192, 0, 0), ADDRESS_V4_PREFIX + 24, RANGE_PRIVATE},
    {V4(192, 168), ADDRESS_V4_PREFIX + 16, RANGE_PRIVATE},
    {V4(240), ADDRESS_V4_PREFIX + 4, RANGE_PRIVATE}, /* reserved, and used inside clusters */
    {{{0xfc}}, 7, RANGE_PRIVATE},
    {{{0xfe, 0xc0}}, 10, RANGE_PRIVATE},
    {{{0, 0x64, 0xff, 0x9b, 0, 1}}, 48, RANGE_PRIVATE}, /* a site's own NAT64 */
};

/* IPv6 networks whose addresses carry an IPv4 one. */
static const struct {
    struct address network;
    uint8_t prefix;
    uint8_t offset;
    uint8_t flip;
} carriers[] = {
    {{{0, 0x64, 0xff, 0x9b}}, 96, 12, 0},       /* NAT64 */
    {{{0, 0x64, 0xff, 0x9b, 0, 1}}, 48, 12, 0}, /* a site's own, as usually laid out */
    {{{[8] = 0xff, 0xff}}, 96, 12, 0},          /* IPv4-translated */
    {{{0x20, 0x02}}, 16, 2, 0},                 /* 6to4 */
    {{{0x20, 0x01}}, 32, 12, 0xff},             /* Teredo */
};

static const struct address metadata[] = {
    V4(169, 254, 169, 254),                        /* most clouds */
    V4(169, 254, 170, 2),                          /* Amazon ECS */
    V4(169, 254, 170, 23),                         /* Amazon EKS */
    V4(168, 63, 129, 16),                          /* Azure */
    V4(100, 100, 100, 200),                        /* Alibaba */
    {{0xfd, 0, 0x0e, 0xc2, [14] = 0x02, 0x54}},    /* Amazon EC2 */
    {{0xfd, 0, 0x0e, 0xc2, [15] = 0x23}},          /* Amazon EKS */
    {{0xfd, 0x20, 0x00, 0xce, [14] = 0x02, 0x54}}, /* Google */
};

bool range_is_group(const struct address *address)
{
    static const struct address broadcast = V4(255, 255, 255, 255);

    if (!address_is_v4(address))
        return address->bytes[0] == 0xff;
    return address->bytes[12] >> 4 == 0xe || address_equal(address, &broadcast);
}

const struct address *range_metadata(size_t index)
{
    return index < ARRAY_SIZE(metadata) ? &metadata[index] : NULL;
}

unsigned range_local_network(size_t index, struct address *out)
{
    for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
        if (ranges[i].range == RANGE_LOCAL && index-- == 0) {
            *out = ranges[i].network;
            return ranges[i].prefix;
        }
    if (index >= ARRAY_SIZE(metadata))
        return 0;
    *out = metadata[index];
    return 128;
}

static enum range range_as_written(const struct address *address)
{
    if (range_is_group(address))
        return RANGE_LOCAL;
    for (size_t i = 0; i < ARRAY_SIZE(metadata); i++)
        if (address_equal(address, &metadata[i]))
            return RANGE_LOCAL;
    for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
        if (address_in_network(address, &ranges[i].network, ranges[i].prefix))
            return ranges[i].range;
    return RANGE_PUBLIC;
}

enum range range_of(const struct address *address)
{
    const enum range outer = range_as_written(address);

    for (size_t i = 0; i < ARRAY_SIZE(carriers); i++) {
        uint8_t bytes[4];

        if (!address_in_network(address, &carriers[i].network, carriers[i].prefix))
            continue;
        for (size_t k = 0; k < sizeof(bytes); k++)
            bytes[k] = address->bytes[carriers[i].offset + k] ^ carriers[i].flip;
        const struct address carried = address_from_v4(bytes);
        const enum range inner = range_as_written(&carried);
        return inner > outer ? inner : outer;
    }
    return outer;
}
