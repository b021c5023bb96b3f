/* Picks the harmless ones from the caller's settings for git. */
#pragma once

#include "base/buffer.h"

struct git_choice {
    struct buffer settings; /* the text of a file of settings */
    /* The values of core.excludesFile and core.attributesFile, or NULL. They point into the
     * listing.
     */
    const char *ignore;
    const char *attributes;
};

/* `listing` is what `git config --list --show-scope --null` printed. A repository's own settings
 * are passed over, since the session has those anyway. */
void git_filter(const struct buffer *listing, struct git_choice *out);
