/* Lookups that go to a server of the probe's choice, and not through the C library's stub. */
#include "probe.h"

#include <arpa/nameser.h>
#include <resolv.h>

enum {
    LENGTH_SIZE = 2 /* before each message over TCP */
};

static int receive(int fd, bool stream, uint8_t reply[NS_PACKETSZ])
{
    const size_t wanted = stream ? LENGTH_SIZE + NS_HFIXEDSZ : NS_PACKETSZ;
    const ssize_t size = recv(fd, reply, wanted, stream ? MSG_WAITALL : 0);
    HEADER header;

    if (size < (stream ? LENGTH_SIZE : 0) + NS_HFIXEDSZ)
        return size < 0 ? -errno : -EBADMSG;
    memcpy(&header, reply + (stream ? LENGTH_SIZE : 0), sizeof(header));
    if (header.rcode != ns_r_noerror)
        return header.rcode == ns_r_nxdomain ? -ENOENT : -EREMOTEIO;
    return header.ancount ? 0 : -ENODATA;
}

/* dns SERVER udp|tcp NAME TYPE: works if the reply has an answer. */
static int ask(char **arguments)
{
    const struct peer server = probe_peer(arguments[0], "53");
    const bool stream = strcmp(arguments[1], "tcp") == 0;
    cleanup_close int fd = probe_socket(&server, stream ? SOCK_STREAM : SOCK_DGRAM);
    uint8_t message[LENGTH_SIZE + NS_PACKETSZ];
    const int size = res_mkquery(ns_o_query, arguments[2], ns_c_in, probe_number(arguments[3]),
                                 NULL, 0, NULL, message + LENGTH_SIZE, NS_PACKETSZ);
    const size_t skipped = stream ? 0 : LENGTH_SIZE;

    if (fd < 0 || size < 0)
        return fd < 0 ? fd : -EINVAL;
    message[0] = (uint8_t)(size >> 8);
    message[1] = (uint8_t)size;
    if (connect(fd, &server.any, server.size) < 0 ||
        send(fd, message + skipped, LENGTH_SIZE + (size_t)size - skipped, 0) < 0)
        return -errno;
    return receive(fd, stream, message);
}

const struct act dns_acts[] = {
    {"dns", 4, ask},
    {0},
};
