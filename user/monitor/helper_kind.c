#include "monitor/helper_kind.h"

#include "base/helper.h"
#include "base/request.h"

#include <unistd.h>

struct kind helper_kinds[HELPER_KINDS] = {
    [HELPER_RESOLVER] = {"cordon-resolver", RESERVED_ID_HELPER, STDERR_FILENO, 2, 0, -1},
    [HELPER_BROKER] = {"cordon-broker", RESERVED_ID_HELPER, STDERR_FILENO, 2, 0, -1},
    [HELPER_PROXY] = {"cordon-proxy", RESERVED_ID_HELPER, STDERR_FILENO, 2, 0, -1},
    [HELPER_ISSUER] = {"cordon-issuer", RESERVED_ID_ISSUER, STDIN_FILENO, 128, 0, -1},
};

int helper_kind_open(struct kind *kind, struct error *err)
{
    if (kind->program < 0)
        kind->program = helper_open(kind->name, err);
    return kind->program < 0 ? kind->program : 0;
}

void helpers_open(void)
{
    struct error ignored;

    for (size_t i = 0; i < HELPER_KINDS; i++)
        helper_kind_open(&helper_kinds[i], &ignored);
}
