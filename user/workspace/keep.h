/* Copies contents into the pack, each inode once, and syncs it. */
#pragma once

#include "workspace/changes.h"

struct keep_request {
    const struct caller *caller; /* whose rights the host is read with */
    int directory;               /* of the changes */
    int upper;
    int host;
};

/* Packs what the session wrote, and then the host's side of each change while the pack is under
 * `room` bytes: one whiteout or rename can stand for more than the session could ever write. */
int keep_contents(const struct keep_request *request, struct changes *changes, uint64_t room);
/* Packs the moved files that there was no room for, before `apply` removes the originals, and
 * rewrites the index. One that the host has changed since stays unpacked. */
int keep_moved(const struct keep_request *request, struct changes *changes);
