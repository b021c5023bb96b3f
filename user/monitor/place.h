/* The place where the held session's command runs: its mounts, and the init that puts them
 * together. */
#pragma once

#include "monitor/operation.h"
#include "sandbox/sandbox.h"

/* From OP_OPEN_PLACE until OP_BUILD, for the operations that add mounts. NULL at other times. */
struct layout *place_layout(void);
/* The session's tmpfs, or -1. With a workspace it is mounted at LIVE_SCRATCH. */
int place_scratch(void);
/* Call it before OP_BUILD, with the credentials' read-only mount, and a fanotify group for init to
 * hold or -1. Both stay the caller's, and must stay open until the session is released. */
void place_add_credentials(int mount, int gate);
/* Whether the layout has a kept home. */
bool place_keeps_home(void);
/* Keeps `fd` open for as long as the session has a process. Takes `fd`, also on failure. */
int place_hold(int fd, struct error *err);
/* Init and its root, once OP_AWAIT_INIT has succeeded. */
const struct sandbox *place_sandbox(void);
/* Init's pidfd, or -1. */
int place_init(void);
/* Lets init start the command. If the session needs the BPF guard, `guard` raises it first. */
int place_go(const struct operation_call *call,
             int (*guard)(const struct sandbox_spec *spec, struct error *err), struct error *err);
/* Once no process is left: reaps init, and lets go of every mount but the scratch. */
void place_close(void);
/* Fails unless the layout can take one more entry, and `path` is absolute, has no empty, "." or
 * ".." part, and lies outside /proc and /dev/ptmx. */
int place_check_entry(const char *path, struct error *err);

/* The operations. */
int place_open(const struct operation_call *call, struct error *err);
int place_expose(const struct operation_call *call, struct error *err);
int place_add_entry(const struct operation_call *call, struct error *err);
int place_list_entries(const struct operation_call *call, struct error *err);
int place_declare(const struct operation_call *call, struct error *err);
int place_build(const struct operation_call *call, struct error *err);
int place_await_init(const struct operation_call *call, struct error *err);
int place_count_disk(const struct operation_call *call, struct error *err);
