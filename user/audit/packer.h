/* Compresses a record's older parts, a slice at a time, so that the supervisor goes on serving in
 * between. A plain part is removed only once its compressed form is whole and on the disk. */
#pragma once

#include "audit/parts.h"

#include <zlib.h>

/* Starts zeroed. */
struct packer {
    struct part part; /* the one in hand, if any; the rest is valid only with it */
    int from;
    int to;
    gzFile stream;
};

/* Returns whether there may be more to do. After a failure the part stays plain, which reads as
 * well, and a later step tries again. */
bool packer_step(struct packer *packer, int directory);
/* Gives up the part in hand. */
void packer_stop(struct packer *packer, int directory);
