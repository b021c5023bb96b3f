/* The part of layout.h that only init needs. */
#include "sandbox/layout.h"

#include "base/file.h"

const char *layout_find_writable(const struct layout *layout, const char *path)
{
    const char *top = NULL;

    for (size_t i = 0; i < layout->count; i++) {
        const struct layout_entry *entry = &layout->entries[i];

        if (entry->kind != LAYOUT_PIN && path_is_within(path, entry->path))
            top = entry->flags & LAYOUT_WRITABLE ? entry->path : NULL;
    }
    return top;
}
