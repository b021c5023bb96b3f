#include "workspace/percent.h"

#include "base/cleanup.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

json_t *percent_encode(const char *bytes)
{
    cleanup(buffer_free) struct buffer text = {0};

    for (; *bytes; bytes++) {
        const uint8_t byte = (uint8_t)*bytes;
        if (byte < ' ' || byte > '~' || byte == '%')
            buffer_printf(&text, "%%%02X", byte);
        else
            buffer_add(&text, bytes, 1);
    }
    return text.failed ? NULL : json_string(buffer_text(&text));
}

char *percent_decode(const json_t *string)
{
    const char *text = json_string_value(string);
    cleanup_free char *bytes = text ? calloc(strlen(text) + 1, 1) : NULL;

    for (size_t size = 0; bytes && *text; size++) {
        if (*text != '%') {
            bytes[size] = *text++;
            continue;
        }
        if (!isxdigit((uint8_t)text[1]) || !isxdigit((uint8_t)text[2]))
            return NULL;
        bytes[size] = (char)strtoul((const char[]){text[1], text[2], '\0'}, NULL, 16);
        if (bytes[size] == '\0')
            return NULL;
        text += 3;
    }
    return take_pointer(&bytes);
}

json_t *percent_encode_all(const struct strings *list)
{
    cleanup(json_decrefp) json_t *array = json_array();

    for (size_t i = 0; i < list->count; i++)
        if (json_array_append_new(array, percent_encode(list->items[i])) < 0)
            return NULL;
    return json_incref(array);
}

int percent_decode_all(const json_t *array, struct strings *list)
{
    if (!json_is_array(array))
        return -EBADMSG;
    for (size_t i = 0; i < json_array_size(array); i++) {
        cleanup_free char *bytes = percent_decode(json_array_get(array, i));
        const int rc = bytes ? strings_add(list, bytes) : -EBADMSG;
        if (rc < 0)
            return rc;
    }
    return 0;
}
