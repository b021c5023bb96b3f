/* The text of a network rule, to and from struct destination. */
#pragma once

#include "policy/policy.h"

/* It decides what a missing scheme or port means. */
enum destination_use {
    DESTINATION_TO_ALLOW,
    DESTINATION_TO_DENY,
    DESTINATION_TO_ASK, /* one host and one port; a URL may have a path */
};

int destination_parse(const char *text, enum destination_use use, struct destination *out,
                      struct error *err);
void destination_free(struct destination *destination);
/* The one spelling of its meaning, which parses back to it for the same use. */
void destination_format(const struct destination *destination, enum destination_use use,
                        struct buffer *out);
/* Whether it is TCP 443 and nothing more. */
bool destination_is_https(const struct destination *to);
/* A port from 1 to 65535. */
int destination_parse_port(const char *text, uint16_t *port, struct error *err);
