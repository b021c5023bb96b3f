/* What an inspection of a target finds. */
#pragma once

#include "base/buffer.h"

#include <sys/types.h>

struct inspection {
    struct strings findings;   /* what lets it undo the walls */
    struct strings unconfined; /* ways round them that the fanotify engine does not close */
    bool packet_sockets;       /* it can make them, and that engine can drop their frames */
    struct strings notes;
    uid_t uid;
    gid_t gid;
    char *search_path; /* or NULL */
};
