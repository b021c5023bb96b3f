/* Any bytes as a JSON string. */
#pragma once

#include <jansson.h>

/* A new reference, made valid UTF-8 as by text_add_utf8(); NULL without memory. */
json_t *text_json(const char *text);
