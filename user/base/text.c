#include "base/text.h"

#include "base/cleanup.h"

static bool is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point <= 0x9f) || point == 0x61c || point == 0x200e ||
           point == 0x200f || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

static void add_escaped(struct buffer *out, const char *text, bool controls)
{
    const uint8_t *run = (const uint8_t *)text;
    const uint8_t *next = run;

    while (*next) {
        uint32_t point;
        const size_t size = text_decode(next, &point);
        if (size > 0 && !(controls && is_control(point))) {
            next += size;
            continue;
        }
        buffer_add(out, run, (size_t)(next - run));
        buffer_printf(out, "\\x%02x", *next);
        run = ++next;
    }
    buffer_add(out, run, (size_t)(next - run));
}

void text_add_utf8(struct buffer *out, const char *text)
{
    add_escaped(out, text, false);
}

void text_add_printable(struct buffer *out, const char *text)
{
    add_escaped(out, text, true);
}

/* A list of what is known to be harmless, since Unicode keeps adding to what is not. */
static bool is_legible(uint32_t point)
{
    static const uint32_t ranges[][2] = {
        {' ', '~'},       /* ASCII */
        {0xc0, 0x148},    /* Latin, up to an n with an apostrophe */
        {0x14a, 0x17f},   /* and after it */
        {0x391, 0x3ce},   /* Greek */
        {0x400, 0x45f},   /* Cyrillic */
        {0x3041, 0x3096}, /* hiragana */
        {0x30a1, 0x30fc}, /* katakana */
        {0x4e00, 0x9fff}, /* Han */
        {0xac00, 0xd7a3}, /* Hangul */
    };

    for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
        if (point >= ranges[i][0] && point <= ranges[i][1])
            return true;
    return false;
}

bool text_is_legible(const char *text)
{
    for (const uint8_t *next = (const uint8_t *)text; *next;) {
        uint32_t point;
        const size_t size = text_decode(next, &point);
        if (size == 0 || !is_legible(point))
            return false;
        next += size;
    }
    return true;
}
