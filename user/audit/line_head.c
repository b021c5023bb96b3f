#include "audit/line_head.h"

#include <string.h>

#define VERDICT ",\"verdict\":\""

enum {
    SEQ_DIGITS_MAX = 18
};

static bool is_printable(const char *text, size_t size)
{
    const uint64_t each = UINT64_C(0x0101010101010101);
    uint64_t bad = 0;
    size_t at = 0;

    /* Eight bytes at a time: the top bit of a byte gets set if it is below ' ' or above '~'. */
    for (uint64_t word; size - at >= sizeof(word); at += sizeof(word)) {
        memcpy(&word, text + at, sizeof(word));
        bad |= (word - each * ' ') | (word + each) | word;
    }
    for (; at < size; at++)
        bad |= text[at] < ' ' || text[at] > '~' ? 0x80 : 0;
    return (bad & each * 0x80) == 0;
}

/* These two move `*next` past what they take. The newline stops each before the line's end. */
static bool take(const char **next, const char *expected)
{
    const size_t size = strlen(expected);

    if (strncmp(*next, expected, size) != 0)
        return false;
    *next += size;
    return true;
}

static bool take_word(const char **next, char *out, size_t room)
{
    size_t size = 0;

    for (char byte; (byte = (*next)[size]) != '"'; out[size++] = byte)
        if (byte == '\\' || byte == '\n' || size + 1 == room)
            return false;
    out[size] = '\0';
    *next += size + 1;
    return true;
}

bool line_head_read(const char *text, size_t size, struct line_head *out)
{
    const char *next = text;

    if (size == 0 || text[size - 1] != '\n' || !is_printable(text, size - 1) ||
        !take(&next, "{\"v\":1,\"seq\":") || *next == '0')
        return false;
    out->seq = 0;
    out->verdict[0] = '\0';
    for (int digits = 0; digits < SEQ_DIGITS_MAX && *next >= '0' && *next <= '9'; digits++)
        out->seq = out->seq * 10 + (uint64_t)(*next++ - '0');
    return out->seq > 0 && take(&next, ",\"time\":\"") &&
           take_word(&next, out->time, sizeof(out->time)) && take(&next, ",\"session\":\"") &&
           take_word(&next, out->session, sizeof(out->session)) && take(&next, ",\"type\":\"") &&
           take_word(&next, out->type, sizeof(out->type)) &&
           (!take(&next, VERDICT) || take_word(&next, out->verdict, sizeof(out->verdict)));
}
