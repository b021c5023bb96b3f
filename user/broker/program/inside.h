/* A container's broker finds a host as the container would: by its hosts file, its name servers
 * and its search list, and through its network. The process itself stays in the host's network, and
 * gets each socket from its supervisor. */
#pragma once

#include "broker/program/link.h"

/*
 * Looks up the host of `report->route`. Returns 1 and appends its addresses as CURLOPT_RESOLVE
 * takes them. Returns 0 if the session is no container, or one without a network; the host's names
 * and routes then apply. Otherwise it returns -1, with the reason in `why`.
 */
int inside_look_up(struct link *link, const struct message_report *report, struct buffer *addresses,
                   const char **why);
/* A new socket of the container's network, or -1. */
int inside_socket(struct link *link, const struct message_report *report, int family, int type);
