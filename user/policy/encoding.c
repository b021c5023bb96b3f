#include "policy/encoding.h"

#include "base/cleanup.h"

#include <iconv.h>
#include <jansson.h>
#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf"

/* How a file starts, with a byte-order mark or with an ASCII character, which "?" stands for. */
static const struct {
    const char *name;
    const char *start;
    size_t size;
} wide_encodings[] = {
    {"UTF-32LE", "\xff\xfe\0\0", 4}, {"UTF-32BE", "\0\0\xfe\xff", 4}, {"UTF-32LE", "?\0\0\0", 4},
    {"UTF-32BE", "\0\0\0?", 4},      {"UTF-16LE", "\xff\xfe", 2},     {"UTF-16BE", "\xfe\xff", 2},
    {"UTF-16LE", "?\0", 2},          {"UTF-16BE", "\0?", 2},
};

static const char *find_wide_encoding(const struct buffer *bytes)
{
    for (size_t i = 0; i < ARRAY_SIZE(wide_encodings); i++) {
        const char *start = wide_encodings[i].start;
        bool same = bytes->size >= wide_encodings[i].size;

        for (size_t k = 0; same && k < wide_encodings[i].size; k++)
            same = start[k] == '?' ? bytes->data[k] != '\0' : bytes->data[k] == start[k];
        if (same)
            return wide_encodings[i].name;
    }
    return NULL;
}

static int convert(const char *encoding, struct buffer *bytes)
{
    cleanup(buffer_free) struct buffer text = {0};
    iconv_t converter = iconv_open("UTF-8", encoding);
    char *in = bytes->data;
    size_t left = bytes->size;
    int rc = 0;

    if ((intptr_t)converter == -1)
        return -errno;
    while (rc == 0 && left > 0) {
        char chunk[16384];
        char *out = chunk;
        size_t room = sizeof(chunk);

        if (iconv(converter, &in, &left, &out, &room) == (size_t)-1 && errno != E2BIG)
            rc = -errno;
        buffer_add(&text, chunk, sizeof(chunk) - room);
    }
    iconv_close(converter);
    if (rc < 0 || text.failed)
        return rc < 0 ? rc : -ENOMEM;
    buffer_free(bytes);
    *bytes = text;
    text = (struct buffer){0};
    return 0;
}

static void unify_line_ends(struct buffer *text)
{
    char *out = text->data;

    for (const char *in = text->data; *in; in++)
        if (in[0] != '\r' || in[1] != '\n')
            *out++ = (char)(*in == '\r' ? '\n' : *in);
    /* DOS editors end a file with Ctrl-Z. */
    if (out > text->data && out[-1] == '\x1a')
        out--;
    *out = '\0';
    text->size = (size_t)(out - text->data);
}

/* The UTF-16 unit that a \u escape at `text` gives, or 0. */
static uint32_t escaped_unit(const char *text)
{
    char digits[5] = "";

    if (text[0] != '\\' || text[1] != 'u')
        return 0;
    memcpy(digits, text + 2, strnlen(text + 2, 4));
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* JSON escapes an emoji as two surrogates, which libyaml refuses; YAML's \U means the same. Only
 * in JSON is every backslash sure to start an escape. */
static void join_surrogates(struct buffer *text)
{
    cleanup(json_decrefp) json_t *json =
        strcasestr(text->data, "\\ud") ? json_loads(text->data, 0, NULL) : NULL;
    char *out = text->data;

    if (!json)
        return;
    for (const char *in = text->data; *in;) {
        const uint32_t high = escaped_unit(in);

        if (high >> 10 == 0xd800 >> 10) {
            const uint32_t low = escaped_unit(in + strlen("\\uXXXX"));
            const uint32_t point = 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));

            out += snprintf(out, sizeof("\\UXXXXXXXX"), "\\U%08X", point);
            in += strlen("\\uXXXX\\uXXXX");
            continue;
        }
        if (*in == '\\')
            *out++ = *in++;
        *out++ = *in++;
    }
    *out = '\0';
    text->size = (size_t)(out - text->data);
}

int encoding_normalise(const char *file, struct buffer *bytes, struct error *err)
{
    const char *encoding = find_wide_encoding(bytes);

    if (encoding && convert(encoding, bytes) < 0)
        return error_set(err, EINVAL, "%.400s: starts like %s but is not; save it as UTF-8", file,
                         encoding);
    buffer_puts(bytes, "");
    if (bytes->failed)
        return error_memory(err);
    while (strncmp(bytes->data, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        buffer_consume(bytes, strlen(UTF8_MARK));
    if (strlen(bytes->data) < bytes->size) {
        const struct origin at = encoding_locate(file, bytes->data, strlen(bytes->data));
        return policy_fail(&at, err, "a NUL byte; a policy is a text file");
    }
    unify_line_ends(bytes);
    join_surrogates(bytes);
    return 0;
}

struct origin encoding_locate(const char *file, const char *text, size_t offset)
{
    struct origin at = {.file = file, .line = 1, .column = 1};

    for (size_t i = 0; i < offset && text[i]; i++) {
        if (text[i] == '\n') {
            at.line++;
            at.column = 1;
        } else if ((text[i] & 0xc0) != 0x80) {
            at.column++;
        }
    }
    return at;
}
