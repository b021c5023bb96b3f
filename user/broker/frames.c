#include "broker/frames.h"

#include <errno.h>

enum {
    /* In a frame's first byte. */
    FRAME_FINAL = 0x80,
    FRAME_RESERVED = 0x70, /* for extensions, such as compression */
    FRAME_CONTROL = 0x08,
    FRAME_OPCODE = 0x0f,
    /* In its second, which otherwise is the length. */
    FRAME_SCRAMBLED = 0x80, /* only a client's frames are */
    LENGTH_IN_2_BYTES = 126,
    LENGTH_IN_8_BYTES = 127,
};

struct frame {
    uint8_t first;
    size_t head_size;
    uint64_t size; /* of the payload */
};

/* Returns 1 if the frame is whole, 0 if not yet, or a negative errno. */
static int read_frame(const uint8_t *data, size_t size, struct frame *out)
{
    if (size < 2)
        return 0;
    if ((data[0] & FRAME_RESERVED) || (data[1] & FRAME_SCRAMBLED))
        return -EPROTO;

    const size_t digits = data[1] == LENGTH_IN_8_BYTES ? 8 : data[1] == LENGTH_IN_2_BYTES ? 2 : 0;
    *out = (struct frame){data[0], 2 + digits, digits ? 0 : data[1]};
    if (size < out->head_size)
        return 0;
    for (size_t i = 0; i < digits; i++)
        out->size = out->size << 8 | data[2 + i];
    return out->size > FRAMES_MESSAGE_MAX ? -EMSGSIZE : size - out->head_size >= out->size;
}

static void write_frame(uint8_t opcode, const struct scrub *scrub, char *payload, size_t size,
                        struct buffer *out)
{
    const size_t digits = size > UINT16_MAX ? 8 : size >= LENGTH_IN_2_BYTES ? 2 : 0;
    uint8_t head[2 + 8] = {FRAME_FINAL | opcode, (uint8_t)size};

    if (digits)
        head[1] = digits == 2 ? LENGTH_IN_2_BYTES : LENGTH_IN_8_BYTES;
    for (size_t i = 0; i < digits; i++)
        head[2 + i] = (uint8_t)((uint64_t)size >> 8 * (digits - 1 - i));
    scrub_apply(scrub, payload, size);
    buffer_add(out, head, 2 + digits);
    buffer_add(out, payload, size);
}

static int take_frame(struct frames *frames, const struct scrub *scrub, const struct frame *frame,
                      char *payload, struct buffer *out)
{
    const uint8_t opcode = frame->first & FRAME_OPCODE;
    const bool final = frame->first & FRAME_FINAL;

    if (opcode & FRAME_CONTROL) {
        if (final)
            write_frame(opcode, scrub, payload, frame->size, out);
        return final ? 0 : -EPROTO;
    }
    /* Only the first frame of a message has an opcode. */
    if (!opcode == !frames->opcode)
        return -EPROTO;
    if (frames->message.size + frame->size > FRAMES_MESSAGE_MAX)
        return -EMSGSIZE;
    frames->opcode |= opcode;
    buffer_add(&frames->message, payload, frame->size);
    if (frames->message.failed)
        return -ENOMEM;
    if (final) {
        write_frame(frames->opcode, scrub, frames->message.data, frames->message.size, out);
        buffer_free(&frames->message);
        frames->opcode = 0;
    }
    return 0;
}

int frames_feed(struct frames *frames, const struct scrub *scrub, const char *data, size_t size,
                struct buffer *out)
{
    struct buffer *unread = &frames->unread;
    struct frame frame;
    size_t at = 0;
    int rc;

    buffer_add(unread, data, size);
    if (unread->failed)
        return -ENOMEM;
    while ((rc = read_frame((uint8_t *)unread->data + at, unread->size - at, &frame)) > 0 &&
           (rc = take_frame(frames, scrub, &frame, unread->data + at + frame.head_size, out)) == 0)
        at += frame.head_size + frame.size;
    if (at > 0)
        buffer_consume(unread, at);
    return out->failed ? -ENOMEM : rc;
}

void frames_free(struct frames *frames)
{
    buffer_free(&frames->unread);
    buffer_free(&frames->message);
}
