/* One connection to a syslog server. No call waits for longer than LINK_PATIENCE_MS. */
#pragma once

#include "config/proxy.h"

#include <gnutls/gnutls.h>
#include <stdbool.h>

enum {
    LINK_PATIENCE_MS = 30000
};

struct link {
    int fd;
    const struct proxy *proxy;                    /* which may be empty */
    gnutls_certificate_credentials_t credentials; /* NULL without TLS */
    gnutls_session_t tls;
};

/* Chooses TLS. An empty path is none; without a CA, the system's roots are trusted. */
int link_load_keys(struct link *link, const char *ca, const char *certificate, const char *key,
                   struct error *err);
/* `type` is SOCK_STREAM or SOCK_DGRAM. */
int link_open(struct link *link, const char *host, const char *port, int type, struct error *err);
int link_send(struct link *link, const char *data, size_t size, struct error *err);
/* For a socket that is readable: fails if the server has closed or refused. */
int link_check(struct link *link, struct error *err);
/* Ends a stream, and waits for the server to end its side. */
int link_finish(struct link *link, struct error *err);
void link_close(struct link *link);
