/*
 * Masks keys in what a host sends on a WebSocket (RFC 6455). A key may be split between the frames
 * of a message, so each message is gathered, masked, and passed on as one frame.
 */
#pragma once

#include "broker/scrub.h"

#include <stdint.h>

enum {
    FRAMES_MESSAGE_MAX = 16 << 20
};

/* Starts zeroed. */
struct frames {
    struct buffer unread;  /* the start of a frame */
    struct buffer message; /* the frames of a message so far */
    uint8_t opcode;        /* of that message; 0 between messages */
};

/* Appends to `out` what can be passed on. -EPROTO for frames that cannot be searched, such as
 * compressed ones, -EMSGSIZE or -ENOMEM. */
int frames_feed(struct frames *frames, const struct scrub *scrub, const char *data, size_t size,
                struct buffer *out);
void frames_free(struct frames *frames);
