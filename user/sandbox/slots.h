/* How a program is added to a running session on the landlock engine. A process's Landlock rules
 * can never be widened, so they allow some empty files from the start, which the session cannot
 * reach. To allow a program, the monitor copies it into one, and mounts that over the program. */
#pragma once

#include <stdio.h>

#define SLOTS_DIRECTORY "/.programs" /* on the session's root; only root can enter it */

enum {
    SLOTS = 32,
    SLOT_NAME_SIZE = 12,
};

static inline const char *slot_name(unsigned slot, char out[SLOT_NAME_SIZE])
{
    snprintf(out, SLOT_NAME_SIZE, "%u", slot);
    return out;
}
