#include "cli/policy_diff.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "base/text_json.h"
#include "cli/cli.h"
#include "policy/compare.h"

static const char *direction(const struct difference *item)
{
    return item->wider ? "wider" : "narrower";
}

static void write_words(const struct comparison *comparison, struct buffer *out)
{
    for (size_t i = 0; i < comparison->count; i++) {
        const struct difference *item = &comparison->items[i];

        buffer_printf(out, "%-9s %s: ", direction(item), item->key);
        text_add_printable(out, item->sentence);
        buffer_puts(out, "\n");
    }
    if (comparison->count == 0)
        buffer_puts(out, "no change in what is allowed\n");
}

static void write_json(const struct comparison *comparison, struct buffer *out)
{
    json_t *changes = json_array();

    for (size_t i = 0; i < comparison->count; i++) {
        const struct difference *item = &comparison->items[i];
        json_t *change = json_pack("{ssssso}", "change", direction(item), "key", item->key, "text",
                                   text_json(item->sentence));

        out->failed |= json_array_append_new(changes, change) < 0;
    }

    json_t *all = json_pack("{sbsIso}", "wider", comparison->wider > 0, "assumed",
                            (json_int_t)comparison->assumed, "changes", changes);
    cleanup_free char *text = json_dumps(all, JSON_COMPACT | JSON_ENSURE_ASCII);
    json_decref(all);
    out->failed |= !text;
    buffer_printf(out, "%s\n", text ?: "");
}

int policy_diff(const struct policy *before, const struct policy *after, bool json)
{
    cleanup(compare_free) struct comparison comparison = {0};
    cleanup(buffer_free) struct buffer text = {0};
    struct error err;

    if (compare_policies(before, after, &comparison, &err) < 0)
        return cli_fail(&err, EXIT_USAGE);
    (json ? write_json : write_words)(&comparison, &text);
    if (text.failed) {
        error_memory(&err);
        return cli_fail(&err, EXIT_USAGE);
    }
    fputs(buffer_text(&text), stdout);
    if (comparison.assumed > 0 && !json)
        cli_say("%zu of the paths count as covered by a broader rule; a link or a script on the "
                "host could lead out of it",
                comparison.assumed);
    return comparison.wider > 0 ? EXIT_FINDING : EXIT_OK;
}
