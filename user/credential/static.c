/* The `static` issuer: a lasting key, which only the broker gets. */
#include "credential/mint.h"

#include "base/cleanup.h"
#include "credential/fetch.h"

int static_issue(const struct order *order, struct secret *secret, struct error *err)
{
    cleanup(buffer_free) struct buffer key = {0};
    const int rc = fetch_line(order, &key, err);

    if (rc < 0)
        return rc;
    secret->fields = json_pack("{ss}", "token", key.data);
    return secret->fields ? 0 : error_memory(err);
}
