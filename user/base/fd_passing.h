/* A message with descriptors, over a SOCK_SEQPACKET socket. Sending and receiving block unless the
 * socket is non-blocking. `fds` points into the message: a negative entry arrives unchanged, and
 * any other is replaced by the receiver's own descriptor. */
#pragma once

#include "base/buffer.h"

#include <sys/un.h>

enum {
    FDS_MAX = 8
};

/* The address of the socket `name` in `directory`. It goes through /proc/self/fd, because the real
 * path may be too long for an address. */
struct sockaddr_un socket_address_in(int directory, const char *name);

/* Makes two connected sockets of that type. `flags` is SOCK_NONBLOCK or 0. */
int socket_pair(int flags, int *one, int *other);
/* Sends copies of `fds`; the caller keeps its own. */
int fds_send(int socket, const void *message, size_t size, const int *fds, size_t count);
/* The caller closes the descriptors. -EPIPE once the other end is closed, and -EPROTO for a message
 * of the wrong size. On failure every entry of `fds` is -1. */
int fds_receive(int socket, void *message, size_t size, int *fds, size_t count);

/* The two halves of fds_receive(), for a message of up to `size` bytes. fds_place() moves the
 * descriptors from `arrival` into `fds`, or closes them if it fails. */
struct fds_arrival {
    size_t size;
    int fds[FDS_MAX];
    size_t count;
};
int fds_receive_any(int socket, void *message, size_t size, struct fds_arrival *out);
int fds_place(struct fds_arrival *arrival, int *fds, size_t count);

void fds_close(int *fds, size_t count);

/* Strings of any length travel as a file in memory. `items` may be NULL. Returns the descriptor. */
int strings_pack(char *const *items);
/* Appends the strings in a file from strings_pack(), or none if `fd` is negative. -EFBIG past
 * `limit` bytes. */
int strings_unpack(int fd, size_t limit, struct strings *out);
