/* The life of attachments as the verbs see it: watching them all, and ending one. */
#pragma once

#include "container/attached.h"

/* Starts each watcher that is missing, as all are after a reboot. `notes` gets what is wrong with
 * any attachment. */
void rewall_resume(const struct places *places, struct strings *notes);
/* Finds the attachment that `text` names by its id, its cgroup, its sessions' name, or its
 * container's name or id. -ENOENT if there is none, and -ENOTUNIQ if there are several. */
int rewall_find(const struct places *places, const char *text, char id[SESSION_ID_SIZE],
                struct error *err);
/* Forgets the attachment, and ends the session that walls its target, if there is one. A target
 * that could not be walled goes on. -ENOENT if there is no such attachment. */
int rewall_end(const struct request *request, const char *id, struct error *err);
/* The same for every attachment. `notes` gets a line for each. */
int rewall_end_all(const struct request *request, struct strings *notes, struct error *err);
/* Forgets it if its engine says that its container, whose id cannot come back, was removed. */
int rewall_forget_removed(const struct places *places, const struct attached *attachment,
                          struct error *err);
