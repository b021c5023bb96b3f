#include "run/etc.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "protocol/place.h"

#include <string.h>

/* A file is written only into the session's own root, never through a mount or a link. */
static int check_vacant(const struct strings *taken, const char *assignment, struct error *err)
{
    char directory[PATH_MAX];

    path_format(directory, "/etc/%.*s", (int)strcspn(assignment, "/"), assignment);
    for (size_t i = 0; i < taken->count; i++)
        if (path_is_within(directory, taken->items[i]) ||
            path_is_within(taken->items[i], directory))
            return error_set(err, EEXIST,
                             "files.etc cannot add to %.200s, because the session has the host's "
                             "%.400s; remove one of the two",
                             directory, taken->items[i]);
    return 0;
}

int etc_add_files(const struct policy *policy, struct error *err)
{
    char path[PATH_MAX];
    cleanup(strings_free) struct strings taken = {0};
    int rc = policy->etc.count ? place_ask_entries(&taken, NULL, err) : 0;

    for (size_t i = 0; rc == 0 && i < policy->etc.count; i++)
        rc = check_vacant(&taken, policy->etc.items[i], err);
    for (size_t i = 0; rc == 0 && i < policy->etc.count; i++) {
        const char *assignment = policy->etc.items[i];
        const size_t size = strcspn(assignment, "=");

        path_format(path, "/etc/%.*s", (int)size, assignment);
        rc = place_ask_entry(LAYOUT_FILE, path, assignment + size + 1, err);
    }
    return rc;
}

int etc_offer_file(const char *path, const char *text, struct error *err)
{
    cleanup(strings_free) struct strings taken = {0};
    const int rc = place_ask_entries(&taken, NULL, err);

    for (size_t i = 0; rc == 0 && i < taken.count; i++)
        if (path_is_within(path, taken.items[i]) || path_is_within(taken.items[i], path))
            return -EEXIST;
    return rc ?: place_ask_entry(LAYOUT_FILE, path, text, err);
}
