#include "api/multipart.h"

#include "api/query.h"
#include "base/cleanup.h"

#include <string.h>

#define DISPOSITION "\r\nContent-Disposition:"

enum {
    BOUNDARY_MAX = 70,
    HEAD_BYTES_MAX = 16 << 10,
};

int multipart_open(struct multipart *multipart, const char *type,
                   const struct multipart_hooks *hooks, struct error *err)
{
    cleanup_free char *boundary = api_query_header_parameter(type, "boundary");

    *multipart = (struct multipart){.hooks = *hooks};
    if (!boundary || !*boundary || strlen(boundary) > BOUNDARY_MAX)
        return error_set(err, EINVAL, "Content-Type needs a boundary of up to 70 characters");
    buffer_printf(&multipart->delimiter, "\r\n--%s", boundary);
    /* The first delimiter need not follow a line. */
    buffer_puts(&multipart->unread, "\r\n");
    return multipart->delimiter.failed ? error_memory(err) : 0;
}

/* Browsers and Node write three characters of a name as %XX, and leave any other % as it is. */
static void unescape(char *name)
{
    char *out = name;

    for (const char *in = name; *in; out++) {
        const char *const byte = strncmp(in, "%22", 3) == 0   ? "\""
                                 : strncmp(in, "%0A", 3) == 0 ? "\n"
                                 : strncmp(in, "%0D", 3) == 0 ? "\r"
                                                              : NULL;
        *out = byte ? *byte : *in;
        in += byte ? 3 : 1;
    }
    *out = '\0';
}

static int begin_part(struct multipart *multipart, const char *text, size_t size, struct error *err)
{
    cleanup_free char *head = strndup(text, size);
    char *disposition = head ? strcasestr(head, DISPOSITION) : NULL;

    if (!disposition || strlen(head) != size)
        return error_set(err, EINVAL, "a part of the form has no Content-Disposition");
    disposition += strlen(DISPOSITION);
    disposition[strcspn(disposition, "\r")] = '\0';

    cleanup_free char *name = api_query_header_parameter(disposition, "filename");
    if (name)
        unescape(name);
    multipart->stage = MULTIPART_DATA;
    return multipart->hooks.begin(multipart->hooks.context, name, err);
}

/* These two return how many bytes they took: 0 if they need more, or a negative errno. */
static ssize_t read_head(struct multipart *multipart, const char *text, size_t size,
                         struct error *err)
{
    const char *end = memmem(text, size < HEAD_BYTES_MAX ? size : HEAD_BYTES_MAX, "\r\n\r\n", 4);

    if (size >= 2 && memcmp(text, "--", 2) == 0) {
        multipart->stage = MULTIPART_DONE;
        return (ssize_t)size;
    }
    if (!end)
        return size < HEAD_BYTES_MAX ? 0 : error_set(err, EINVAL, "a part's head is over 16 KiB");
    return begin_part(multipart, text, (size_t)(end - text), err) ?: end - text + 4;
}

static ssize_t read_data(struct multipart *multipart, const char *text, size_t size,
                         struct error *err)
{
    const struct multipart_hooks *hooks = &multipart->hooks;
    const struct buffer *delimiter = &multipart->delimiter;
    const bool in_part = multipart->stage == MULTIPART_DATA;
    const char *end = memmem(text, size, delimiter->data, delimiter->size);
    /* The last bytes could be the start of a delimiter. */
    const size_t sure = end                      ? (size_t)(end - text)
                        : size > delimiter->size ? size - delimiter->size
                                                 : 0;
    int rc = in_part && sure > 0 ? hooks->data(hooks->context, text, sure, err) : 0;

    if (rc < 0 || !end)
        return rc ?: (ssize_t)sure;
    multipart->stage = MULTIPART_HEAD;
    rc = in_part ? hooks->end(hooks->context, err) : 0;
    return rc ?: (ssize_t)(sure + delimiter->size);
}

int multipart_feed(struct multipart *multipart, const char *bytes, size_t size, struct error *err)
{
    struct buffer *unread = &multipart->unread;
    ssize_t taken = 1;
    size_t at = 0;

    if (multipart->stage == MULTIPART_DONE)
        return 0;
    buffer_add(unread, bytes, size);
    if (unread->failed)
        return error_memory(err);
    while (taken > 0 && multipart->stage != MULTIPART_DONE) {
        taken = (multipart->stage == MULTIPART_HEAD ? read_head : read_data)(
            multipart, unread->data + at, unread->size - at, err);
        at += taken > 0 ? (size_t)taken : 0;
    }
    buffer_consume(unread, at);
    return taken < 0 ? (int)taken : 0;
}

void multipart_free(struct multipart *multipart)
{
    buffer_free(&multipart->delimiter);
    buffer_free(&multipart->unread);
}
