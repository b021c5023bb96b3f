/* Makes a credential's secret and writes it to its file. That happens in a child that ends at
 * once, so neither key nor token is ever in the supervisor's memory, from which the resolver and
 * the session's init are forked. */
#pragma once

#include "credential/credential.h"

struct order {
    const struct credential_session *session;
    const struct credential_spec *spec;
    uint64_t issued; /* on clock_wall(), in whole seconds */
    uint64_t expires;
};

int mint_into(int fd, const struct order *order, struct error *err);

/* The issuers: each is a file here and a row in mint.c. */
int jwt_issue(const struct order *order, struct buffer *secret, struct error *err);
