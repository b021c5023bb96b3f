#include "api/query.h"

#include "base/buffer.h"
#include "base/cleanup.h"

#include <ctype.h>
#include <string.h>

json_t *api_query_decode(const char *text)
{
    cleanup(buffer_free) struct buffer plain = {0};

    for (; *text; text++) {
        char byte = *text == '+' ? ' ' : *text;

        if (byte == '%') {
            if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
                return NULL;
            byte = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
        if (byte == '\0')
            return NULL;
        buffer_add(&plain, &byte, 1);
    }
    return plain.failed ? NULL : json_string(buffer_text(&plain));
}

json_t *api_query_parse(const char *text)
{
    cleanup(json_decrefp) json_t *query = json_object();
    cleanup_free char *copy = strdup(text);

    for (char *rest = copy; rest;) {
        char *value = strsep(&rest, "&");
        cleanup(json_decrefp) json_t *name = api_query_decode(strsep(&value, "="));

        if (!name || (json_string_length(name) > 0 &&
                      json_object_set_new(query, json_string_value(name),
                                          api_query_decode(value ?: "")) < 0))
            return NULL;
    }
    return copy ? json_incref(query) : NULL;
}

/* Appends the value at `text`, which may be quoted. Returns where it ends. */
static const char *read_value(const char *text, struct buffer *out)
{
    if (*text != '"') {
        const size_t size = strcspn(text, "; \t");

        buffer_add(out, text, size);
        return text + size;
    }
    for (text++; *text && *text != '"'; text++) {
        text += text[0] == '\\' && (text[1] == '"' || text[1] == '\\');
        buffer_add(out, text, 1);
    }
    return text + (*text != '\0');
}

char *api_query_header_parameter(const char *header, const char *name)
{
    for (const char *next = header; (next = strchr(next, ';'));) {
        cleanup(buffer_free) struct buffer value = {0};
        const char *key = next + 1 + strspn(next + 1, " \t");
        const size_t size = strcspn(key, "=;");

        next = key[size] == '=' ? read_value(key + size + 1, &value) : key + size;
        if (size == strlen(name) && strncasecmp(key, name, size) == 0)
            return value.failed ? NULL : strdup(buffer_text(&value));
    }
    return NULL;
}
