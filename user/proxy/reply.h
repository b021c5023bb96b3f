/* A proxy's reply to CONNECT. Only its status counts: its other words are never shown or kept. */
#pragma once

#include <stddef.h>

enum {
    REPLY_BYTES_MAX = 16384
};

/*
 * Reads the first `size` bytes that the proxy sent. Returns how many of them the reply takes, and
 * sets `status`, to 200 or more. What follows belongs to the tunnel. Returns 0 if more must come,
 * and -EBADMSG if it is not HTTP.
 */
int reply_parse(const char *bytes, size_t size, unsigned *status);
