/* What is known of one name and type. Of an upstream reply only this much is kept: the records at
 * the end of the CNAME chain. Other names, glue and options never reach the session. */
#pragma once

#include "base/address.h"

#include <stddef.h>

enum {
    ANSWER_MAX_RECORDS = 256,
    ANSWER_MAX_BYTES = 8192,
    ANSWER_MAX_TTL = 3600,
    ANSWER_MAX_NEGATIVE_TTL = 30,
    ANSWER_MAX_ALIASES = 16,
};

struct answer_head {
    uint32_t ttl;
    uint16_t rcode;
    uint16_t count;
    uint16_t size;
};

struct answer {
    struct answer_head head;
    uint8_t data[ANSWER_MAX_BYTES]; /* each record's RDLENGTH and RDATA, without compression */
};

bool answer_type_is_address(uint16_t type);
/* Whether upstream may be asked for this type. */
bool answer_type_is_forwarded(uint16_t type, bool audit);

void answer_reset(struct answer *answer, uint16_t rcode, uint32_t ttl);
/* Leaves out a record that does not fit. */
void answer_add(struct answer *answer, const void *rdata, size_t size);
/* Steps through the records from `*offset` 0. Returns the RDATA, or NULL after the last. */
const uint8_t *answer_next(const struct answer *answer, size_t *offset, size_t *size);

/* These two are for answers of type A or AAAA. `keep` has one entry a record. */
void answer_addresses(const struct answer *answer, struct address out[ANSWER_MAX_RECORDS]);
void answer_filter(struct answer *answer, const bool *keep);

/* Reads upstream's reply about the plain `name`. -EBADMSG unless it is a well-formed answer or
 * NXDOMAIN. */
int answer_parse(const uint8_t *reply, size_t size, const char *name, uint16_t type,
                 struct answer *out);
