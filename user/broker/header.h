/* What the broker does with each header, by its name. */
#pragma once

#include "broker/plan.h"

enum header_role {
    HEADER_PASSED,
    HEADER_DROPPED,
    HEADER_RESHAPING, /* could have a response encoded or split, so that masking misses a key */
    HEADER_HOST,
    HEADER_LENGTH,
    HEADER_TRANSFER,
    HEADER_UPGRADE,
    HEADER_OVERRIDE,
    HEADER_CREDENTIAL,
    HEADER_MALFORMED,
};

/* Of a request. */
enum header_role header_role_of(const struct plan *plan, const char *name);
/* Of a response. `masked` is as in struct finding. */
bool header_is_returned(const char *name, bool masked);
/* Whether it has no control byte but tabs. */
bool header_value_is_clean(const char *value);
/* Appends "USER:PASSWORD" in base64. */
void header_add_basic(struct buffer *out, const char *user, const char *password);
/* Whether the value is `secret`: bare, after the route's prefix or any scheme, or in Basic. */
bool header_value_holds(const char *value, const char *prefix, const char *secret);
