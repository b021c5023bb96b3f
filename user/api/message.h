/* The messages of Connect RPC, in protobuf's JSON form. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

enum {
    MESSAGE_JSON_MAX = 16 << 20,
    ENVELOPE_SIZE = 5, /* a byte of flags and the size, before each message of a stream */
    ENVELOPE_END = 2,  /* the flag of a stream's last */
};

/* Reads one object, for the caller to free. No bytes are an empty one. */
int api_message_parse(const struct buffer *body, bool enveloped, json_t **out, struct error *err);
/* Bytes as a string in base64, and back from either of its alphabets. */
json_t *api_message_from_bytes(const void *data, size_t size);
int api_message_to_bytes(const json_t *value, struct buffer *out, struct error *err);
/* A string member without a NUL; "" if there is none. */
const char *api_text(const json_t *object, const char *key);
/* Appends a member for each of an object of strings, as NAME=VALUE. `what` is for the message. */
int api_add_pairs(struct strings *out, const json_t *object, const char *what, struct error *err);
/* Appends the strings of an array. */
int api_add_words(struct strings *out, const json_t *array, const char *what, struct error *err);
