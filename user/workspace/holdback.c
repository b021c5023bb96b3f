#include "workspace/holdback.h"

#include "base/file.h"

#include <string.h>

static bool removes(const struct change *change)
{
    return change->before.kind != VERSION_ABSENT && change->after.kind != change->before.kind;
}

void holdback_complete(const struct held *held, struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        struct change *change = &changes->items[i];
        const struct change *parent = changes_parent(changes, change);
        const bool is_directory =
            change->after.kind == VERSION_DIRECTORY
                ? !version_has_content(&change->before)
                : change->after.kind == VERSION_ABSENT && change->before.kind == VERSION_DIRECTORY;

        if (!change->held)
            change->held = (uint16_t)held_by_target(held, change->path, is_directory);
        if (!change->held && parent && parent->before.kind != VERSION_DIRECTORY)
            change->held = parent->held;
        /* What seems deleted may have been moved to a path that was lost. */
        if (!change->held && changes->lost > 0 && removes(change))
            change->held = (uint16_t)strcspn(change->path, "/");
    }
    /* Nothing can take the place of a directory in which a held file stays. */
    for (size_t i = 0; i < changes->count; i++) {
        struct change *change = &changes->items[i];

        if (change->before.kind != VERSION_DIRECTORY || !version_has_content(&change->after))
            continue;
        for (size_t j = i + 1; !change->held && j < changes->count &&
                               path_is_within(changes->items[j].path, change->path);
             j++)
            if (changes->items[j].held)
                change->held = (uint16_t)strlen(change->path);
    }
}
