/* The heads that the broker sends. Each is written anew from parts that were checked, with framing
 * of the broker's own, so that no receiver can read it differently than the broker did. */
#pragma once

#include "broker/check.h"

/* The head for the host. `key` is the header that carries the route's key, or "". */
void compose_request(struct buffer *out, const struct plan *plan, const struct wire *request,
                     const struct finding *finding, const char *key);

/* How a response goes to the session. */
struct delivery {
    bool chunked;
    bool last; /* the connection is closed after it */
};

/* The head of a host's response, for the session. Keys in it are not masked yet. */
void compose_response(struct buffer *out, const struct wire *response,
                      const struct finding *finding, struct delivery delivery);
/* The head of the broker's own response, whose body has `size` bytes. */
void compose_refusal(struct buffer *out, enum refusal refusal, size_t size, bool last);
/* One chunk of a body. An empty one ends the body. */
void compose_chunk(struct buffer *out, const char *data, size_t size);
