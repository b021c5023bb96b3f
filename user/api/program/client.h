/* A client's connection, with or without TLS. Its calls wait, each for a bounded time. */
#pragma once

#include "broker/tls.h"

#include <sys/types.h>

enum {
    CLIENT_PATIENCE_MS = 60000 /* for one that neither sends nor reads what is due */
};

struct client {
    int fd;
    struct tls *tls; /* or NULL */
    bool broken;     /* nothing more can be written */
    size_t at;       /* without TLS: the unread bytes */
    size_t end;
    char *bytes;
};

/* Takes `fd`. Call client_close() after a failure too. */
int client_open(struct client *client, int fd, const struct tls_setup *tls, struct error *err);
/* Points to the unread bytes, and returns their number: 0 at the end, and -ETIMEDOUT if none came
 * within `milliseconds`. */
ssize_t client_peek(struct client *client, const char **bytes, int milliseconds);
void client_take(struct client *client, size_t size);
/* Sets `broken` if it fails. */
void client_write(struct client *client, const void *data, size_t size);
/* Waits a moment for the client to close first. A reset could cost it the last reply. */
void client_close(struct client *client);
