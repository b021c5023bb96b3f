/* An address and a port, as bind() and connect() take them. */
#pragma once

#include "base/address.h"

#include <sys/socket.h>

/* Returns the size of the name. */
socklen_t socket_name_of(const struct address *address, uint16_t port,
                         struct sockaddr_storage *out);
/* Returns a new TCP socket's port once it listens at `address`; a `port` of 0 picks a free one. */
int socket_name_listen(int fd, const struct address *address, uint16_t port);
