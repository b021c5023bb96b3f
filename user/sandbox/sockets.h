/* The socket helper. The command lives in an empty network namespace (netns.h), so seccomp stops
 * each socket() for TCP or UDP, and this process makes the socket in the host's namespace and puts
 * it among the caller's descriptors.
 *
 * It decides nothing about them. It lies in the session's cgroup, so the BPF programs judge its
 * sockets as the session's, and outside the PID namespace, so the session cannot see or signal it.
 * It never waits for the supervisor, which may be stopped.
 *
 * A filter has one listener, so the execs that `landlock` stops arrive here too (watcher.h). */
#pragma once

#include "sandbox/spec.h"

/* Sends the helper the listener of a command's filter. Under `landlock`, `memory` and `directory`
 * are those of struct tracee_loan; otherwise both are -1. All three stay the caller's. */
int sockets_give_listener(int channel, int listener, int memory, int directory, uint32_t group);
/* Under `landlock`, init sends the helper the session's root, before any listener. */
int sockets_give_root(int channel, int root);

/* The helper's whole life; returns its exit code. Over `channel` it gets the spec from init,
 * answers with SANDBOX_NETWORK or SANDBOX_FAILED, and then serves until init is gone. `execs` leads
 * to the supervisor. */
int sockets_run(int channel, int execs);
