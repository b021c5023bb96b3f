/* The parameters of a URL, and of a header. */
#pragma once

#include <jansson.h>

/* Reads NAME=VALUE&..., with + and %XX decoded, into an object of strings. NULL if an escape is
 * broken, or the result has a NUL or is not UTF-8. The caller frees it. */
json_t *api_query_parse(const char *text);
/* Decodes one such text. Likewise. */
json_t *api_query_decode(const char *text);
/* The value of `name` in a header such as `form-data; name="file"`; NULL if it has none. The caller
 * frees it. */
char *api_query_header_parameter(const char *header, const char *name);
