/* From an overlay's top layer to a list of changes. All that is in that layer is hostile: it is
 * read as root, by name and never through a link. The host is read with the caller's rights. */
#pragma once

#include "workspace/changes.h"
#include "workspace/notes.h"

struct scan_request {
    const struct notes *notes;
    int upper;
    int host;      /* negative if the root is gone */
    uint64_t room; /* for the list, in bytes; what does not fit counts as lost */
};

/* Fills `changes`, sorted and with nothing packed yet. */
int scan_layer(const struct scan_request *request, struct changes *changes);
