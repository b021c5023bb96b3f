#include "policy/destination.h"

static void format_host(const struct destination *to, struct buffer *out)
{
    const bool v4 = address_is_v4(&to->network);
    char text[INET6_ADDRSTRLEN];

    if (to->kind != DESTINATION_NETWORK) {
        buffer_puts(out, to->kind == DESTINATION_WILDCARD ? "*." : "");
        buffer_puts(out, to->name ?: "localhost");
        return;
    }
    buffer_puts(out, v4 ? "" : "[");
    buffer_puts(out, address_format(&to->network, text));
    if (to->prefix != 128)
        buffer_printf(out, "/%d", to->prefix - (v4 ? ADDRESS_V4_PREFIX : 0));
    buffer_puts(out, v4 ? "" : "]");
}

void destination_format(const struct destination *destination, enum destination_use use,
                        struct buffer *out)
{
    const struct destination *to = destination;
    const bool deny = use == DESTINATION_TO_DENY;
    const bool every_port = to->port_low == 0;

    if (to->kind == DESTINATION_UNIX) {
        buffer_printf(out, "unix:%s", to->name);
        return;
    }
    if (to->protocols == PROTOCOL_UDP)
        buffer_puts(out, "udp://");
    else if (deny && to->protocols == PROTOCOL_TCP)
        buffer_puts(out, "tcp://");
    else if (to->tls && !destination_is_https(to))
        buffer_puts(out, "tls://");
    format_host(to, out);
    if (deny ? every_port : use == DESTINATION_TO_ALLOW && to->name && destination_is_https(to))
        return;
    if (every_port)
        buffer_puts(out, ":*");
    else if (to->port_low == to->port_high)
        buffer_printf(out, ":%u", to->port_low);
    else
        buffer_printf(out, ":%u-%u", to->port_low, to->port_high);
}
