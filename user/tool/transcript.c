#include "tool/transcript.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <inttypes.h>

void transcript_add(struct transcript *transcript, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++, transcript->size++) {
        char *half = transcript->size < TRANSCRIPT_HALF ? transcript->head : transcript->tail;
        half[transcript->size % TRANSCRIPT_HALF] = bytes[i];
    }
}

static void add_byte(struct buffer *out, char byte)
{
    if (byte)
        buffer_add(out, &byte, 1);
    else
        buffer_puts(out, "\\x00");
}

void transcript_take(struct transcript *transcript, struct buffer *out)
{
    const uint64_t size = transcript->size;
    const uint64_t room = sizeof(transcript->head) + sizeof(transcript->tail);
    const uint64_t dropped = size > room ? size - room : 0;
    cleanup(buffer_free) struct buffer raw = {0};

    for (uint64_t i = 0; i < size && i < TRANSCRIPT_HALF; i++)
        add_byte(&raw, transcript->head[i]);
    if (dropped)
        buffer_printf(&raw,
                      "\n[cordon: output truncated: %" PRIu64 " of %" PRIu64 " bytes are left out "
                      "here. Send it to a file and read that in parts.]\n",
                      dropped, size);
    for (uint64_t i = TRANSCRIPT_HALF + dropped; i < size; i++)
        add_byte(&raw, transcript->tail[i % TRANSCRIPT_HALF]);
    text_add_utf8(out, buffer_text(&raw));
    out->failed |= raw.failed;
    transcript->size = 0;
}
