#include "api/message.h"

#include "base/cleanup.h"
#include "base/json_bound.h"

#include <endian.h>
#include <nettle/base64.h>
#include <string.h>

enum {
    VALUES_MAX = 100000
};

static int open_envelope(const char **text, size_t *size, struct error *err)
{
    uint32_t inner = 0;

    if (*size >= ENVELOPE_SIZE)
        memcpy(&inner, *text + 1, sizeof(inner));
    if (*size < ENVELOPE_SIZE || **text != 0 || be32toh(inner) != *size - ENVELOPE_SIZE)
        return error_set(err, EINVAL, "the body is not one uncompressed message in an envelope");
    *text += ENVELOPE_SIZE;
    *size -= ENVELOPE_SIZE;
    return 0;
}

int api_message_parse(const struct buffer *body, bool enveloped, json_t **out, struct error *err)
{
    const char *text = buffer_text(body);
    size_t size = body->size;
    json_error_t why;

    if (enveloped && open_envelope(&text, &size, err) < 0)
        return -EINVAL;
    if (json_bound_exceeds(text, size, VALUES_MAX))
        return error_set(err, EFBIG, "the body has more than %d values", VALUES_MAX);
    *out = size == 0 ? json_object() : json_loadb(text, size, JSON_REJECT_DUPLICATES, &why);
    if (!*out)
        return size == 0 ? error_memory(err)
                         : error_set(err, EINVAL, "the body is not JSON: %s", why.text);
    return json_is_object(*out) ? 0 : error_set(err, EINVAL, "the body is not a JSON object");
}

json_t *api_message_from_bytes(const void *data, size_t size)
{
    const size_t length = BASE64_ENCODE_RAW_LENGTH(size);
    cleanup_free char *text = malloc(length + 1);

    if (text)
        base64_encode_raw(text, size, data);
    return text ? json_stringn_nocheck(text, length) : NULL;
}

int api_message_to_bytes(const json_t *value, struct buffer *out, struct error *err)
{
    const char *text = json_string_value(value) ?: "";
    size_t size = BASE64_DECODE_LENGTH(strlen(text));
    cleanup_free uint8_t *bytes = malloc(size + 1);
    struct base64_decode_ctx context;

    if (!bytes)
        return error_memory(err);
    (strpbrk(text, "-_") ? base64url_decode_init : base64_decode_init)(&context);
    if (!json_is_string(value) || !base64_decode_update(&context, &size, bytes, strlen(text), text))
        return error_set(err, EINVAL, "the input is not a string in base64");
    buffer_add(out, bytes, size);
    return out->failed ? error_memory(err) : 0;
}

const char *api_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static bool is_absent(const json_t *value)
{
    return !value || json_is_null(value);
}

int api_add_pairs(struct strings *out, const json_t *object, const char *what, struct error *err)
{
    const char *key;
    json_t *value;

    if (!is_absent(object) && !json_is_object(object))
        return error_set(err, EINVAL, "%s must be an object of strings", what);
    json_object_foreach((json_t *)object, key, value) {
        if (!json_is_string(value) || !*key || strchr(key, '='))
            return error_set(err, EINVAL,
                             "%s: \"%.80s\" needs a string, and a name without =", what, key);
        if (strings_addf(out, "%s=%s", key, json_string_value(value)) < 0)
            return error_memory(err);
    }
    return 0;
}

int api_add_words(struct strings *out, const json_t *array, const char *what, struct error *err)
{
    bool good = is_absent(array) || json_is_array(array);

    for (size_t i = 0; good && i < json_array_size(array); i++) {
        const char *word = json_string_value(json_array_get(array, i));

        good = word != NULL;
        if (good && strings_add(out, word) < 0)
            return error_memory(err);
    }
    return good ? 0 : error_set(err, EINVAL, "%s must be a list of strings", what);
}
