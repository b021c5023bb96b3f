#include "base/socket_name.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

socklen_t socket_name_of(const struct address *address, uint16_t port, struct sockaddr_storage *out)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    const socklen_t size = address_is_v4(address) ? sizeof(v4) : sizeof(v6);

    memcpy(&v4.sin_addr, address->bytes + ADDRESS_V4_PREFIX / CHAR_BIT, sizeof(v4.sin_addr));
    memcpy(&v6.sin6_addr, address->bytes, sizeof(v6.sin6_addr));
    memcpy(out, address_is_v4(address) ? (const void *)&v4 : (const void *)&v6, size);
    return size;
}

int socket_name_listen(int fd, const struct address *address, uint16_t port)
{
    struct sockaddr_storage name;
    socklen_t size = socket_name_of(address, port, &name);
    struct sockaddr_in bound; /* IPv6 has its port in the same place */

    if (bind(fd, (struct sockaddr *)&name, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&name, &size) < 0)
        return -errno;
    memcpy(&bound, &name, sizeof(bound));
    return ntohs(bound.sin_port);
}
