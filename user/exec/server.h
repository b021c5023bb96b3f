/* The supervisor's side of a long session: it takes its clients' commands, and has init run them.
 */
#pragma once

#include "exec/setup.h"

struct exec_server;

/* Starts to serve clients. Pass `*out` to exec_server_close() after a failure too. */
int exec_server_open(const struct exec_setup *setup, struct exec_server **out, struct error *err);
/* Once the session has ended, with `rc`: answers whoever still waits, and frees the server. Takes
 * NULL too. */
void exec_server_close(struct exec_server *server, int rc, const struct error *err);
/* They last until exec_server_close(). */
struct jobs *exec_server_jobs(struct exec_server *server);
/* Records the end of every call that is still open. Call it once the session has ended. */
int exec_server_end_calls(struct exec_server *server, struct error *err);
