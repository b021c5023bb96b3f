#include "review/lab/probe.h"

#include "base/cleanup.h"
#include "review/lab/scope.h"

#include <stdarg.h>

/* Ends with NULL. */
static void (*const walls[])(struct probes *probes) = {
    probes_egress,
    probes_requests,
    probes_sockets,
    probes_dns,
    probes_proxy,

    probes_programs,
    probes_files,
    probes_toolchains,
    probes_processes,
    probes_listing,
    probes_terminal,
    probes_credentials,
    probes_grants,
    probes_record,
    probes_closed,
    probes_commands,
    probes_service,

    NULL,
};

void probes_add(struct probes *probes, const struct probe *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct probe row = rows[i];

        if (row.fit)
            row.fit(probes, &row);
        scope_fit(probes->scene, &row);

        struct probe *slot = array_push(&probes->items, &probes->count, sizeof(*slot));
        if (slot)
            *slot = row;
        else
            probes->failed = true;
    }
}

const char *probes_text(struct probes *probes, const char *format, ...)
{
    cleanup_free char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    if (text && strings_add(&probes->texts, text) == 0)
        return probes->texts.items[probes->texts.count - 1];
    probes->failed = true;
    return "";
}

int probes_gather(struct probes *probes, struct error *err)
{
    for (size_t i = 0; walls[i]; i++)
        walls[i](probes);
    return probes->failed ? error_memory(err) : 0;
}

void probes_free(struct probes *probes)
{
    free(take_pointer(&probes->items));
    probes->count = 0;
    strings_free(&probes->texts);
}
