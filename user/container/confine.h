/*
 * On the fanotify engine, the spec itself must close what the cgroup hooks cannot see. These edits
 * can be repeated, take a checked spec, and fail only without memory.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Leaves unix, IP and netlink sockets as the seccomp profile had them, and closes every other
 * family, socketcall, io_uring and the calls of other architectures. With `close_unix`, only stream
 * pairs are left of unix sockets. Audit's netlink socket fails as on a kernel without audit, which
 * sudo and sshd put up with. */
int confine_sockets(json_t *spec, bool close_unix);
/* After confine_sockets(): closes the ways to a mount that the exec gate does not watch. These are
 * a user namespace, and with `close_memfd` a file in memory. */
int confine_programs(json_t *spec, bool close_memfd);
/* Drops CAP_NET_RAW and CAP_AUDIT_WRITE. */
void confine_capabilities(json_t *process);
/* Begins the device rules with a denial of all. Without rules, crun leaves every disk open. */
int confine_devices(json_t *spec);
