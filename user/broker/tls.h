/*
 * One TLS connection, with the session or with a host, on a socket that never blocks. Records are
 * read and written many at a time, since a system call for each would cost more than its cipher.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <gnutls/gnutls.h>

enum {
    TLS_RECORD_SIZE = 16384
};

/* What all connections share. Any thread may use it once it is set up. */
struct tls_setup {
    gnutls_certificate_credentials_t identity; /* the broker's, towards the session */
    gnutls_certificate_credentials_t roots;    /* that hosts' certificates must lead to */
    gnutls_priority_t as_server;
    gnutls_priority_t as_client;
};

struct tls {
    int fd;
    bool ended;  /* nothing more will be read */
    bool broken; /* nothing more can be written; what is given is dropped */
    size_t at;   /* the bytes from here up to `end` in `plain` are unread */
    size_t end;
    char plain[TLS_RECORD_SIZE];

    /* The rest is private. */
    gnutls_session_t session;
    gnutls_typed_vdata_st wanted[2];
    bool starved; /* the socket had no more */
    struct buffer unsent;
    size_t sent; /* of that */
    size_t raw_at;
    size_t raw_end;
    char raw[];
};

/* Both texts are PEM. */
int tls_set_up(struct tls_setup *setup, const char *certificate, const char *key,
               struct error *err);
/* Trusts the certificates in this PEM. What cannot be read is left out. */
void tls_trust(struct tls_setup *setup, const struct buffer *roots);

/*
 * Takes over the socket, and completes a handshake: as a client of `host`, whose certificate it
 * checks, or with NULL as the server. `host` must outlive `*out`, which needs tls_freep().
 */
int tls_open(const struct tls_setup *setup, int fd, const char *host, struct tls **out,
             struct error *err);
/* The name in the client's hello, or "". */
void tls_server_name(const struct tls *tls, char *out, size_t size);

/* Whether `plain` has unread bytes, after an attempt to get some. Without any, and unless `ended`,
 * wait until the socket can be read. */
bool tls_fill(struct tls *tls);
/* Keeps the bytes for tls_flush(). */
void tls_write(struct tls *tls, const void *data, size_t size);
/* Sends what the socket takes. Returns whether that was anything, or the connection broke. */
bool tls_flush(struct tls *tls);
bool tls_has_unsent(const struct tls *tls);
/* Whether more may be written. To stop when it may not gives back-pressure. */
bool tls_has_room(const struct tls *tls);
/* Says that nothing more comes, and waits a moment for the peer to close. Were its bytes left
 * unread, the kernel would reset the connection, and the peer could lose a response. */
void tls_finish(struct tls *tls);
void tls_freep(struct tls **tls);
