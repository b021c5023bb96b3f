#include "audit/parts.h"

#include "base/cleanup.h"
#include "base/tree.h"

#include <string.h>

#define PREFIX "record."

const char *part_name(struct part part, bool compressed, char out[PART_NAME_SIZE])
{
    snprintf(out, PART_NAME_SIZE, PREFIX "%015lld-%015lld.jsonl%s", (long long)part.start,
             (long long)part.end, compressed ? ".gz" : "");
    return out;
}

static void keep_first(struct part *first, struct part part)
{
    if (!first->end || part.start < first->start)
        *first = part;
}

static void consider(const char *name, off_t offset, struct parts *parts)
{
    char expected[PART_NAME_SIZE];
    char *rest = NULL;
    struct part part;

    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return;
    part.start = strtoll(name + strlen(PREFIX), &rest, 10);
    part.end = *rest == '-' ? strtoll(rest + 1, NULL, 10) : 0;
    if (part.start < 0 || part.end <= part.start || part.end > (off_t)1 << 60)
        return;
    if (strcmp(name, part_name(part, false, expected)) == 0)
        keep_first(&parts->plain, part);
    else if (strcmp(name, part_name(part, true, expected)) != 0)
        return;
    if (part.end > offset)
        keep_first(&parts->next, part);
    if (part.end > parts->last.end)
        parts->last = part;
}

static int survey(int directory, off_t offset, struct parts *parts)
{
    cleanup(strings_free) struct strings names = {0};
    const int rc = tree_list(directory, ".", &names);

    for (size_t i = 0; rc == 0 && i < names.count; i++)
        consider(names.items[i], offset, parts);
    return rc;
}

int parts_survey(int directory, off_t offset, struct parts *out)
{
    *out = (struct parts){0};

    /* A listing can miss both names of a part that is compressed meanwhile. That happens to a part
     * once, so two listings cannot both miss it. */
    const int rc = survey(directory, offset, out);
    return rc < 0 || !out->last.end ? rc : survey(directory, offset, out);
}
