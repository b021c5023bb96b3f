/* The server's first process. It reads no request: it forks a process for each connection, and one
 * that ends the sandboxes whose time has run out. */
#pragma once

#include "api/program/server.h"

/* `address` is HOST:PORT or unix:PATH. Returns the socket, and fills in what the server knows of
 * its own address. `shown` gets the URL. */
int listener_open(struct server *server, const char *address, struct buffer *shown,
                  struct error *err);
/* Returns at SIGTERM or SIGINT. Requests that have begun, and commands, go on. */
int listener_run(const struct server *server, int socket, struct error *err);
